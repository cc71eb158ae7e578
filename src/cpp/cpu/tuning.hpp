// The one table of what differs between cores. Each kernel's own rate is in its row of the kernel table.
#pragma once
#include "pineon/cpu.hpp"

namespace pineon {

struct Tuning {
  Index l1_kib, own_l2_kib, shared_kib;  // of the Pi that has this core, for when Linux does not say
  double dram_cycles_per_byte;           // all the cores share the one channel
  double ragged_band_cost;               // of a band that is no multiple of the rows that a kernel takes together
  double call_cost;                      // of the scalar code around each band, beside an out-of-order core's
  bool stalls_at_misses;
  bool has_two_way_l1;
  bool evicts_at_random;  // from the shared cache
};

constexpr Tuning kTunings[] = {
    {32, 0, 1024, 0.27, 1.33, 1, false, false, false},   // any
    {32, 0, 512, 0.75, 1.7, 2, true, false, true},       // Cortex-A53
    {32, 0, 1024, 0.55, 1.33, 1, false, true, true},     // Cortex-A72
    {64, 512, 2048, 0.27, 1.33, 1, false, false, false}  // Cortex-A76
};

inline const Tuning& tuning(Core core = cpu().core) { return kTunings[static_cast<int>(core)]; }

}  // namespace pineon
