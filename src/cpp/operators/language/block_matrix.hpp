// An (outputs, depth) matrix of blocks. Products borrow it, and as an operator it gives the rows that indices pick.
#pragma once

#include "operators/common/scratch.hpp"
#include "operators/language/block_encodings.hpp"

namespace pineon {

// All that a product needs of one. It is copied, since a pointer to follow is a miss once the weights have streamed
// past.
struct BlockPanels {
  const BlockKernel* kernel;
  const std::byte* first = nullptr;
  Index outputs = 0, runs = 0;

  Index blocks() const { return runs * kernel->format.blocks(); }
  Index panel_bytes() const { return runs * kernel->format.run_bytes(); }

  // From the panel with the first of some channels to the end of that with the last.
  std::span<const std::byte> of(Range channels) const {
    const Index begin = channels.begin / kPanelChannels, end = ceil_div(channels.end, kPanelChannels);
    return {first + begin * panel_bytes(), size_t((end - begin) * panel_bytes())};
  }
};

// Its "weights" are rows of bytes in an "encoding". ONNX's have "scales" and perhaps "zeros" beside them, one for each
// "block" of the depth, and may be "signed".
class BlockMatrix final : public Operator, public Packer {
 public:
  BlockMatrix(const Signature& types, const Attributes& attributes);
  BlockMatrix(const BlockMatrix& other, const Signature& types);

  const BlockPanels& panels() const { return panels_; }

  void run(const Tile& tile, const Call& call) const override;
  std::unique_ptr<Operator> resized(const Signature& types, const Attributes&) const override;

  const SharedEntry& packed() const override { return packed_; }
  Recall recall() const override { return Recall::exact; }
  TensorType unpacked_type(std::string_view array) const override;
  void unpack(std::string_view array, Index channel, std::byte* row) const override;

 private:
  bool has_scales_apart() const { return runs_a_scale_ > 0; }
  void describe();
  void pack(const Attributes& attributes, std::byte* to) const;
  void widen_row(Index channel, std::byte* staged, float* to) const;

  BlockPanels panels_;
  const TensorType weights_;
  const bool is_signed_;
  Index runs_a_scale_;
  SharedEntry packed_;
  Scratch<std::byte> staged_;
};

}  // namespace pineon
