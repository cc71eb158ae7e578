// Estimates of what DRAM costs, for choosing between algorithms and schedules.
#pragma once
#include "cpu/tuning.hpp"
#include "pineon/tensor.hpp"

namespace pineon {

inline double bytes_of(const std::vector<TensorType>& types) {
  double bytes = 0;
  for (const TensorType& type : types) bytes += type.bytes();
  return bytes;
}

// The share of accesses that go to DRAM when this many bytes are in use, by all the threads together.
inline double cache_fill(double bytes) { return bytes / (cpu().shared_cache_bytes + cpu().own_l2_bytes); }

// For bytes that are used again and again within one layer.
inline double miss_rate(double bytes_in_use) {
  const double fill = cache_fill(bytes_in_use);
  return 1 - 1 / (1 + fill * fill * fill);
}

// For a tensor that one step leaves for the next.
inline double miss_rate_between_steps(double bytes_in_use) {
  const double fill = cache_fill(bytes_in_use);
  return tuning().evicts_at_random ? fill * fill / (0.5 + fill * fill) : miss_rate(bytes_in_use);
}

}  // namespace pineon
