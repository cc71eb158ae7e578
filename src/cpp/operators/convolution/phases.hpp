// A transposed convolution is one small convolution for each phase of its stride, so it multiplies no stuffed zeros.
// An ordinary convolution has a single phase.
#pragma once
#include <map>

#include "operators/convolution/convolution.hpp"

namespace pineon {

// Along one axis, output `j * output_step + phase` is made from the inputs `j * input_step + offset` of its taps.
class Phases {
 public:
  struct Tap {
    Index weight, offset;
  };

  Phases(const ConvolutionAxis& axis, bool transposed)
      : output_step(transposed ? axis.stride : 1), input_step(transposed ? 1 : axis.stride) {
    for (Index n = 0; n < axis.kernel; ++n) {
      const Index k = transposed ? axis.kernel - 1 - n : n;  // so that the offsets rise
      const Index position = k * axis.dilation - axis.before;
      const Index phase = (position % output_step + output_step) % output_step;
      if (phase < axis.output) reached[phase].push_back({k, transposed ? (phase - position) / output_step : position});
    }
  }

  std::span<const Tap> taps(Index phase) const {
    const auto found = reached.find(phase);
    return found == reached.end() ? std::span<const Tap>() : found->second;
  }

  // Of the taps that some phase has.
  Index count() const {
    Index count = 0;
    for (const auto& [phase, taps] : reached) count += taps.size();
    return count;
  }

  Index output_step, input_step;
  std::map<Index, std::vector<Tap>> reached;  // the other phases hold only the bias
};

}  // namespace pineon
