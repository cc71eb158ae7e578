// (rows, depth) floats to the blocks that a block product takes. A second input is the gains of an RMS norm.
#include "operators/language/rounded_rows.hpp"

namespace pineon {
namespace {

class RoundBlocks final : public Operator {
 public:
  RoundBlocks(Signature types, const Attributes& attributes)
      : Operator(std::move(types)),
        kernel_(choose_kernel<RoundingKernel>(DType::f32)),
        has_norm_(signature().inputs.size() == 2),
        epsilon_(attributes.real("epsilon", 0)),
        depth_(input().channels()) {
    require(signature().inputs.size() <= 2 && signature().outputs.size() == 1 && depth_ % kBlockDepth == 0 &&
                input() == TensorType{DType::f32, {input().width(), depth_}} &&
                output() == rounded_rows(input().width(), depth_ / kBlockDepth) &&
                (!has_norm_ || input(1) == TensorType{DType::f32, {depth_}}),
            "round_blocks: the types do not agree");
    traits_.rows = input().width();
    traits_.row_grain = kGroupRows;
    traits_.cycles = 2.0 * input().elements();
    traits_.kernels = {&kernel_.id};
  }

  void run(const Tile& tile, const Call& call) const override {
    const Index row_bytes = depth_ / kBlockDepth * kRoundedBytes;
    round_rows(kernel_, {call.inputs[0].data<float>() + tile.rows.begin * depth_, depth_, tile.rows.size(),
                         depth_ / kBlockDepth, has_norm_ ? call.inputs[1].data<float>() : nullptr, epsilon_,
                         call.outputs[0].data() + tile.rows.begin * row_bytes, row_bytes});
  }

 private:
  const RoundingKernel& kernel_;
  const bool has_norm_;
  const float epsilon_;
  const Index depth_;
};

const Registration registration("round_blocks", construct<RoundBlocks>);

}  // namespace
}  // namespace pineon
