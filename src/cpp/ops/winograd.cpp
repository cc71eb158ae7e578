// 3x3 convolution by Winograd's method, a block of tiles at a time, so that the transformed data stays in cache.
// Tiles are anchored at each image's origin, so the bits do not depend on how the rows were shared out.
#include <cmath>

#include "ops/epilogue.hpp"
#include "ops/scratch.hpp"
#include "ops/winograd_blocking.hpp"

namespace pineon {
namespace {

constexpr int kMostPixels = 36;

Bytes transform_weights(const ConvolutionShape& shape, const Filter& filter, const WinogradBlocking& b) {
  const Index depth = shape.input_channels, height = b.transform->tile_height + 2, tap = 0;
  const auto* bias = static_cast<const float*>(filter.bias);
  Bytes packed(b.weight_bytes + kCacheLine);  // a pipelined kernel may load a little ahead
  std::byte* panel = packed.data();
  std::vector<float> across(b.chunk * 3 * depth), both(b.chunk * depth), biases(b.chunk);
  const auto mix = [depth](const float (&amounts)[3], const float* from, float* to) {
    for (Index k = 0; k < depth; ++k)
      to[k] = amounts[0] * from[k] + amounts[1] * from[depth + k] + amounts[2] * from[2 * depth + k];
  };
  for (Index first = 0; first < shape.output_channels; first += b.chunk) {
    const Index count = std::min(b.chunk, shape.output_channels - first);
    const float* weights = static_cast<const float*>(filter.weights) + first * filter.channel_stride;
    for (Index position = 0; position < b.positions; ++position) {
      const WinogradPoint &down = b.transform->row_points[position % height],
                          &along = b.transform->column_points[position / height];
      if (position % height == 0)
        for (Index row = 0; row < 3 * count; ++row) mix(along.weights, weights + row * 3 * depth, &across[row * depth]);
      for (Index o = 0; o < count; ++o) mix(down.weights, &across[o * 3 * depth], &both[o * depth]);
      for (Index o = 0; bias && o < count; ++o) biases[o] = bias[first + o] * down.bias * along.bias;
      const Filter transformed{both.data(), DType::f32, depth, 1, {&tap, 1}, depth, biases.data()};
      for (Index o = 0; o < count; o += b.gemm->tile_channels, panel += b.panel_bytes)
        b.gemm->pack(transformed, {o, std::min<Index>(o + b.gemm->tile_channels, count)}, panel);
    }
  }
  return packed;
}

class Winograd final : public Convolution {
 public:
  Winograd(const Signature& signature, const ConvolutionShape& shape, const Attributes& attributes,
           const WinogradBlocking& blocking)
      : Convolution(signature, shape),
        b_(blocking),
        height_(b_.transform->tile_height),
        width_(b_.transform->tile_width),
        epilogue_(signature, attributes, true),
        largest_block_(std::max(b_.block_alone, b_.block_shared)),
        // An odd number of lines, so that the positions fall in different sets of the cache.
        input_position_stride_(round_up(largest_block_ * input().pixel_bytes(), kCacheLine) | kCacheLine),
        product_position_stride_(round_up(largest_block_ * b_.chunk * b_.element, kCacheLine) | kCacheLine),
        zeros_(std::max(input().pixel_bytes(), b_.chunk * b_.element)) {
    const Filter filter = filter_of(shape, attributes);
    packed_ = attributes.cache()->get(name_of(b_.transform->id) + name_of(b_.gemm->id),
                                      [&] { return transform_weights(shape, filter, b_); });
    inputs_ = {traits_, b_.positions * input_position_stride_};
    products_ = {traits_, b_.positions * product_position_stride_};
    discarded_ = {traits_, b_.chunk * b_.element};
    corners_ = {traits_, largest_block_};
    traits_.kernels = {&b_.transform->id, &b_.gemm->id};
    // Threads take equal parts of the list of tiles, in place of channels: there are too few rows of tiles to be fair.
    traits_.channels = kParts;
    traits_.channel_grain = 1;
    traits_.channels_are_parts = true;
    traits_.row_grain = height_;
    traits_.weight_bytes = b_.weight_bytes;
    traits_.cycles = b_.cycles;
    traits_.tile_cycles = 300 + b_.cycles / (double(shape.batch) * b_.tiles_down * b_.tiles_across);
    epilogue_.add_to(traits_, output());
  }

  Range input_rows(size_t n, Range rows) const override {
    if (n > 0) return rows;
    const Index first_y = rows.begin % shape_.y.output, end_y = (rows.end - 1) % shape_.y.output + 1;
    const Index last_image = (rows.end - 1) / shape_.y.output;
    return {shape_.input_rows({rows.begin - first_y % height_, rows.end}).begin,
            last_image * shape_.y.input + shape_.y.reach({end_y - 1, round_up(end_y, height_)}, false).end};
  }

