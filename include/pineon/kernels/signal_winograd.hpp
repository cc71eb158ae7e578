// The transforms of Winograd's convolution along one axis: four outputs of a kernel of 3, 4 or 5 weights.
#pragma once

#include "pineon/kernels/winograd.hpp"

namespace pineon {

constexpr int kSignalOutputs = 4, kMostSignalPositions = 8;

// One vector of output channels by the definition of a convolution, from weights that it works out of the packed ones.
struct SignalDirectCall {
  const std::byte* const* pixels;  // those that the four outputs read
  Index kernel, depth;
  float slope;
  // The bias of these channels in each position's panel. The weights follow it, piece by piece.
  const std::byte* panels[kMostSignalPositions];
  Index depth_stride;
};

struct SignalWinogradKernel {
  static constexpr char kFamily[] = "signal_winograd";
  Kernel id;
  int span, positions, lanes;
  // How much of each weight a position holds. The first holds the bias too, and the last only the last weight.
  const float (*mixes)[5];
  // Inputs below 0 are first multiplied by `slope`, which is in (0, 1].
  void (*input)(const WinogradInputCall& call, float slope);
  bool (*output)(const WinogradOutputCall& call);  // as WinogradKernel's
  void (*direct)(const SignalDirectCall& from, const WinogradOutputCall& to);
};

}  // namespace pineon
