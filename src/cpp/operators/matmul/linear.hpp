// What products by weights of fewer bits have in common: (rows, 1, channels) of float32 out, and an epilogue.
#pragma once

#include "cpu/tuning.hpp"
#include "operators/common/epilogue.hpp"

namespace pineon {

class Linear : public Operator, public Packer {
 public:
  const SharedEntry& packed() const override { return packed_; }
  Recall recall() const override { return Recall::exact; }

 protected:
  // A second input is the epilogue's residual.
  Linear(const Signature& types, const Attributes& attributes)
      : Operator(checked(types)),
        weights_(attributes.array("weights").type),
        epilogue_(types, attributes, Epilogue::Kernel::does_nothing) {
    describe();
  }

  Linear(const Linear& other, const Signature& types)
      : Operator(checked(types)), weights_(other.weights_), packed_(other.packed_), epilogue_(other.epilogue_) {
    require(input().dtype == other.input().dtype && input().channels() == other.input().channels() &&
                output().channels() == other.output().channels() &&
                types.inputs.size() == other.signature().inputs.size(),
            "only a product's rows can change");
    describe();
  }

  // `cycles` leaves out the epilogue, and the wait for the weights.
  void count_work(Index depth, double cycles) {
    traits_.multiply_adds = std::min(double(output().elements()) * depth, 0x1p62);
    traits_.weight_bytes = packed_->size();
    traits_.weights = packed_.get();
    traits_.cycles = cycles + kCyclesPerStreamedByte * packed_->size();
    epilogue_.add_to(traits_, output());
  }

  void finish(const Call& call, Range rows, Range channels) const {
    Epilogue::Batch(epilogue_, call, channels).add(rows.begin, 0, rows.size());
  }

  // So many outputs' weights are read at a time. If they lie by columns, that is a cache line of each.
  static constexpr Index kOutputsAtOnce = kCacheLine;

  const TensorType weights_;
  SharedEntry packed_;

 private:
  static const Signature& checked(const Signature& types) {
    require(!types.inputs.empty() && types.inputs.size() <= 2 && types.outputs.size() == 1, "linear: operand count");
    const TensorType &x = types.inputs[0], &y = types.outputs[0];
    require(y.dtype == DType::f32 && x.rows() == y.rows() && x.width() == 1 && y.width() == 1 && y.channels() > 0 &&
                (types.inputs.size() == 1 || (types.inputs[1].dtype == y.dtype && types.inputs[1].shape == y.shape)),
            "linear: the types do not agree");
    return types;
  }

  void describe() {
    traits_.strided = true;
    traits_.rows = output().rows();
    traits_.channels = output().channels();
    traits_.row_grain = 4;
    traits_.channel_grain = kCacheLine / sizeof(float);
  }

  const Epilogue epilogue_;
};

}  // namespace pineon
