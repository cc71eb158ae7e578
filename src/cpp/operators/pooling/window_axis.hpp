// What pooling in floats and in 8 bits share.
#pragma once
#include "pineon/operator.hpp"

namespace pineon {

// The window along one axis. Positions are 64-bit even on 32-bit machines, since padding may dwarf the image.
struct WindowAxis {
  // 0 is the height, and 1 the width.
  static WindowAxis of(const Signature& signature, const Attributes& attributes, int n) {
    constexpr int64_t kMostExtent = int64_t{1} << 30;
    const auto number = [&](const char* name, int64_t least) {
      const int64_t value = attributes.integers(name, 2)[n];
      require(least <= value && value <= kMostExtent, "pool: an attribute is out of range");
      return value;
    };
    return {signature.inputs[0].shape[1 + n],
            signature.outputs[0].shape[1 + n],
            number("kernel", 1),
            number("stride", 1),
            number("dilation", 1),
            number("before", 0),
            number("after", 0)};
  }

  int64_t size, outputs, kernel, stride, dilation, before, after;

  int64_t start(int64_t output) const { return output * stride - before; }
  int64_t span() const { return (kernel - 1) * dilation + 1; }
  Index most_taps() const { return std::min(kernel, (size + dilation - 1) / dilation); }

  // How many of an output's taps lie before `position`.
  Index taps_before(int64_t output, int64_t position) const {
    const int64_t distance = position - start(output);
    if (distance <= 0) return 0;
    return distance >= span() ? kernel : dilation == 1 ? distance : (distance + dilation - 1) / dilation;
  }

  struct Taps {
    Index first, count;  // the first one's position in the image
    Index divisor;
  };
  Taps taps(int64_t output, bool count_padding) const {
    const Index skipped = taps_before(output, 0), count = taps_before(output, size) - skipped;
    return {static_cast<Index>(count ? start(output) + skipped * dilation : 0), count,
            count_padding ? taps_before(output, size + after) : count};
  }

  // Of the image, for some output rows with the batch folded in.
  Range rows_read(Range rows) const {
    const auto row = [&](Index output_row, int64_t reach) {
      const int64_t within = std::clamp<int64_t>(start(output_row % outputs) + reach, 0, size);
      return static_cast<Index>(output_row / outputs * size + within);
    };
    return {row(rows.begin, 0), row(rows.end - 1, span())};
  }

  // The outputs whose windows lie wholly in the image.
  Range inside() const {
    const int64_t room = size + before - span();
    const int64_t end = room < 0 ? 0 : std::min(outputs, room / stride + 1);
    return {static_cast<Index>(std::min(end, (before + stride - 1) / stride)), static_cast<Index>(end)};
  }
};

}  // namespace pineon
