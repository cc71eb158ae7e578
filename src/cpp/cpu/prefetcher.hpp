// Fetching from DRAM while the arithmetic goes on.
#pragma once
#include "pineon/memory.hpp"

namespace pineon {

// Brings some bytes into the second-level cache in equal steps, between which the caller computes.
// The byte before them must be readable.
class Prefetcher {
 public:
  Prefetcher() = default;
  Prefetcher(const std::byte* first, Index bytes, Index steps)
      : next_(first), lines_(bytes / kCacheLine), lines_a_step_(ceil_div(lines_, std::max<Index>(steps, 1))) {}

  bool done() const { return lines_ == 0; }

  void step() {
    const Index lines = std::min(lines_, lines_a_step_);
    if (lines == 0) return;
    lines_ -= lines;
#if defined(__aarch64__)
    // Reading the last line of the step before keeps us from running further ahead than DRAM can follow.
    Index left = lines;
    asm volatile("ldurb wzr, [%0, -1]\n1: prfm pldl2keep, [%0]\nadd %0, %0, 64\nsubs %1, %1, 1\nb.ne 1b"
                 : "+r"(next_), "+r"(left)
                 :
                 : "cc");
#else
    for (Index n = 0; n < lines; ++n, next_ += kCacheLine) __builtin_prefetch(next_, 0, 2);
#endif
  }

 private:
  const std::byte* next_ = nullptr;
  Index lines_ = 0, lines_a_step_ = 0;
};

}  // namespace pineon
