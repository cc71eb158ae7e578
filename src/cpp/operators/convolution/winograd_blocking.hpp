// Whether a 3x3 layer is quicker by Winograd's method, with which tile, and in which order.
#pragma once
#include <optional>

#include "operators/convolution/convolution.hpp"
#include "pineon/kernels/gemm.hpp"
#include "pineon/kernels/winograd.hpp"

namespace pineon {

constexpr Index kLargestWinogradBlock = 32, kMostWinogradPositions = 36;

struct WinogradBlocking {
  WinogradBlocking(const ConvolutionShape& shape, const WinogradKernel& transform, const GemmKernel& gemm);

  std::string format() const { return name_of(transform->id) + " " + name_of(gemm->id); }

  const WinogradKernel* transform;
  const GemmKernel* gemm;
  Index positions, tiles_down, tiles_across, tiles, element, panel_bytes, weight_bytes;
  Index matrices = 0;  // of weights, which some positions share
  uint8_t matrix_of[kMostWinogradPositions];
  Index chunk;                         // output channels at a time
  Index block_alone, block_shared;     // tiles at a time, for a thread with the cache to itself and for one of several
  double cycles;                       // on one core, data in cache
  double input_cycles, output_cycles;  // the transforms' parts of that
  bool passes_alone, passes_shared;    // three passes over the whole layer are quicker than blocks
  double score;                        // lower is better
};

// Nothing if the direct method is better. `forced` is empty, or like "2x4" or "2x4 in passes".
std::optional<WinogradBlocking> choose_winograd(const ConvolutionShape& shape, std::string_view forced);

// The one that packs weights in this format, if any does and suits the layer.
std::optional<WinogradBlocking> winograd_for(const ConvolutionShape& shape, std::string_view format);

}  // namespace pineon
