// The fast Fourier transform of four signals at once, one in each lane.
#pragma once

#include <span>

#include "pineon/kernel.hpp"

namespace pineon {

constexpr Index kFourierSignals = 4, kLargestFourierRadix = 13;

struct FourierCall {
  const float* x[kFourierSignals];  // `length` real numbers, or complex ones
  float* y[kFourierSignals];        // the first `bins` complex ones
  Index length, bins;
  bool is_real;                    // its length is then even, and it is transformed as half as many complex numbers
  std::span<const Index> radices;  // their product is the count of complex numbers
  const float* turns;              // exp(-2 pi i n / length)
  float* scratch;                  // 2 vectors for each of twice that count, and of two more
};

struct FourierKernel {
  static constexpr char kFamily[] = "fourier";
  Kernel id;
  void (*run)(const FourierCall& call);
};

}  // namespace pineon
