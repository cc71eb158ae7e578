// SplitMix64, from which every random key is made.
#pragma once
#include <cstdint>

namespace pineon {

constexpr uint64_t kGoldenStep = 0x9E3779B97F4A7C15;

inline uint64_t mixed(uint64_t x) {
  x = (x ^ x >> 30) * 0xBF58476D1CE4E5B9;
  x = (x ^ x >> 27) * 0x94D049BB133111EB;
  return x ^ x >> 31;
}

inline uint64_t next_key(uint64_t key) { return mixed(key + kGoldenStep); }

}  // namespace pineon
