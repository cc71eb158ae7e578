// Quantisation at run time: the scale and zero point of a tensor, and the way back from a product's sums.
#include "pineon/kernels/dynamic.hpp"

#include <cmath>

#include "pineon/operator.hpp"

namespace pineon {
namespace {

bool holds(const TensorType& type, DType dtype, Index elements) {
  return type.dtype == dtype && type.elements() == elements;
}

class DynamicGrid final : public Operator {
 public:
  DynamicGrid(Signature types, const Attributes&)
      : Operator(std::move(types)), kernel_(choose_kernel<DynamicKernel>(DType::f32)) {
    require(signature().inputs.size() == 1 && signature().outputs.size() == 2 && input().dtype == DType::f32 &&
                holds(output(0), DType::f32, 1) && holds(output(1), DType::u8, 1),
            "dynamic_grid takes float32, and gives a scale and a zero point");
    traits_.cycles = 0.5 * input().elements();
    traits_.kernels = {&kernel_.id};
  }

  void run(const Tile&, const Call& call) const override {
    float low, high;
    kernel_.extremes(call.inputs[0].data<float>(), input().elements(), low, high);
    const float scale = low == high ? 1 : (high - low) / 255, zero = std::nearbyint(-low / scale);
    *call.outputs[0].data<float>() = scale;
    *call.outputs[1].data<uint8_t>() = zero > 0 ? static_cast<uint8_t>(std::min(zero, 255.0f)) : 0;
  }

 private:
  const DynamicKernel& kernel_;
};

// Takes the sums, the activations' zero point and scale, and for each channel its weights' total, scale and bias.
class RescaleSums final : public Operator {
 public:
  RescaleSums(Signature types, const Attributes&)
      : Operator(std::move(types)), kernel_(choose_kernel<DynamicKernel>(DType::f32)) {
    require(signature().inputs.size() == 6 && signature().outputs.size() == 1, "rescale_sums: operand count");
    const Index channels = input().channels();
    require(input().dtype == DType::i32 && output().dtype == DType::f32 && output().shape == input().shape &&
                (holds(input(1), DType::u8, 1) || holds(input(1), DType::i8, 1)) && holds(input(2), DType::f32, 1) &&
                holds(input(3), DType::i32, channels) && holds(input(4), DType::f32, channels) &&
                holds(input(5), DType::f32, channels),
            "rescale_sums: the types do not agree");
    traits_.rows = input().rows() * input().width();
    traits_.channels = channels;
    traits_.channel_grain = 16;
    traits_.cycles = 1.5 * input().elements();
    traits_.kernels = {&kernel_.id};
  }

  void run(const Tile& tile, const Call& call) const override {
    const auto& in = call.inputs;
    const int32_t zero = input(1).dtype == DType::i8 ? *in[1].data<int8_t>() : *in[1].data<uint8_t>();
    const Index first = tile.channels.begin;
    for (Index row = tile.rows.begin; row < tile.rows.end; ++row) {
      const Index at = row * traits_.channels + first;
      kernel_.rescale({in[0].data<int32_t>() + at, in[3].data<int32_t>() + first, in[4].data<float>() + first,
                       in[5].data<float>() + first, call.outputs[0].data<float>() + at, zero, *in[2].data<float>()},
                      tile.channels.size());
    }
  }

 private:
  const DynamicKernel& kernel_;
};

const Registration grid("dynamic_grid", construct<DynamicGrid>), sums("rescale_sums", construct<RescaleSums>);

}  // namespace
}  // namespace pineon
