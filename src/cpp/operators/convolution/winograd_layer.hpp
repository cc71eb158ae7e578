// What both orders of Winograd's method share: the transformed weights, and the transforms of one tile.
// Tiles are anchored at each image's origin, so the bits do not depend on how the work was shared out.
#pragma once
#include "operators/common/epilogue.hpp"
#include "operators/convolution/winograd_blocking.hpp"

namespace pineon {

class WinogradLayer {
 public:
  struct Corner {
    Index image, y, x;
  };

  // A tile's values, position by position.
  struct Transformed {
    std::byte* first;
    Index position_stride;
  };

  WinogradLayer(const Signature& signature, const ConvolutionShape& shape, const Attributes& attributes,
                const WinogradBlocking& blocking);

  WinogradLayer(const WinogradLayer& other, const ConvolutionShape& shape);

  // Of a tile, given by its place down and across all the images, or by its number.
  Corner corner_of(Index down, Index across) const {
    return {down / blocking.tiles_down, down % blocking.tiles_down * height, across * width};
  }
  Corner corner_of(Index tile) const { return corner_of(tile / blocking.tiles_across, tile % blocking.tiles_across); }

  // The panels from `channel` on follow one another to the end of its chunk, and then come the next matrix's.
  const std::byte* panels(Index position, Index channel) const;

  const SharedEntry& packed() const { return packed_; }

  // One output channel's weights, to rounding.
  void unpack(Index channel, float* weights) const;

  // From whole tensors: rings are in cache already.
  void fetch_inputs(const Call& call, const Corner& corner) const;
  void fetch_outputs(const Call& call, const Corner& corner) const;

  void transform_input(const Call& call, const Corner& corner, Transformed to) const;

  // Writes the pixels that are `wanted`. The others go to `discarded`, which has room for the channels.
  void transform_output(const Call& call, const Corner& corner, Transformed from, const Tile& wanted,
                        std::byte* discarded, Epilogue::Batch& finished) const;

  const ConvolutionShape shape;
  const WinogradBlocking blocking;
  const Index height, width;  // of a tile of the output
  const Epilogue epilogue;

 private:
  void list_inputs(const Call& call, const Corner& corner, const std::byte** pixels) const;

  // Computes directly what `output` could not be trusted with.
  void mend(const Call& call, const Corner& corner, WinogradOutputCall output, Range channels) const;

  const std::vector<std::byte> zeros_;
  const SharedEntry packed_;
};

// The operator's `passes`: every tile is transformed, then each position multiplied, then every tile transformed back.
std::vector<std::shared_ptr<const Operator>> winograd_passes(const Signature& signature, const WinogradLayer& layer);

// An odd number of lines, so that a tile's positions fall in different sets of the cache.
inline Index odd_lines(Index bytes) { return round_up(bytes, kCacheLine) | kCacheLine; }

}  // namespace pineon
