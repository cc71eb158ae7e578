// Winograd's packed weights are mixtures of a layer's own, and there are more of them.
#pragma once
#include <span>

#include "pineon/tensor.hpp"

namespace pineon {

// `mixes[position * weights + k]` is how much of weight k a position holds. The result, at `k * positions + position`,
// is how much of each position gives weight k back, with the least squared error.
std::vector<double> unmixing(std::span<const double> mixes, Index weights);

}  // namespace pineon
