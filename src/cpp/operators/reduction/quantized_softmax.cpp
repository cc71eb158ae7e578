// Softmax over the channels in 8 bits. An input lies at most 255 steps below the largest, so exp is a table.
#include <cmath>

#include "pineon/kernels/quantized.hpp"
#include "pineon/operator.hpp"

namespace pineon {
namespace {

class QuantizedSoftmax final : public Operator {
 public:
  QuantizedSoftmax(Signature types, const Attributes& attributes)
      : Operator(std::move(types)), kernel_(choose_kernel<QuantizedSoftmaxKernel>(input().dtype)) {
    const TensorType& x = input();
    require(signature().inputs.size() == 1 && signature().outputs.size() == 1, "quantized_softmax: operand count");
    require(x.shape == output().shape && x.dtype == output().dtype, "quantized_softmax: the types differ");
    const double input_scale = attributes.real("input_scale"), output_scale = attributes.real("output_scale");
    require(input_scale > 0 && std::isfinite(input_scale) && output_scale > 0, "quantized_softmax: a bad scale");
    for (int n = 0; n < 256; ++n) parameters_.powers[n] = static_cast<float>(std::exp(-n * input_scale));
    parameters_.output_scale = static_cast<float>(std::clamp(output_scale, 1e-30, 1e30));
    const int least = x.dtype == DType::i8 ? -128 : 0;
    parameters_.range = checked_range(x.dtype, attributes.integer("zero"), least, least + 255);

    traits_.rows = x.rows();
    traits_.channels = x.channels();
    traits_.strided = traits_.banded = true;
    traits_.scratch_bytes = round_up(x.channels(), 16) * sizeof(float);
    traits_.cycles = 4.0 * x.elements() + 60.0 * x.rows() * x.width();
    traits_.kernels = {&kernel_.id};
  }

  Range input_rows(size_t, Range rows) const override { return rows; }

  void run(const Tile& tile, const Call& call) const override {
    const Index width = input().width(), channels = input().channels();
    for (Index row = tile.rows.begin; row < tile.rows.end; ++row)
      for (Index x = 0; x < width; ++x)
        kernel_.run(call.inputs[0].pixel(row, x), call.outputs[0].pixel(row, x), channels, parameters_,
                    reinterpret_cast<float*>(call.scratch));
  }

 private:
  const QuantizedSoftmaxKernel& kernel_;
  SoftmaxParameters parameters_;
};

const Registration registration("quantized_softmax", construct<QuantizedSoftmax>);

}  // namespace
}  // namespace pineon
