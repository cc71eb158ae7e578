// The product of two integer matrices that are both known only at run time, with their zero points already taken off.
#include "pineon/kernels/quantized.hpp"
#include "pineon/operator.hpp"

namespace pineon {
namespace {

class IntegerMatmul final : public Operator {
 public:
  IntegerMatmul(Signature types, const Attributes&)
      : Operator(std::move(types)), kernel_(choose_kernel<IntegerMatmulKernel>(input().dtype)) {
    require(signature().inputs.size() == 2 && signature().outputs.size() == 1, "integer_matmul: operand count");
    const TensorType &a = input(0), &b = input(1), &y = output();
    require(a.rank() == 3 && b.rank() == 3 && b.dtype == a.dtype && y.dtype == DType::i32, "integer_matmul: types");
    require(a.shape[2] == b.shape[1] && (b.shape[0] == 1 || b.shape[0] == a.shape[0]) &&
                y.shape == std::vector<Index>{a.shape[0], a.shape[1], b.shape[2]},
            "integer_matmul: the shapes do not agree");
    traits_.rows = a.shape[0] * a.shape[1];
    traits_.multiply_adds = int64_t{y.elements()} * a.shape[2];
    traits_.cycles = traits_.multiply_adds / 3.0;
    traits_.kernels = {&kernel_.id};
  }

  void run(const Tile& tile, const Call& call) const override {
    const Index height = input(0).shape[1], depth = input(0).shape[2], columns = output().shape[2];
    const Index matrix_step = input(1).shape[0] == 1 ? 0 : depth * columns;
    for (Index row = tile.rows.begin; row < tile.rows.end; ++row)
      kernel_.run(call.inputs[0].data<int16_t>() + row * depth,
                  call.inputs[1].data<int16_t>() + row / height * matrix_step,
                  call.outputs[0].data<int32_t>() + row * columns, depth, columns);
  }

 private:
  const IntegerMatmulKernel& kernel_;
};

const Registration registration("integer_matmul", construct<IntegerMatmul>);

}  // namespace
}  // namespace pineon
