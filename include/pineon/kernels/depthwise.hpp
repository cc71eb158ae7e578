// A few output rows of a depthwise convolution with one output channel for each input channel.
#pragma once
#include "pineon/kernels/filter.hpp"

namespace pineon {

struct DepthwiseShape {
  Index kernel_height, kernel_width;
  Index stride_y, stride_x, dilation_x;
  Index channels;
};

// Tap (ky, kx) of output pixel x in output row r is pixel `x * stride_x + kx * dilation_x - left` of input row
// `r * stride_y + ky`, and padding if that is outside [0, input_width). Rows that are padding are real pointers, at
// zeros or zero points. The operator splits a dilated layer with a stride of 1 into undilated ones.
struct DepthwiseCall {
  const DepthwiseShape* shape;
  const std::byte* const* inputs;                 // (rows - 1) * stride_y + kernel_height of them, at the first channel
  std::byte* const* outputs;                      // `rows` of them
  Index input_pixel_stride, output_pixel_stride;  // bytes
  Index input_width, output_width, left;          // `left` may be negative, and `input_width` 0
  Index rows;                                     // 1 to `tile_rows`
  Index channels;
  const std::byte* panels;  // one after another, each for `tile_channels` channels
  const OutputRange* range;
  std::byte* scratch;
};

struct DepthwiseKernel {
  static constexpr char kFamily[] = "depthwise";
  Kernel id;
  int tile_rows, tile_channels;
  float multiply_adds_per_cycle;  // about; for estimates
  Index (*panel_bytes)(const DepthwiseShape& shape);
  // Fills one panel from at most `tile_channels` channels. The filter's taps are in (ky, kx) order, and its depth is 1.
  void (*pack)(const Filter& filter, const DepthwiseShape& shape, Range channels, std::byte* panel);
  void (*run)(const DepthwiseCall& call);
  Index (*scratch_bytes)(const DepthwiseShape& shape, Index input_width) = nullptr;
  // The first row that suits is taken. Null suits all.
  bool (*suits)(const Filter& filter, const DepthwiseShape& shape) = nullptr;
  PanelCheck is_sound = nullptr;
};

}  // namespace pineon
