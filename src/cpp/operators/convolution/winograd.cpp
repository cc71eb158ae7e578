// 3x3 convolution by Winograd's method, a block of tiles at a time, so that the transformed data stays in cache.
#include <bit>

#include "cpu/next_weights.hpp"
#include "operators/common/scratch.hpp"
#include "operators/convolution/winograd_layer.hpp"

namespace pineon {
namespace {

class Winograd final : public Convolution {
 public:
  Winograd(const Signature& signature, const WinogradLayer& layer)
      : Convolution(signature, layer.shape),
        layer_(layer),
        b_(layer_.blocking),
        height_(layer_.height),
        largest_block_(std::max(b_.block_alone, b_.block_shared)),
        input_position_stride_(odd_lines(largest_block_ * input().pixel_bytes())),
        product_position_stride_(odd_lines(largest_block_ * b_.chunk * b_.element)) {
    inputs_ = {traits_, b_.positions * input_position_stride_};
    products_ = {traits_, b_.positions * product_position_stride_};
    discarded_ = {traits_, b_.chunk * b_.element};
    corners_ = {traits_, largest_block_};
    strip_tiles_ = ceil_div(cpu().l1_bytes / 4, layer_.width * shape_.x.stride * input().pixel_bytes());
    traits_.kernels = {&b_.transform->id, &b_.gemm->id};
    traits_.parts = kParts;  // of the list of tiles, since there are too few rows of them to be fair
    traits_.row_grain = height_;
    traits_.splits_columns = true;
    traits_.columns_together = layer_.width;
    traits_.weight_bytes = b_.weight_bytes;
    traits_.weights = layer_.packed().get();
    traits_.cycles = b_.cycles;
    traits_.tile_cycles = 300 + b_.cycles / (double(shape_.batch) * b_.tiles_down * b_.tiles_across);
    layer_.epilogue.add_to(traits_, output());
  }

  std::unique_ptr<Operator> with_shape(const Signature& signature, const ConvolutionShape& shape) const override {
    return std::make_unique<Winograd>(signature, WinogradLayer(layer_, shape));
  }

  const SharedEntry& packed() const override { return layer_.packed(); }
  Recall recall() const override { return Recall::rounded; }
  void unpack(std::string_view, Index channel, std::byte* row) const override {
    layer_.unpack(channel, reinterpret_cast<float*>(row));
  }

  Range input_rows(size_t n, Range rows) const override {
    if (n > 0) return rows;
    const Index first_y = rows.begin % shape_.y.output, end_y = (rows.end - 1) % shape_.y.output + 1;
    const Index last_image = (rows.end - 1) / shape_.y.output;
    return {shape_.input_rows({rows.begin - first_y % height_, rows.end}).begin,
            last_image * shape_.y.input + shape_.y.reach({end_y - 1, round_up(end_y, height_)}, false).end};
  }

  Range input_columns(size_t n, Range columns) const override {
    const Index width = layer_.width;
    return n > 0 ? columns : shape_.x.reach({columns.begin / width * width, round_up(columns.end, width)}, false);
  }

  void run(const Tile& tile, const Call& call) const override {
    const auto tile_row = [&](Index row) {
      return row / shape_.y.output * b_.tiles_down + row % shape_.y.output / height_;
    };
    const Range columns = tile.columns;
    const Index top = tile_row(tile.rows.begin), left = columns.begin / layer_.width;
    const Index across = ceil_div(columns.end, layer_.width) - left;
    const Index down = tile_row(tile.rows.end - 1) + 1 - top;
    const int64_t count = int64_t{down} * across;
    const Index strip = call.inputs[0].ring_rows ? across : std::min(across, strip_tiles_);
    const auto corner_of = [&](Index n) {
      const Index first = n / (down * strip) * strip, width = std::min(strip, across - first), own = n - first * down;
      return layer_.corner_of(top + own / width, left + first + own % width);
    };
    const bool alone = tile.rows.size() == traits_.rows && tile.parts.size() == kParts;
    const Index end = (count * tile.parts.end + kParts - 1) / kParts;
    for (Index next = (count * tile.parts.begin + kParts - 1) / kParts, tiles; next < end; next += tiles) {
      tiles = std::min(alone ? b_.block_alone : b_.block_shared, end - next);
      WinogradLayer::Corner* corners = corners_.in(call);
      for (Index n = 0; n < tiles; ++n) {
        corners[n] = corner_of(next + n);
        layer_.transform_input(call, corners[n],
                               {inputs_.in(call) + n * input().pixel_bytes(), input_position_stride_});
      }
      // The transforms hop from pixel to pixel, and would wait for DRAM at each. So this block's outputs and the next
      // one's inputs are fetched among the products, unless they would crowd a cache that the threads share.
      Index fetched = cpu().own_l2_bytes ? 0 : tiles, turns = 0;
      const Index all_turns = b_.positions * ceil_div(shape_.output_channels, b_.chunk);
      const auto fetch = [&] {
        for (++turns; fetched < tiles && fetched * all_turns < turns * tiles; ++fetched) {
          layer_.fetch_outputs(call, corners[fetched]);
          if (const Index n = next + tiles + fetched; n < end) layer_.fetch_inputs(call, corner_of(n));
        }
      };
      for (Index channel = 0; channel < shape_.output_channels; channel += b_.chunk) {
        const Range channels{channel, std::min(channel + b_.chunk, shape_.output_channels)};
        multiply(call, tiles, channels.size(), layer_.panels(0, channel), fetch);
        Epilogue::Batch finished(layer_.epilogue, call, channels);
        for (Index n = 0; n < tiles; ++n)
          layer_.transform_output(call, corners[n],
                                  {products_.in(call) + n * b_.chunk * b_.element, product_position_stride_},
                                  {tile.rows, channels, columns}, discarded_.in(call), finished);
      }
    }
  }

