// DRAM would be idle while a step multiplies what is in cache, and at each barrier. So each thread fetches its share
// of the weights of the steps to come, as far ahead as the cache has room for.
#pragma once
#include <span>

#include "cpu/prefetcher.hpp"

namespace pineon {

// A layer's weights, among all those of a plan in the order of their use.
struct PlacedWeights {
  const std::byte* first;
  Index bytes;
  int threads;    // that each fetch a part
  int64_t place;  // the bytes of all before it
};

class NextWeights {
 public:
  NextWeights(std::span<const PlacedWeights> all, int thread)
      : next_(all.data()), end_(all.data() + all.size()), thread_(thread) {}

  // What lies before `begin` is in use by now, and fetches itself.
  void aim_at(int64_t begin, int64_t end, float bytes_a_multiply_add) {
    while (next_ != end_ && next_->place < begin) ++next_, fetched_ = 0;
    limit_ = end, rate_ = bytes_a_multiply_add, due_ = 0;
  }

  // A long burst would make the thread wait, so what does not fit a short one is left.
  void after(float multiply_adds) {
    constexpr Index kShortest = 512, kLongest = 4096;
    if ((due_ += rate_ * multiply_adds) < kShortest) return;
    if (!fetch(Index(std::min<float>(due_, kLongest)))) rate_ = 0;
    due_ = 0;
  }

  // False if nothing is left to fetch.
  bool fetch(Index most_bytes) {
    for (; next_ != end_ && next_->place < limit_; ++next_, fetched_ = 0) {
      const Index share = thread_ < next_->threads ? next_->bytes / next_->threads : 0;
      const Index allowed = std::min<int64_t>(share, (limit_ - next_->place) / next_->threads);
      const Index begin = std::max(fetched_, kCacheLine), bytes = std::min(most_bytes, allowed - begin) & -kCacheLine;
      if (bytes > 0) {
        Prefetcher(next_->first + thread_ * share + begin, bytes, 1).step();
        fetched_ = begin + bytes;
        return true;
      }
      if (allowed < share) break;
    }
    return false;
  }

 private:
  const PlacedWeights *next_, *end_;
  const int thread_;
  Index fetched_ = 0;  // of this thread's share of the next
  int64_t limit_ = 0;
  float rate_ = 0, due_ = 0;
};

}  // namespace pineon
