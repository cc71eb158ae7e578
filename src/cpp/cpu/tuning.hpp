// The one table of what differs between cores, and the costs that they share. A kernel's own rate is in its row.
#pragma once
#include <array>
#include <climits>

#include "pineon/cpu.hpp"

namespace pineon {

// "Fitted" numbers are those that gave the best modelled times over the benchmark's networks.
struct Core {
  const char* name;
  std::array<uint16_t, 4> parts;  // Arm's numbers for the cores that like this row, as in /proc/cpuinfo

  // From Arm's reference manuals and optimisation guides.
  bool is_in_order;  // it stalls at each miss, and takes the kernels that are scheduled for that
  int float_pipes;   // multiply-adds of 128 bits that it begins in a cycle
  bool has_two_way_l1;
  bool evicts_at_random;  // from the shared cache

  // Of the Pi that has this core. Linux's own figures for the caches come first, where it has any.
  Index l1_kib, own_l2_kib, shared_kib;
  double dram_cycles_per_byte;  // the clock over the one channel's rate for mixed reads and writes
  int streaming_threads;        // that read DRAM fastest, by Arm's page on the roofline of decoding

  // Fitted. Each is a factor on a time.
  double ragged_band_cost;     // for a band that is no multiple of the rows that a kernel takes together
  double call_cost;            // for the scalar code around each band
  double winograd_spill_cost;  // for transformed tiles that leave the cache, whose misses cannot be foreseen
  double dram_wait_cost;       // for DRAM's time, of which a core that keeps many misses going hides a part
};

// The first row stands for any core that is in no other.
// clang-format off
inline constexpr Core kCores[] = {
    {.name = "generic", .parts = {},
     .is_in_order = false, .float_pipes = 1, .has_two_way_l1 = false, .evicts_at_random = false,
     .l1_kib = 32, .own_l2_kib = 0, .shared_kib = 1024, .dram_cycles_per_byte = 0.27,
     .streaming_threads = INT_MAX,
     .ragged_band_cost = 1.33, .call_cost = 1, .winograd_spill_cost = 1.15, .dram_wait_cost = 1},

    {.name = "cortex-a53", .parts = {0xD03, 0xD04, 0xD05},  // and the A35 and A55
     .is_in_order = true, .float_pipes = 1, .has_two_way_l1 = false, .evicts_at_random = true,
     .l1_kib = 32, .own_l2_kib = 0, .shared_kib = 512, .dram_cycles_per_byte = 0.75,  // 1.4 GHz, 1.9 GB/s
     .streaming_threads = INT_MAX,
     .ragged_band_cost = 1.7, .call_cost = 2, .winograd_spill_cost = 1.8, .dram_wait_cost = 1},

    {.name = "cortex-a72", .parts = {0xD08, 0xD07},  // and the A57
     .is_in_order = false, .float_pipes = 1, .has_two_way_l1 = true, .evicts_at_random = true,
     .l1_kib = 32, .own_l2_kib = 0, .shared_kib = 1024, .dram_cycles_per_byte = 0.55,  // 1.8 GHz, 3.3 GB/s
     .streaming_threads = INT_MAX,
     .ragged_band_cost = 1.33, .call_cost = 1, .winograd_spill_cost = 1.15, .dram_wait_cost = 1},

    {.name = "cortex-a76", .parts = {0xD0B, 0xD0C, 0xD0D, 0xD41},  // and the Neoverse N1, A77 and A78
     .is_in_order = false, .float_pipes = 2, .has_two_way_l1 = false, .evicts_at_random = false,
     .l1_kib = 64, .own_l2_kib = 512, .shared_kib = 2048, .dram_cycles_per_byte = 0.27,  // 2.4 GHz, 9 GB/s
     .streaming_threads = 2,
     .ragged_band_cost = 1.33, .call_cost = 1, .winograd_spill_cost = 1.15, .dram_wait_cost = 0.6},
};
// clang-format on

inline const Core& tuning() { return *cpu().core; }

// Fitted, and the same for every core.
constexpr double kCyclesPerCachedByte = 0.12;   // from the shared cache
constexpr double kCyclesPerStreamedByte = 0.3;  // of weights that come from DRAM while the arithmetic goes on
constexpr double kWriteCost = 1.6;              // beside a read: a line is read first, unless the writes come in order
constexpr double kBarrierCycles = 2500;         // for all threads to end a step
constexpr double kTaskCycles = 200;             // for one to take a piece of work

}  // namespace pineon
