#include "operators/convolution/unmixing.hpp"

namespace pineon {

std::vector<double> unmixing(std::span<const double> mixes, Index weights) {
  const Index positions = mixes.size() / weights;
  std::vector<double> normal(weights * weights), result(weights * positions);
  for (Index position = 0; position < positions; ++position) {
    for (Index k = 0; k < weights; ++k) {
      result[k * positions + position] = mixes[position * weights + k];
      for (Index j = 0; j < weights; ++j)
        normal[k * weights + j] += mixes[position * weights + k] * mixes[position * weights + j];
    }
  }
  // Gauss and Jordan's elimination. The normal matrix is positive definite, so it needs no pivoting.
  const auto add_row = [&](Index from, double factor, Index to) {
    for (Index j = 0; j < weights; ++j) normal[to * weights + j] += factor * normal[from * weights + j];
    for (Index j = 0; j < positions; ++j) result[to * positions + j] += factor * result[from * positions + j];
  };
  for (Index k = 0; k < weights; ++k) {
    add_row(k, 1 / normal[k * weights + k] - 1, k);
    for (Index other = 0; other < weights; ++other)
      if (other != k) add_row(k, -normal[other * weights + k], other);
  }
  return result;
}

}  // namespace pineon
