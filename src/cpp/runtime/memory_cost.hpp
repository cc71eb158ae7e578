// Estimates of what DRAM costs, for choosing between algorithms and schedules.
#pragma once
#include "pineon/cpu.hpp"

namespace pineon {

// From the shared cache.
constexpr double kCyclesPerCachedByte = 0.12;

// The share of accesses that go to DRAM when this many bytes are in use, by all the threads together.
inline double miss_rate(double bytes_in_use) {
  const Cpu machine = cpu();
  const double fill = bytes_in_use / (machine.shared_cache_bytes + machine.own_l2_bytes);
  return 1 - 1 / (1 + fill * fill * fill);
}

// All the cores share the one channel.
inline double dram_cycles_per_byte() {
  const Core core = cpu().core;
  return core == Core::cortex_a53 ? 0.75 : core == Core::cortex_a72 ? 0.55 : 0.27;
}

}  // namespace pineon
