// Depthwise transposed convolution, the learned upsampling of many decoders: a depthwise convolution for each phase.
#include <cstring>

#include "operators/common/epilogue.hpp"
#include "operators/common/scratch.hpp"
#include "operators/convolution/convolution.hpp"
#include "operators/convolution/phases.hpp"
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
    pack(attributes);
    describe();
  }

  DepthwiseTransposed(const DepthwiseTransposed& other, const Signature& signature, const ConvolutionShape& shape)
      : Convolution(signature, shape, other.packed_),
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
        kernel_.run({&phase.window, inputs, &output, in.pixel_stride, out.pixel_stride * step, shape_.x.input,
                     ceil_div(shape_.x.output - px, step), phase.left, 1, tile.channels.size(),
                     packed_->data() + phase.offset +
                         tile.channels.begin / kernel_.tile_channels * kernel_.panel_bytes(phase.window),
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
    Index left, offset;
    std::vector<Index> taps;
  };

  void describe() {
    inputs_ = {traits_, shape_.y.kernel};
    traits_.kernels = {&kernel_.id};
    traits_.channelwise = true;
    traits_.channel_grain = kCacheLine / size_of(shape_.dtype);
    traits_.scratch_input_rows = 1;
    traits_.weight_bytes = packed_->size();
    traits_.cycles = (shape_.multiply_adds_with_border() + output().elements()) / kernel_.multiply_adds_per_cycle;
    epilogue_.add_to(traits_, output());
  }

  Phase phase_at(Position position, Index offset) const {
    const auto rows = rows_.taps(position.first), columns = columns_.taps(position.second);
    std::vector<Index> taps;
    for (const Phases::Tap& y : rows)
      for (const Phases::Tap& x : columns) taps.push_back(y.weight * shape_.x.kernel + x.weight);
    const Index spacing = columns.size() > 1 ? columns[1].offset - columns[0].offset : 1;
    const DepthwiseShape window{std::ssize(rows), std::ssize(columns), 1, 1, spacing, shape_.output_channels};
    return {window, columns.empty() ? 0 : -columns[0].offset, offset, std::move(taps)};
  }

  void pack(const Attributes& attributes) {
    const Index channels = shape_.output_channels, width = kernel_.tile_channels;
    Index bytes = 0;
    std::string format = name_of(kernel_.id);
    const auto add_phase = [&](Position position) {
      const Phase& phase = phases_.emplace(position, phase_at(position, bytes)).first->second;
      bytes += round_up(ceil_div(channels, width) * kernel_.panel_bytes(phase.window), kCacheLine);
      format += " " + std::to_string(phase.taps.size()) + "@" + std::to_string(phase.taps.empty() ? 0 : phase.taps[0]);
    };
    add_phase(kBiasOnly);
    for (const auto& row : rows_.reached)
      for (const auto& column : columns_.reached) add_phase({row.first, column.first});
    packed_ = attributes.packed(format, bytes, [&](std::byte* to) {
      Filter filter = filter_of(shape_, attributes);
      for (const auto& [position, phase] : phases_) {
        filter.taps = phase.taps;
        for (Index c = 0; c < channels; c += width)
          kernel_.pack(filter, phase.window, {c, std::min(c + width, channels)},
                       to + phase.offset + c / width * kernel_.panel_bytes(phase.window));
      }
    });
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
