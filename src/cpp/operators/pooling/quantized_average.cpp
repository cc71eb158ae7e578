// Average pooling in 8 bits. A mean over some axes is one window that covers the image.
#include "pineon/kernels/quantized.hpp"
#include "pineon/operator.hpp"

namespace pineon {
namespace {

struct Axis {
  Index size, kernel, stride, dilation, before, after;

  Index origin(Index output) const { return output * stride - before; }
  // The taps of one window that fall in [from, to).
  Range taps_within(Index output, Index from, Index to) const {
    const auto reached = [&](Index edge) {
      return std::min(kernel, ceil_div(std::max<Index>(edge - origin(output), 0), dilation));
    };
    return {reached(from), reached(to)};
  }
  Range real_taps(Index output) const { return taps_within(output, 0, size); }
  Index padded_taps(Index output) const { return taps_within(output, -before, size + after).size(); }
};

class QuantizedAverage final : public Operator {
 public:
  QuantizedAverage(Signature types, const Attributes& attributes)
      : Operator(std::move(types)),
        kernel_(choose_kernel<AverageKernel>(input().dtype)),
        multiplier_(attributes.real("multiplier")),
        count_padding_(attributes.integer("count_padding")) {
    const TensorType &x = input(), &y = output();
    require(signature().inputs.size() == 1 && signature().outputs.size() == 1, "quantized_average: operand count");
    require(x.rank() == 4 && y.rank() == 4 && x.dtype == y.dtype, "quantized_average: takes images of one dtype");
    require(x.shape[0] == y.shape[0] && x.channels() == y.channels(), "quantized_average: batch or channels differ");
    require(multiplier_ >= 0, "quantized_average: the multiplier is negative");
    for (int n = 0; n < 2; ++n) {
      const auto get = [&](const char* name, Index least) {
        const Index value = attributes.integers(name, 2)[n];
        require(value >= least && value <= 1 << 30, "quantized_average: a window size is out of range");
        return value;
      };
      axes_[n] = {x.shape[1 + n],     get("kernel", 1), get("stride", 1),
                  get("dilation", 1), get("before", 0), get("after", 0)};
    }
    const Index rows = std::min(axes_[0].kernel, axes_[0].size), taps = rows * std::min(axes_[1].kernel, axes_[1].size);
    require(taps <= 1 << 23, "quantized_average: the window's sum could overflow");
    const std::vector<Index> zeros = attributes.integers("zeros", 2), clamp = attributes.integers("clamp", 2);
    input_zero_ = checked_zero(x.dtype, zeros[0]);
    range_ = checked_range(y.dtype, zeros[1], clamp[0], clamp[1]);

    traits_.rows = y.rows();
    traits_.channels = y.channels();
    traits_.channel_grain = kCacheLine;
    traits_.strided = traits_.banded = traits_.channelwise = true;
    traits_.scratch_bytes = rows * sizeof(void*);
    traits_.cycles = static_cast<double>(y.elements()) * (1 + 0.15 * taps);
    traits_.kernels = {&kernel_.id};
  }

  Range input_rows(size_t, Range rows) const override {
    const Axis& axis = axes_[0];
    const auto edge = [&](Index row, Index reach) {
      const Index height = output().shape[1];
      return row / height * axis.size + std::clamp<Index>(axis.origin(row % height) + reach, 0, axis.size);
    };
    return {edge(rows.begin, 0), edge(rows.end - 1, (axis.kernel - 1) * axis.dilation + 1)};
  }

  void run(const Tile& tile, const Call& call) const override {
    const View &x = call.inputs[0], &y = call.outputs[0];
    const auto& [down, across] = axes_;
    auto* rows = reinterpret_cast<const std::byte**>(call.scratch);
    Index divisor = 0;
    Rescale rescale;
    for (Index row = tile.rows.begin; row < tile.rows.end; ++row) {
      const Index oy = row % output().shape[1], top = row / output().shape[1] * down.size + down.origin(oy);
      const Range ky = down.real_taps(oy);
      for (Index ox = 0; ox < output().width(); ++ox) {
        const Range kx = across.real_taps(ox);
        const Index real = ky.size() * kx.size(), row_count = real ? ky.size() : 0;
        const Index count = std::max<Index>(count_padding_ ? down.padded_taps(oy) * across.padded_taps(ox) : real, 1);
        if (count != divisor) rescale = rescale_for(multiplier_ / (divisor = count));
        const Index left = across.origin(ox) + kx.begin * across.dilation;
        for (Index n = 0; n < row_count; ++n)
          rows[n] = x.pixel(top + (ky.begin + n) * down.dilation, left) + tile.channels.begin;
        kernel_.run({rows, row_count, kx.size(), x.pixel_stride * across.dilation}, tile.channels.size(),
                    static_cast<int32_t>(-real * input_zero_), rescale, range_, y.pixel(row, ox) + tile.channels.begin);
      }
    }
  }

 private:
  const AverageKernel& kernel_;
  double multiplier_;
  bool count_padding_;
  Axis axes_[2];
  int32_t input_zero_;
  ByteRange range_;
};

const Registration registration("quantized_average", construct<QuantizedAverage>);

}  // namespace
}  // namespace pineon
