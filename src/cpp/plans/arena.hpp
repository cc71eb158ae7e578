// Shares one block of memory between temporaries whose lifetimes do not meet.
#pragma once
#include "pineon/plan.hpp"

namespace pineon {

// Fills in the arena of `storage`. `sizes` has the bytes of each buffer after its arguments and constants.
void place_in_arena(const std::vector<Step>& steps, std::span<const Index> sizes, Storage& storage);

}  // namespace pineon
