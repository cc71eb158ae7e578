// Depthwise transposed convolution, the learned upsampling of many decoders: a depthwise convolution for each phase.
#include <cstring>

#include "operators/convolution/convolution.hpp"
#include "operators/convolution/epilogue.hpp"
#include "operators/convolution/phases.hpp"
#include "operators/scratch.hpp"
#include "pineon/kernels/depthwise.hpp"

namespace pineon {
namespace {

class DepthwiseTransposed final : public Convolution {
 public:
  DepthwiseTransposed(const Signature& signature, const ConvolutionShape& shape, const Attributes& attributes)
      : Convolution(signature, shape),
        epilogue_(signature, attributes, Epilogue::Kernel::clamps),
        rows_(shape.y, true),
        columns_(shape.x, true),
        kernel_(choose_variant<DepthwiseKernel>(shape.dtype, "any")) {
    Filter filter = filter_of(shape, attributes);
    add_phase(kBiasOnly, filter);
    for (const auto& row : rows_.reached)
      for (const auto& column : columns_.reached) add_phase({row.first, column.first}, filter);
    describe();
  }

  DepthwiseTransposed(const DepthwiseTransposed& other, const Signature& signature, const ConvolutionShape& shape)
      : Convolution(signature, shape),
        epilogue_(other.epilogue_),
        rows_(other.rows_),
        columns_(other.columns_),
        kernel_(other.kernel_),
        phases_(other.phases_) {
    describe();
  }

  std::unique_ptr<Operator> with_shape(const Signature& signature, const ConvolutionShape& shape) const override {
    return std::make_unique<DepthwiseTransposed>(*this, signature, shape);
  }

  void run(const Tile& tile, const Call& call) const override {
    const View &in = call.inputs[0], &out = call.outputs[0];
    const Index offset = tile.channels.begin * size_of(shape_.dtype), step = columns_.output_step;
    const std::byte** inputs = inputs_.in(call);
    std::byte* zeros = nullptr;
    Epilogue::Batch finished(epilogue_, call, tile.channels);
    for (Index row = tile.rows.begin; row < tile.rows.end; ++row) {
      const Index image = row / shape_.y.output, y = row % shape_.y.output, py = y % rows_.output_step;
      const std::byte** input = inputs;
      for (const Phases::Tap& tap : rows_.taps(py)) {
        const Index input_y = y / rows_.output_step + tap.offset;
        const bool inside = input_y >= 0 && input_y < shape_.y.input;
        if (!inside && !zeros)
          std::memset(zeros = call.scratch + traits_.scratch_bytes, 0, shape_.x.input * in.pixel_stride);
        *input++ = inside ? in.row(image * shape_.y.input + input_y) + offset : zeros;
      }
      for (Index px = 0; px < shape_.x.phases(); ++px) {
        const auto found = phases_.find({py, px});
        const Phase& phase = (found == phases_.end() ? phases_.find(kBiasOnly) : found)->second;
        std::byte* output = out.pixel(row, px) + offset;
        kernel_.run(
            {&phase.window, inputs, &output, in.pixel_stride, out.pixel_stride * step, shape_.x.input,
             ceil_div(shape_.x.output - px, step), phase.left, 1, tile.channels.size(),
             phase.panels->data() + tile.channels.begin / kernel_.tile_channels * kernel_.panel_bytes(phase.window),
             &epilogue_.kernel_range(), nullptr});
      }
      finished.add(row, 0, shape_.x.output);
    }
  }

 private:
  using Position = std::pair<Index, Index>;
  static constexpr Position kBiasOnly{-1, -1};

  struct Phase {
    DepthwiseShape window;
    Index left;
    std::shared_ptr<const Bytes> panels;
  };

  void describe() {
    inputs_ = {traits_, shape_.y.kernel};
    traits_.kernels = {&kernel_.id};
    traits_.channelwise = true;
    traits_.channel_grain = kCacheLine / size_of(shape_.dtype);
    traits_.scratch_input_rows = 1;
    traits_.cycles = (shape_.multiply_adds_with_border() + output().elements()) / kernel_.multiply_adds_per_cycle;
    epilogue_.add_to(traits_, output());
  }

  void add_phase(Position position, Filter filter) {
    const auto rows = rows_.taps(position.first), columns = columns_.taps(position.second);
    std::vector<Index> taps;
    for (const Phases::Tap& y : rows)
      for (const Phases::Tap& x : columns) taps.push_back(y.weight * shape_.x.kernel + x.weight);
    filter.taps = taps;
    const Index channels = shape_.output_channels,
                spacing = columns.size() > 1 ? columns[1].offset - columns[0].offset : 1;
    const DepthwiseShape window{std::ssize(rows), std::ssize(columns), 1, 1, spacing, channels};
    const Index panel = kernel_.tile_channels, panel_bytes = kernel_.panel_bytes(window);
    Bytes panels(ceil_div(channels, panel) * panel_bytes);
    for (Index c = 0; c < channels; c += panel)
      kernel_.pack(filter, window, {c, std::min(c + panel, channels)}, panels.data() + c / panel * panel_bytes);
    phases_.emplace(
        position, Phase{window, columns.empty() ? 0 : -columns[0].offset, std::make_shared<Bytes>(std::move(panels))});
  }

  const Epilogue epilogue_;
  const Phases rows_, columns_;
  const DepthwiseKernel& kernel_;
  std::map<Position, Phase> phases_;
  Scratch<const std::byte*> inputs_;
};

}  // namespace

std::unique_ptr<Operator> try_depthwise_transposed(const Signature& signature, const ConvolutionShape& shape,
                                                   const Attributes& attributes) {
  return shape.is_depthwise() && shape.is_float() ? std::make_unique<DepthwiseTransposed>(signature, shape, attributes)
                                                  : nullptr;
}

}  // namespace pineon
