// The transforms of Winograd's 3x3 convolution, for one tile of outputs and whole vectors of channels.
#pragma once
#include "pineon/kernels/filter.hpp"

namespace pineon {

// Position p of the transformed tile is at `transformed + p * position_stride`. Positions are numbered column by
// column, and pixels are listed row by row.
struct WinogradInputCall {
  const std::byte* const* pixels;  // a window of points_down * points_across
  std::byte* transformed;
  Index position_stride, channels;
};

struct WinogradOutputCall {
  const std::byte* transformed;
  Index position_stride, channels;
  std::byte* const* pixels;           // tile_height * tile_width
  const std::byte* const* residuals;  // likewise, or null
  const OutputRange* range;
};

// One vector of output channels by the definition of a convolution, from weights that it works out of the packed ones.
struct WinogradDirectCall {
  const std::byte* const* pixels;  // the inputs, as in WinogradInputCall
  Index depth;
  // The bias of these channels in the panels of positions 0, 1, 2 and the last, down and across. The weights follow it.
  const std::byte* panels[4][4];
  Index depth_stride;
};

// How much of each of the three weights, and of the bias, a position along one axis holds.
struct WinogradPoint {
  float weights[3], bias;
  bool repeats = false;  // the one before it, so the two share their packed weights
};

struct WinogradKernel {
  static constexpr char kFamily[] = "winograd";
  Kernel id;
  int tile_height, tile_width, stride, points_down, points_across, lanes;
  const WinogradPoint *row_points, *column_points;
  void (*input)(const WinogradInputCall& call);
  // False if it met a value that is not finite, or is huge. The transforms spread such a value, or its rounding error,
  // to outputs whose windows do not hold it.
  bool (*output)(const WinogradOutputCall& call);
  void (*direct)(const WinogradKernel& self, const WinogradDirectCall& from, const WinogradOutputCall& to);
};

}  // namespace pineon
