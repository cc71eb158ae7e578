// What the CPU can run, and apart from that, what it runs best.
#pragma once
#include "pineon/tensor.hpp"

namespace pineon {

// Each includes the ones before it. `neon_v82` has the dot product and fp16 arithmetic.
enum class Isa : uint8_t { scalar, neon, neon_v82 };

// A family of cores that like the same schedule; `any` also stands for cores that we have never seen.
enum class Core : uint8_t { any, cortex_a53, cortex_a72, cortex_a76 };

struct Cpu {
  Isa isa;
  Core core;
  Index l1_bytes;
  Index own_l2_bytes;  // 0 where the second level is the shared one
  Index shared_cache_bytes;
};

const char* name_of(Isa isa);
const char* name_of(Core core);

// The machine as it was found. Where its cores differ, this describes the big ones.
const Cpu& detected_cpu();

// The numbers of the cores that are much slower than those, and so would hold back work that is shared equally.
const std::vector<int>& little_cores();

// What operators are planned for from now on. `assume_cpu` never raises the instruction set above the detected one.
Cpu cpu();
void assume_cpu(Isa isa, Core core);

// The cache that one of `threads` threads can fill without pushing the others' data out to DRAM.
Index cache_share(int threads);

}  // namespace pineon
