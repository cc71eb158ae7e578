// What Linux says of a machine's cores and caches. The answer does not depend on which core asks.
#pragma once
#include <string>

#include "pineon/cpu.hpp"

namespace pineon {

struct Survey {
  Cpu big;
  std::vector<int> little;
};

// Reads /proc and /sys under `root`.
Survey survey_cores(Isa isa, const std::string& root = "");

// With the caches of the Pi that has this core.
Cpu typical_cpu(Isa isa, const Core& core);

}  // namespace pineon
