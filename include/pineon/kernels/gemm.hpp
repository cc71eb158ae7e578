// A few pixels times any number of output channels. Pixels are reached through pointers, so one kernel serves
// matrix products, convolutions and transposed convolutions with no im2col copy.
#pragma once
#include "pineon/kernels/filter.hpp"

namespace pineon {

constexpr Index kPixelGroup = 8;

// A pipelined kernel may load this many bytes past its last panel.
constexpr Index kPanelOverread = 64;

// The functions that are cheap enough to apply in registers. The residual comes first or after the scaling.
struct GemmActivation {
  enum class Function { none, relu, prelu, hard_swish };
  Function function;
  bool residual_first, is_scaled;
  float scale, shift;
};

struct GemmCall {
  // `inputs[tap * tile_pixels + pixel]` points at `depth` elements, all that may be read there. Where a tap is padding
  // they hold zero, or the zero point. Entries past `pixels` repeat the last pixel's, to a multiple of kPixelGroup.
  const std::byte* const* inputs;
  Index taps, depth;
  const std::byte* panels;  // one after another, each for `tile_channels` output channels
  // A pointer for each pixel, at `channels` elements; they too repeat the last pixel's.
  std::byte* const* outputs;
  const std::byte* const* residuals;  // likewise, or null: added before the clamp
  Index pixels, channels;
  const OutputRange* range;
  std::byte* scratch;

  // These and the residuals are for float kernels only.
  const GemmActivation* activation = nullptr;
  const float* slopes = nullptr;        // for prelu, readable to the end of the last panel
  Index channels_without_residual = 0;  // the last ones
};

struct GemmKernel {
  static constexpr char kFamily[] = "gemm";
  Kernel id;
  int tile_pixels, tile_channels;
  float multiply_adds_per_cycle;  // about; of floats, in each of the core's pipes
  Index (*panel_bytes)(Index taps, Index depth);
  // Fills one panel from at most `tile_channels` channels of the filter.
  void (*pack)(const Filter& filter, Range channels, std::byte* panel);
  // Some of a panel's `length` weights for one channel, tap after tap: as float32, or as int8 less 128 for uint8.
  void (*unpack)(const std::byte* panel, Index lane, Index length, Range wanted, std::byte* to);
  void (*run)(const GemmCall& call);
  Index (*scratch_bytes)(Index taps, Index depth) = nullptr;
  bool groups_stand_alone = false;  // a call on one group of pixels loses only the call's own overhead
  PanelCheck is_sound = nullptr;

  // Multiply-adds in a cycle of this core, for estimates.
  float rate() const { return multiply_adds_per_cycle * (is_float(id.dtype) ? float_pipes() : 1); }
};

}  // namespace pineon
