// Depthwise convolution with one output channel for each input channel.
#include "pineon/kernels/depthwise.hpp"

#include <cstring>
#include <numeric>
#include <utility>

#include "ops/convolution.hpp"
#include "ops/epilogue.hpp"
#include "ops/scratch.hpp"

namespace pineon {
namespace {

// With a stride of 1, the outputs that are a dilation apart form an undilated convolution of their own.
class Depthwise final : public Convolution {
 public:
  Depthwise(const Signature& signature, const ConvolutionShape& shape, const Attributes& attributes)
      : Convolution(signature, shape),
        epilogue_(signature, attributes, false),
        column_step_(shape.x.stride == 1 ? shape.x.dilation : 1),
        row_step_(shape.y.stride == 1 ? shape.y.dilation : 1),
        window_{shape.y.kernel,       shape.x.kernel, shape.y.stride, shape.x.stride, shape.x.dilation / column_step_,
                shape.output_channels} {
    std::vector<Index> taps(shape.y.kernel * shape.x.kernel);
    std::iota(taps.begin(), taps.end(), 0);
    Filter filter = filter_of(shape, attributes);
    filter.taps = taps;
    kernel_ = &choose_kernel<DepthwiseKernel>(
        shape.dtype, [&](const DepthwiseKernel& k) { return !k.suits || k.suits(filter, window_); });
    panel_bytes_ = kernel_->panel_bytes(window_);
    const Index panel = kernel_->tile_channels, channels = shape.output_channels;
    packed_ = attributes.cache()->get(name_of(kernel_->id), [&] {
      Bytes packed(ceil_div(channels, panel) * panel_bytes_);
      for (Index c = 0; c < channels; c += panel)
        kernel_->pack(filter, window_, {c, std::min(c + panel, channels)}, packed.data() + c / panel * panel_bytes_);
      return packed;
    });

    // Rows share their inputs only if the windows are undilated, and overlap.
    rows_together_ = shape.y.dilation == row_step_ && shape.y.stride <= shape.y.kernel ? kernel_->tile_rows : 1;
    inputs_ = {traits_, (rows_together_ - 1) * shape.y.stride + shape.y.kernel};
    outputs_ = {traits_, rows_together_};
    kernel_scratch_ = {traits_, kernel_->scratch_bytes ? kernel_->scratch_bytes(window_, shape.x.input) : 0};
    traits_.scratch_input_rows = 1;

    traits_.kernels = {&kernel_->id};
    traits_.channelwise = true;
    traits_.channel_grain = round_up(kCacheLine / size_of(shape.dtype), panel);
    traits_.weight_bytes = packed_->size();
    traits_.cycles = traits_.multiply_adds / kernel_->multiply_adds_per_cycle;
    traits_.tile_cycles = 150;
    epilogue_.add_to(traits_, output());
  }

  void run(const Tile& tile, const Call& call) const override {
    Epilogue::Batch finished(epilogue_, call, tile.channels);
    bool padding_filled = false;
    for (Index row = tile.rows.begin; row < tile.rows.end;) {
      const Index image = row / shape_.y.output;
      const Index end = std::min({row + rows_together_ * row_step_, (image + 1) * shape_.y.output, tile.rows.end});
      for (Index first = row; first < std::min(row + row_step_, end); ++first) {
        run_rows(call, image, first, ceil_div(end - first, row_step_), tile.channels, padding_filled);
        for (Index done = first; done < end; done += row_step_) finished.add(done, 0, shape_.x.output);
      }
      row = end;
    }
  }

 private:
  const std::byte* padding_row(const Call& call, Range channels, bool& filled) const {
    std::byte* row = call.scratch + traits_.scratch_bytes;
    if (std::exchange(filled, true)) return row;
    const Index stride = call.inputs[0].pixel_stride, element = size_of(shape_.dtype),
                bytes = channels.size() * element;
    const int zero = epilogue_.kernel_range().input_zero;
    if (bytes == stride) return static_cast<std::byte*>(std::memset(row, zero, shape_.x.input * stride));
    for (Index x = 0; x < shape_.x.input; ++x) std::memset(row + x * stride + channels.begin * element, zero, bytes);
    return row;
  }

  void run_rows(const Call& call, Index image, Index first, Index rows, Range channels, bool& padding_filled) const {
    const View &in = call.inputs[0], &out = call.outputs[0];
    const std::byte** inputs = inputs_.in(call);
    std::byte** outputs = outputs_.in(call);
    const Index top = (first - image * shape_.y.output) * shape_.y.stride - shape_.y.before, step = column_step_;
    for (Index phase = 0; phase < std::min(step, shape_.x.output); ++phase) {
      const Index column = step == 1 ? 0 : ((phase - shape_.x.before) % step + step) % step;
      const Index width = std::max<Index>(0, ceil_div(shape_.x.input - column, step));
      const Index offset = (width ? column : 0) * in.pixel_stride + channels.begin * size_of(shape_.dtype);
      for (Index n = 0; n < (rows - 1) * shape_.y.stride + shape_.y.kernel; ++n) {
        const Index y = top + n * shape_.y.dilation;
        const bool inside = y >= 0 && y < shape_.y.input;
        inputs[n] =
            (inside ? in.row(image * shape_.y.input + y) : padding_row(call, channels, padding_filled)) + offset;
      }
      for (Index n = 0; n < rows; ++n)
        outputs[n] = out.pixel(first + n * row_step_, phase) + channels.begin * size_of(output().dtype);
      kernel_->run({&window_, inputs, outputs, in.pixel_stride * step, out.pixel_stride * step, width,
                    ceil_div(shape_.x.output - phase, step), (column + shape_.x.before - phase) / step, rows,
                    channels.size(), packed_->data() + channels.begin / kernel_->tile_channels * panel_bytes_,
                    &epilogue_.kernel_range(), kernel_scratch_.in(call)});
    }
  }

  const Epilogue epilogue_;
  const Index column_step_, row_step_;
  const DepthwiseShape window_;
  const DepthwiseKernel* kernel_;
  std::shared_ptr<const Bytes> packed_;
  Index panel_bytes_, rows_together_;
  Scratch<const std::byte*> inputs_;
  Scratch<std::byte*> outputs_;
  Scratch<std::byte> kernel_scratch_;
};

}  // namespace

std::unique_ptr<Operator> try_depthwise(const Signature& signature, const ConvolutionShape& shape,
                                        const Attributes& attributes) {
  if (shape.groups < 2 || shape.group_inputs() != 1 || shape.group_outputs() != 1) return nullptr;
  return std::make_unique<Depthwise>(signature, shape, attributes);
}

}  // namespace pineon
