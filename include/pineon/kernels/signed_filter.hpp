// An 8-bit filter as the kernels' packers want it: signed, flat, and with the input's zero point in the bias.
#pragma once
#include "pineon/kernels/filter.hpp"
#include "pineon/kernels/requantize.hpp"

namespace pineon {

// An output's sum is `bias + sum of (x - input_offset) * (weight - zero)`, wrapping at 32 bits.
struct SignedChannel {
  int32_t bias, zero;
  Rescale rescale;
  double largest_sum;  // in magnitude, while `x - input_offset` is an int8
};

// Whether all the weights of some channels lie within 127 of their zero points. Most do, even with one zero point for a
// whole layer, since few of its channels reach the ends of its range.
bool centered_weights_fit(const Filter& filter, Range channels);

// Writes the channel's `taps * depth` weights, less 128 if they are uint8.
SignedChannel read_channel(const Filter& filter, Index channel, int input_offset, int8_t* weights);

// The weights' zero point, less 128 if they are uint8.
int32_t signed_zero(const Filter& filter, Index channel);

bool zeros_are(const Filter& filter, Range channels, int32_t signed_value);

}  // namespace pineon
