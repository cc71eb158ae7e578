// Winograd's method in three passes over the whole layer, for weights too large for the cache. Threads share the
// positions, so each weight is read once. A position's products take the place of its inputs.
#include <cstring>

#include "cpu/prefetcher.hpp"
#include "operators/common/pixel_pointers.hpp"
#include "operators/common/scratch.hpp"
#include "operators/convolution/winograd_layer.hpp"

namespace pineon {
namespace {

class Pass : public Operator {
 protected:
  Pass(const Signature& signature, const WinogradLayer& layer)
      : Operator(signature),
        layer_(layer),
        b_(layer.blocking),
        tile_stride_(std::max(input().pixel_bytes(), output().pixel_bytes())),
        position_stride_(odd_lines(b_.tiles * tile_stride_)) {
    traits_.rows = b_.tiles;
    traits_.shared_bytes = kCacheLine + b_.positions * position_stride_;
  }

  // After a spare line, which a Prefetcher reads.
  std::byte* values(const Call& call, Index tile, Index position = 0) const {
    return call.shared + kCacheLine + tile * tile_stride_ + position * position_stride_;
  }

  const WinogradLayer& layer_;
  const WinogradBlocking& b_;
  const Index tile_stride_, position_stride_;
};

class InputPass final : public Pass {
 public:
  InputPass(const Signature& signature, const WinogradLayer& layer)
      : Pass(signature, layer),
        staged_stride_(odd_lines(input().pixel_bytes())),
        staged_(traits_, b_.positions * staged_stride_) {
    traits_.cycles = b_.input_cycles;
  }

  // A tile is put together in scratch, since lines that are written in order are not read first.
  void run(const Tile& tile, const Call& call) const override {
    for (Index n = tile.rows.begin; n < tile.rows.end; ++n) {
      layer_.transform_input(call, layer_.corner_of(n), {staged_.in(call), staged_stride_});
      for (Index position = 0; position < b_.positions; ++position)
        std::memcpy(values(call, n, position), staged_.in(call) + position * staged_stride_, input().pixel_bytes());
    }
  }

 private:
  const Index staged_stride_;
  const Scratch<std::byte> staged_;
};

class ProductPass final : public Pass {
 public:
  ProductPass(const Signature& signature, const WinogradLayer& layer)
      : Pass(signature, layer),
        input_stride_(odd_lines(input().pixel_bytes())),
        slice_(std::max<Index>(1, cpu().l1_bytes / 3 / b_.panel_bytes) * b_.gemm->tile_channels),
        block_(std::min(b_.tiles, round_up(std::max<Index>(32, output().channels() / 2), kPixelGroup))),
        inputs_(traits_, block_ * input_stride_) {
    traits_.rows = b_.positions;
    traits_.cycles = b_.cycles - b_.input_cycles - b_.output_cycles;
  }

  void run(const Tile& tile, const Call& call) const override {
    for (Block block = block_from(tile.rows.begin, 0); block.position < tile.rows.end;) {
      const Block next =
          block.tiles.end < b_.tiles ? block_from(block.position, block.tiles.end) : block_from(block.position + 1, 0);
      run_block(call, block, next.position < tile.rows.end ? &next : nullptr);
      block = next;
    }
  }

 private:
  // A position's weights are read again for each block, so the blocks grow with them.
  struct Block {
    Index position;
    Range tiles;
  };

  Block block_from(Index position, Index tile) const { return {position, {tile, std::min(tile + block_, b_.tiles)}}; }

  void run_block(const Call& call, const Block& block, const Block* upcoming) const {
    const Index outputs = output().channels(), bytes = input().pixel_bytes();
    for (Index n = 0; n < block.tiles.size(); ++n)
      std::memcpy(inputs_.in(call) + n * input_stride_, values(call, block.tiles.begin + n, block.position), bytes);
    for (Range channels = slice_from(0), next; !channels.empty(); channels = next) {
      next = slice_from(channels.end);
      Prefetcher weights;
      if (!next.empty() && block.tiles.begin == 0) weights = fetcher(block.position, next);
      if (next.empty() && upcoming && upcoming->tiles.begin == 0) weights = fetcher(upcoming->position, slice_from(0));
      if (upcoming) {
        const auto edge = [&](Index channel) {
          return upcoming->tiles.begin + upcoming->tiles.size() * channel / outputs;
        };
        for (Index n = edge(channels.begin); n < edge(channels.end); ++n)
          Prefetcher(values(call, n, upcoming->position), bytes, 1).step();
      }
      multiply(call, block, channels, weights);
    }
  }

  // Some output channels whose weights stay in the first-level cache while the tiles pass by.
  Range slice_from(Index channel) const {
    return {channel, std::min({channel + slice_, (channel / b_.chunk + 1) * b_.chunk, output().channels()})};
  }

  Prefetcher fetcher(Index position, Range channels) const {
    return {layer_.panels(position, channels.begin), ceil_div(channels.size(), b_.gemm->tile_channels) * b_.panel_bytes,
            ceil_div(block_, kPixelGroup)};
  }

  void multiply(const Call& call, const Block& block, Range channels, Prefetcher& next_weights) const {
    const std::byte* panels = layer_.panels(block.position, channels.begin);
    for (Index first = 0; first < block.tiles.size(); first += kPixelGroup) {
      const SourceRows from{inputs_.in(call) + first * input_stride_, input_stride_};
      const TargetRows to{values(call, block.tiles.begin + first, block.position) + channels.begin * b_.element,
                          tile_stride_};
      const Index tiles = std::min(kPixelGroup, block.tiles.size() - first);
      next_weights.step();
      multiply_rows(*b_.gemm, {from, to, tiles, input().channels(), channels.size(), panels});
    }
  }

  const Index input_stride_, slice_, block_;
  const Scratch<std::byte> inputs_;
};

class OutputPass final : public Pass {
 public:
  OutputPass(const Signature& signature, const WinogradLayer& layer)
      : Pass(signature, layer), discarded_(traits_, output().pixel_bytes()) {
    traits_.cycles = b_.output_cycles;
    layer.epilogue.add_to(traits_, output());
  }

  void run(const Tile& tile, const Call& call) const override {
    const Range rows{0, output().rows()}, channels{0, output().channels()};
    Epilogue::Batch finished(layer_.epilogue, call, channels);
    for (Index n = tile.rows.begin; n < tile.rows.end; ++n) {
      for (Index position = 0; position < b_.positions && n + 1 < tile.rows.end; ++position)
        Prefetcher(values(call, n + 1, position), output().pixel_bytes(), 1).step();
      layer_.transform_output(call, layer_.corner_of(n), {values(call, n), position_stride_},
                              {rows, channels, {0, output().width()}}, discarded_.in(call), finished);
    }
  }

 private:
  const Scratch<std::byte> discarded_;
};

}  // namespace

std::vector<std::shared_ptr<const Operator>> winograd_passes(const Signature& signature, const WinogradLayer& layer) {
  return {std::make_shared<InputPass>(signature, layer), std::make_shared<ProductPass>(signature, layer),
          std::make_shared<OutputPass>(signature, layer)};
}

}  // namespace pineon
