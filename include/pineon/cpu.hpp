// What the CPU can run, and apart from that, what it runs best.
#pragma once
#include <string_view>

#include "pineon/tensor.hpp"

namespace pineon {

// Each includes the ones before it. `neon_v82` has the dot product and fp16 arithmetic.
enum class Isa : uint8_t { scalar, neon, neon_v82 };

// A family of cores that like the same schedule: a row of the table in `cpu/tuning.hpp`.
struct Core;

struct Cpu {
  Isa isa;
  const Core* core;
  Index l1_bytes;
  Index own_l2_bytes;  // 0 where the second level is the shared one
  Index shared_cache_bytes;
};

const char* name_of(Isa isa);

// The machine as it was found. Where its cores differ, this describes the big ones.
const Cpu& detected_cpu();

// The numbers of the cores that are much slower than those, and so would hold back work that is shared equally.
const std::vector<int>& little_cores();

// What operators are planned for from now on. `assume_cpu` never raises the instruction set above the detected one,
// and throws std::invalid_argument for a name that it does not know.
Cpu cpu();
void assume_cpu(std::string_view isa, std::string_view core);

// A Pi's. Choices that change the bits must not follow the real count, so they are made for this one.
constexpr int kTypicalThreads = 4;

// The cache that one of `threads` threads can fill without pushing the others' data out to DRAM.
Index cache_share(int threads = kTypicalThreads);

// Multiply-adds of 128 bits that a core begins in a cycle.
int float_pipes();

}  // namespace pineon
