// Average pooling in 8 bits. A mean over some axes is one window that covers the image.
#include "operators/pooling/window_axis.hpp"
#include "pineon/kernels/quantized.hpp"

namespace pineon {
namespace {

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
    height_ = WindowAxis::of(signature(), attributes, 0);
    width_ = WindowAxis::of(signature(), attributes, 1);
    const Index rows = std::min(height_.kernel, height_.size), taps = rows * std::min(width_.kernel, width_.size);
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

  Range input_rows(size_t, Range rows) const override { return height_.rows_read(rows); }

  void run(const Tile& tile, const Call& call) const override {
    const View &x = call.inputs[0], &y = call.outputs[0];
    auto* rows = reinterpret_cast<const std::byte**>(call.scratch);
    Index divisor = 0;
    Rescale rescale;
    for (Index row = tile.rows.begin; row < tile.rows.end; ++row) {
      const WindowAxis::Taps down = height_.taps(row % output().shape[1], count_padding_);
      const Index top = row / output().shape[1] * height_.size + down.first;
      for (Index column = 0; column < output().width(); ++column) {
        const WindowAxis::Taps across = width_.taps(column, count_padding_);
        const Index real = down.count * across.count, row_count = real ? down.count : 0;
        const Index count = std::max<Index>(down.divisor * across.divisor, 1);
        if (count != divisor) rescale = rescale_for(multiplier_ / (divisor = count));
        for (Index n = 0; n < row_count; ++n)
          rows[n] = x.pixel(top + n * height_.dilation, across.first) + tile.channels.begin;
        const PooledPixels pixels{rows, row_count, across.count, Index(x.pixel_stride * width_.dilation)};
        kernel_.run(pixels, tile.channels.size(), static_cast<int32_t>(-real * input_zero_), rescale, range_,
                    y.pixel(row, column) + tile.channels.begin);
      }
    }
  }

 private:
  const AverageKernel& kernel_;
  double multiplier_;
  bool count_padding_;
  WindowAxis height_, width_;
  int32_t input_zero_;
  ByteRange range_;
};

const Registration registration("quantized_average", construct<QuantizedAverage>);

}  // namespace
}  // namespace pineon