  std::vector<std::shared_ptr<const Operator>> passes(int threads) const override {
    if (threads == 1 ? b_.passes_alone : b_.passes_shared) return winograd_passes(signature(), layer_);
    return {};
  }

 private:
  static constexpr Index kParts = 12;

  template <class Between>
  void multiply(const Call& call, Index tiles, Index channels, const std::byte* panels, Between between) const {
    const std::byte* from[kLargestWinogradBlock];
    std::byte* to[kLargestWinogradBlock];
    for (Index n = 0; n < round_up(tiles, kPixelGroup); ++n) {
      from[n] = inputs_.in(call) + std::min(n, tiles - 1) * input().pixel_bytes();
      to[n] = products_.in(call) + std::min(n, tiles - 1) * b_.chunk * b_.element;
    }
    const Index panel_step = ceil_div(channels, b_.gemm->tile_channels) * b_.panel_bytes;
    const Index in_step = input_position_stride_, out_step = product_position_stride_;
    GemmCall gemm{from, 1, shape_.input_channels, panels, to, nullptr, tiles, channels, &kUnclamped, nullptr};
    for (Index position = 0; position < b_.positions; ++position) {
      gemm.panels = panels + b_.matrix_of[position] * panel_step;
      between();
      b_.gemm->run(gemm);
      if (call.next_weights) call.next_weights->after(tiles * channels * shape_.input_channels);
      for (Index first = 0; first < tiles && position + 1 < b_.positions; first += kPixelGroup) {
#pragma GCC unroll 8
        for (Index n = 0; n < kPixelGroup; ++n) from[first + n] += in_step, to[first + n] += out_step;
      }
    }
  }

  const WinogradLayer layer_;
  const WinogradBlocking& b_;
  const Index height_, largest_block_, input_position_stride_, product_position_stride_;
  Index strip_tiles_;  // tiles go down a strip so wide, while the two rows that they share are in cache
  Scratch<std::byte> inputs_, products_, discarded_;
  Scratch<WinogradLayer::Corner> corners_;
};

bool all_finite(const void* floats, Index count) {
  constexpr uint32_t kExponent = 0x7F800000, kLowestOfExponent = 0x00800000;
  uint32_t carries = 0;  // only an exponent of all ones carries into the sign's place
  const auto* values = static_cast<const float*>(floats);
  for (Index n = 0; values && n < count; n += 4) {  // Winograd's channels come in fours, which get vectorised
    for (Index lane = 0; lane < 4; ++lane)
      carries |= (std::bit_cast<uint32_t>(values[n + lane]) & kExponent) + kLowestOfExponent;
  }
  return !(carries >> 31);
}

// The tile changes the bits and the packing. So where sizes are free it is chosen once, for typical ones.
std::optional<WinogradBlocking> chosen_blocking(const ConvolutionShape& shape, const Attributes& attributes) {
  const std::string forced = attributes.text("algorithm", "");
  if (const Entry* packed = attributes.only_packing()) return winograd_for(shape, packed->format());
  if (!attributes.has("typical_sizes")) return choose_winograd(shape, forced);
  const std::vector<Index> sizes = attributes.integers("typical_sizes", 3);
  ConvolutionShape typical = shape;
  typical.batch = sizes[0], typical.y.output = sizes[1], typical.x.output = sizes[2];
  const std::optional<WinogradBlocking> choice = choose_winograd(typical, forced);
  return choice ? winograd_for(shape, choice->format()) : std::nullopt;
}

}  // namespace

std::unique_ptr<Operator> try_winograd(const Signature& signature, const ConvolutionShape& shape,
                                       const Attributes& attributes) {
  const std::optional<WinogradBlocking> blocking = chosen_blocking(shape, attributes);
  if (!blocking) return nullptr;
  // The transform would mix such a weight with the others.
  const auto is_finite = [&] {
    const Filter filter = filter_of(shape, attributes);
    return all_finite(filter.weights, shape.output_channels * filter.channel_stride) &&
           all_finite(filter.bias, shape.output_channels);
  };
  if (!attributes.takes(blocking->format(), is_finite)) return nullptr;
  return std::make_unique<Winograd>(signature, WinogradLayer(signature, shape, attributes, *blocking));
}

}  // namespace pineon
