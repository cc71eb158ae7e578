// Every way of resampling one axis, as a table of which inputs each output takes and how much of each.
#pragma once
#include "pineon/operator.hpp"

namespace pineon {

struct Taps {
  Taps(Index outputs, Index count);
  // From the attribute `axis`, int32 (outputs, count), and `axis` + "_weights". Indices must lie in [0, inputs).
  Taps(const Attributes& attributes, const std::string& axis, Index inputs);

  int32_t index(Index output, Index tap) const { return indices[output * count + tap]; }

  // Whether each output lies between two neighbours.
  bool is_bilinear() const;
  // One tap as two, the second of no weight.
  Taps paired() const;

  Index outputs, count;
  std::vector<int32_t> indices;
  std::vector<float> weights;
};

// Each input the same number of times.
Taps repeated_taps(Index inputs, Index outputs);

// In these, positions beyond an edge take the edge. This has one tap at each position, which is whole.
Taps picked_taps(Index inputs, std::span<const double> positions);

Taps linear_taps(Index inputs, std::span<const double> positions);

struct TapFilter {
  int radius;  // 1 for a triangle, and 2 for Keys' cubic
  double cubic_a;
  double widening;    // by which it is stretched, to antialias
  bool stays_inside;  // taps beyond the edges count for nothing
};
Taps filtered_taps(Index inputs, std::span<const double> positions, const TapFilter& filter);

// The share of each output's cell that each input covers.
// With `first_two`, the second input stands in for all later ones: OpenCV does that if either axis is enlarged.
Taps area_taps(Index inputs, Index outputs, bool first_two);

}  // namespace pineon
