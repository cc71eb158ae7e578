// Max, average and sum pooling. Windows are clipped to the image, so padding is never read or made.
#include "pineon/kernels/pool.hpp"

#include <cstring>
#include <utility>

#include "operators/pooling/window_axis.hpp"

namespace pineon {
namespace {

constexpr double kMostTapsInOnePass = 64;  // beyond that, two passes also keep sums short and so accurate

// The bytes of one element of a window with no taps, in little-endian order.
uint32_t lowest(DType dtype) {
  return dtype == DType::f32 ? 0xFF800000 : dtype == DType::f16 ? 0xFC00 : dtype == DType::i8 ? 0x80 : 0;
}

class Pool final : public Operator {
 public:
  Pool(Signature types, const Attributes& attributes) : Operator(std::move(types)) {
    require(signature().inputs.size() == 1 && signature().outputs.size() == 1, "pool: one input and one output");
    const TensorType &x = input(), &y = output();
    require(x.rank() == 4 && y.rank() == 4 && x.dtype == y.dtype && x.shape[0] == y.shape[0] &&
                x.channels() == y.channels(),
            "pool: the input and the output disagree");
    height_ = WindowAxis::of(signature(), attributes, 0);
    width_ = WindowAxis::of(signature(), attributes, 1);
    for (const WindowAxis& axis : {height_, width_}) {
      require(axis.size > 0 && axis.outputs > 0, "pool: an image is empty");
      require(axis.outputs - 1 <= (axis.before + axis.size + axis.after) / axis.stride,
              "pool: the output is too large");
    }
    inside_ = width_.inside();

    const std::string function = attributes.text("function");
    count_padding_ = function == "padded_average";
    average_ = count_padding_ || function == "average";
    require(average_ || function == "max" || function == "sum", "pool: unknown function");
    kernel_ = &choose_variant<PoolKernel>(x.dtype, function == "max" ? "max" : "sum");
    empty_value_ = function == "max" ? lowest(x.dtype) : 0;
    element_bytes_ = size_of(x.dtype);

    // Loads and stores for one output row, where a part of a vector costs about three.
    const double rows = height_.most_taps(), columns = width_.most_taps(),
                 pixel = double(x.channels()) / kernel_->lanes;
    const double vectors = pixel < 1 ? 3 : ceil_div(x.channels(), kernel_->lanes);
    const double across = width_.outputs * (width_.stride == 1 ? pixel : vectors);
    const double one_pass = across * (rows * columns + 1);
    const double two_passes = width_.size * pixel * (rows + 2) + across * (columns + 1);
    two_passes_ = rows > 1 && columns > 1 && (two_passes < one_pass || rows * columns > kMostTapsInOnePass);

    const Index taps = two_passes_ ? std::max(rows, columns) : rows * columns;
    partial_offset_ = round_up((height_.most_taps() + taps) * sizeof(std::byte*), kCacheLine);
    traits_.scratch_bytes = partial_offset_ + two_passes_ * x.width() * x.channels() * size_of(kernel_->partial);
    traits_.rows = y.rows();
    traits_.channels = y.channels();
    traits_.channel_grain = 4 * kernel_->lanes;
    traits_.strided = traits_.banded = traits_.channelwise = traits_.splits_columns = true;
    traits_.cycles = y.rows() * (1.5 * (two_passes_ ? two_passes : one_pass) + 150);
    traits_.kernels = {&kernel_->id};
  }

  Range input_rows(size_t, Range rows) const override { return height_.rows_read(rows); }

  Range input_columns(size_t, Range columns) const override {
    const auto within = [&](int64_t x) { return static_cast<Index>(std::clamp<int64_t>(x, 0, width_.size)); };
    return {within(width_.start(columns.begin)), within(width_.start(columns.end - 1) + width_.span())};
  }

  void run(const Tile& tile, const Call& call) const override {
    const View &x = call.inputs[0], &y = call.outputs[0];
    const Index channels = tile.channels.size(), skipped = tile.channels.begin * element_bytes_;
    auto** rows = reinterpret_cast<const std::byte**>(call.scratch);
    std::byte* partial = call.scratch + partial_offset_;
    const Index partial_size = size_of(kernel_->partial);
    const Range columns = tile.columns;
    const Range read = input_columns(0, columns);

    for (Index r = tile.rows.begin; r < tile.rows.end; ++r) {
      const WindowAxis::Taps taps = height_.taps(r % height_.outputs, count_padding_);
      const Index first = r / height_.outputs * height_.size + taps.first;
      for (Index t = 0; t < taps.count; ++t) rows[t] = x.pixel(first + t * height_.dilation, read.begin) + skipped;

      Row row{kernel_->whole, rows, taps.count, taps.divisor, x.pixel_stride, element_bytes_, read.begin};
      if (two_passes_ && taps.count > 0 && !read.empty()) {
        const PoolRun down{rows,     taps.count, x.pixel_stride, partial, channels * partial_size, read.size(),
                           channels, 1};
        kernel_->down(joined(down, element_bytes_, partial_size));
        rows[0] = partial;
        row = {kernel_->across, rows, 1, taps.divisor, channels * partial_size, partial_size, read.begin};
      }
      pool_row(row, columns, y.pixel(r, columns.begin) + skipped, y.pixel_stride, channels, rows + height_.most_taps());
    }
  }

 private:
  // The rows that one output row is pooled from.
  struct Row {
    PoolKernel::Function function;
    const std::byte* const* sources;
    Index count, divisor, pixel_stride, element_bytes, first_column;
  };

  // Pixels that touch on both sides are one long pixel, which fills whole vectors however few the channels are.
  static PoolRun joined(PoolRun run, Index input_bytes, Index output_bytes) {
    if (run.input_step == run.channels * input_bytes && run.output_step == run.channels * output_bytes)
      run.channels *= std::exchange(run.pixels, 1);
    return run;
  }

  void pool_row(const Row& row, Range outputs, std::byte* out, Index out_stride, Index channels,
                const std::byte** taps) const {
    for (Index x = outputs.begin, pixels; x < outputs.end; x += pixels, out += pixels * out_stride) {
      pixels = x >= inside_.begin && x < inside_.end ? std::min(inside_.end, outputs.end) - x : 1;
      const WindowAxis::Taps columns = width_.taps(x, count_padding_);
      Index count = 0;
      for (Index r = 0; r < row.count; ++r)
        for (Index t = 0; t < columns.count; ++t)
          taps[count++] = row.sources[r] + (columns.first - row.first_column + t * width_.dilation) * row.pixel_stride;
      if (count == 0) {
        for (Index p = 0; p < pixels; ++p)
          for (Index c = 0; c < channels; ++c)
            std::memcpy(out + p * out_stride + c * element_bytes_, &empty_value_, element_bytes_);
        continue;
      }
      const float scale = average_ ? 1 / (static_cast<float>(row.divisor) * columns.divisor) : 1;
      const Index step = pixels > 1 ? width_.stride * row.pixel_stride : 0;
      row.function(
          joined({taps, count, step, out, out_stride, pixels, channels, scale}, row.element_bytes, element_bytes_));
    }
  }

  WindowAxis height_, width_;
  Range inside_;
  const PoolKernel* kernel_;
  Index element_bytes_, partial_offset_;
  uint32_t empty_value_;
  bool average_, count_padding_, two_passes_;
};

const Registration registration("pool", construct<Pool>);

}  // namespace
}  // namespace pineon