  void run(const Tile& tile, const Call& call) const override {
    const auto tile_row = [&](Index row) {
      return row / shape_.y.output * b_.tiles_down + row % shape_.y.output / height_;
    };
    const Index first = tile_row(tile.rows.begin) * b_.tiles_across;
    const int64_t count = (tile_row(tile.rows.end - 1) + 1) * b_.tiles_across - first;
    const bool alone = tile.rows.size() == traits_.rows && tile.channels.size() == kParts;
    const Index end = first + (count * tile.channels.end + kParts - 1) / kParts;
    for (Index next = first + (count * tile.channels.begin + kParts - 1) / kParts, tiles; next < end; next += tiles) {
      tiles = std::min(alone ? b_.block_alone : b_.block_shared, end - next);
      Corner* corners = corners_.in(call);
      for (Index n = 0; n < tiles; ++n) {
        const Index down = (next + n) / b_.tiles_across;
        corners[n] = {down / b_.tiles_down, down % b_.tiles_down * height_,
                      (next + n - down * b_.tiles_across) * width_};
        transform_input(call, corners[n], inputs_.in(call) + n * input().pixel_bytes());
      }
      const std::byte* panels = packed_->data();
      for (Index channel = 0; channel < shape_.output_channels; channel += b_.chunk) {
        const Range channels{channel, std::min(channel + b_.chunk, shape_.output_channels)};
        panels = multiply(call, tiles, channels.size(), panels);
        Epilogue::Batch finished(epilogue_, call, channels);
        for (Index n = 0; n < tiles; ++n) transform_output(call, n, tile.rows, channels, finished);
      }
    }
  }

 private:
  static constexpr Index kParts = 12;

  struct Corner {
    Index image, y, x;
  };

  void transform_input(const Call& call, const Corner& corner, std::byte* to) const {
    const std::byte* pixels[kMostPixels];
    const std::byte** pixel = pixels;
    const Index top = corner.y - shape_.y.before, left = corner.x - shape_.x.before,
                stride = call.inputs[0].pixel_stride;
    for (Index y = top; y < top + height_ + 2; ++y) {
      const Index width = y >= 0 && y < shape_.y.input ? shape_.x.input : 0;
      const std::byte* row = width ? call.inputs[0].row(corner.image * shape_.y.input + y) : nullptr;
      for (Index x = left; x < left + width_ + 2; ++x)
        *pixel++ = size_t(x) < size_t(width) ? row + x * stride : zeros_.data();
    }
    b_.transform->input({pixels, to, input_position_stride_, shape_.input_channels});
  }

  // Returns the panels that follow the ones that it used.
  const std::byte* multiply(const Call& call, Index tiles, Index channels, const std::byte* panels) const {
    const std::byte* from[kLargestWinogradBlock];
    std::byte* to[kLargestWinogradBlock];
    const OutputRange unclamped{-INFINITY, INFINITY};
    for (Index n = 0; n < round_up(tiles, kPixelGroup); ++n) {
      from[n] = inputs_.in(call) + std::min(n, tiles - 1) * input().pixel_bytes();
      to[n] = products_.in(call) + std::min(n, tiles - 1) * b_.chunk * b_.element;
    }
    const Index panel_step = ceil_div(channels, b_.gemm->tile_channels) * b_.panel_bytes;
    const Index in_step = input_position_stride_, out_step = product_position_stride_;
    GemmCall gemm{from, 1, shape_.input_channels, panels, to, nullptr, tiles, channels, &unclamped, nullptr};
    for (Index position = b_.positions; position > 0; --position, gemm.panels += panel_step) {
      b_.gemm->run(gemm);
      for (Index first = 0; first < tiles && position > 1; first += kPixelGroup) {
#pragma GCC unroll 8
        for (Index n = 0; n < kPixelGroup; ++n) from[first + n] += in_step, to[first + n] += out_step;
      }
    }
    return gemm.panels;
  }

  void transform_output(const Call& call, Index n, Range rows, Range channels, Epilogue::Batch& finished) const {
    const Corner& corner = corners_.in(call)[n];
    const bool adds = epilogue_.kernel_adds_residual();
    const Index offset = channels.begin * b_.element, width = std::min(width_, shape_.x.output - corner.x);
    const Index top = corner.image * shape_.y.output + corner.y;
    rows = {std::max(rows.begin, top), std::min(rows.end, top + std::min(height_, shape_.y.output - corner.y))};
    const auto list = [&](auto** pixels, const View& view, auto* outside) {
      for (Index row = top; row < top + height_; ++row) {
        const Index inside = row >= rows.begin && row < rows.end ? width : 0;
        std::byte* first = inside ? view.pixel(row, corner.x) + offset : nullptr;
        for (Index x = 0; x < width_; ++x) *pixels++ = x < inside ? first + x * view.pixel_stride : outside;
      }
    };
    std::byte* pixels[kMostPixels];
    const std::byte* residuals[kMostPixels];
    list(pixels, call.outputs[0], discarded_.in(call));
    if (adds) list(residuals, call.inputs[1], zeros_.data());
    b_.transform->output({products_.in(call) + n * b_.chunk * b_.element, product_position_stride_, channels.size(),
                          pixels, adds ? residuals : nullptr, &epilogue_.kernel_range()});
    for (Index row = rows.begin; row < rows.end; ++row) finished.add(row, corner.x, width);
  }

  const WinogradBlocking b_;
  const Index height_, width_;
  const Epilogue epilogue_;
  const Index largest_block_, input_position_stride_, product_position_stride_;
  const std::vector<std::byte> zeros_;
  std::shared_ptr<const Bytes> packed_;
  Scratch<std::byte> inputs_, products_, discarded_;
  Scratch<Corner> corners_;
};

}  // namespace

std::unique_ptr<Operator> try_winograd(const Signature& signature, const ConvolutionShape& shape,
                                       const Attributes& attributes) {
  const std::optional<WinogradBlocking> blocking = choose_winograd(shape, attributes.text("algorithm", ""));
  return blocking ? std::make_unique<Winograd>(signature, shape, attributes, *blocking) : nullptr;
}

}  // namespace pineon
