#include "operators/convolution/convolution.hpp"

#include <array>
#include <limits>

namespace pineon {
namespace {

// So that no position along an axis can overflow, even when it is multiplied by a stride or a dilation.
void check_axis(const ConvolutionAxis& axis) {
  require(axis.kernel >= 1 && axis.stride >= 1 && axis.dilation >= 1, "a kernel, stride or dilation is below 1");
  const double longest = double(std::max(axis.input, axis.output) + 1) * axis.stride +
                         double(axis.kernel) * axis.dilation + std::abs(double(axis.before));
  require(longest < double(std::numeric_limits<Index>::max() / 16), "a stride, dilation or padding is too large");
}

// If that many pixels of each image meet every weight.
double multiply_adds_of(double pixels, const ConvolutionShape& shape) {
  return pixels * shape.batch * shape.y.kernel * shape.x.kernel * shape.group_inputs() * shape.output_channels;
}

// With fewer channels than the output, it is as if padded with zeros.
bool suits_as_residual(const TensorType& residual, const TensorType& output, Index groups) {
  return residual.rank() == 4 && std::equal(output.shape.begin(), output.shape.end() - 1, residual.shape.begin()) &&
         residual.channels() <= output.channels() && residual.channels() >= (groups > 1 ? output.channels() : 1);
}

std::unique_ptr<Operator> make_convolution(Signature signature, const Attributes& attributes) {
  const ConvolutionShape shape(signature, attributes, false);
  if (auto depthwise = try_depthwise(signature, shape, attributes)) return depthwise;
  if (auto winograd = try_winograd(signature, shape, attributes)) return winograd;
  return make_gemm_convolution(signature, shape, attributes);
}

std::unique_ptr<Operator> make_transposed(Signature signature, const Attributes& attributes) {
  const ConvolutionShape shape(signature, attributes, true);
  if (auto depthwise = try_depthwise_transposed(signature, shape, attributes)) return depthwise;
  return make_gemm_convolution(signature, shape, attributes);
}

const Registration convolution("conv2d", make_convolution), transposed("conv_transpose2d", make_transposed);

}  // namespace

Range ConvolutionAxis::reach(Range outputs, bool transposed) const {
  const Index span = (kernel - 1) * dilation;
  const auto first_of = [&](Index output) {
    const Index first = transposed ? ceil_div(output + before - span, stride) : output * stride - before;
    return std::max<Index>(0, std::min(first, input - 1));
  };
  const Index last = transposed ? (outputs.end - 1 + before) / stride : (outputs.end - 1) * stride - before + span;
  // Each end follows from the outputs' same end alone, so that a part of them never reaches further than the whole.
  return {first_of(outputs.begin), std::min(std::max(last, first_of(outputs.end - 1)) + 1, input)};
}

ConvolutionShape::ConvolutionShape(const Signature& signature, const Attributes& attributes, bool transposed)
    : groups(attributes.integer("groups", 1)), transposed(transposed) {
  require(!signature.inputs.empty() && signature.inputs.size() <= 2 && signature.outputs.size() == 1,
          "a convolution has an input, perhaps a residual, and an output");
  const TensorType &in = signature.inputs[0], &out = signature.outputs[0];
  TensorType weights = attributes.array("weights").type;
  if (weights.rank() == 2 && groups == 1 && !transposed) weights.shape = {weights.shape[0], 1, 1, weights.shape[1]};
  require(in.rank() == 4 && out.rank() == 4 && weights.rank() == 4, "a convolution's arrays have four axes");
  const auto pair = [&](const char* name, Index fallback) {
    return attributes.has(name) ? attributes.integers(name, 2) : std::vector{fallback, fallback};
  };
  const auto stride = pair("stride", 1), dilation = pair("dilation", 1), before = pair("before", 0);
  y = {in.shape[1], out.shape[1], weights.shape[1], stride[0], dilation[0], before[0]};
  x = {in.shape[2], out.shape[2], weights.shape[2], stride[1], dilation[1], before[1]};
  check_axis(y), check_axis(x);
  batch = in.shape[0], input_channels = in.channels(), output_channels = out.channels(), dtype = in.dtype;
  require(out.shape[0] == batch && groups >= 1 && input_channels % groups == 0 && output_channels % groups == 0 &&
              weights.shape[0] == output_channels && weights.channels() == group_inputs(),
          "a convolution's batch, channels, groups and weights do not agree");
  weights_dtype = weights.dtype;
  require(is_float() ? weights_dtype == DType::f32 : size_of(weights_dtype) == 1, "the weights have the wrong dtype");
  require(out.dtype == dtype || (!is_float() && out.dtype == DType::i32), "a convolution's output has the wrong dtype");
  if (signature.inputs.size() == 2)
    require(is_float() && signature.inputs[1].dtype == dtype && suits_as_residual(signature.inputs[1], out, groups),
            "a residual must be like the output");
}

std::optional<ConvolutionShape> ConvolutionShape::resized(const Signature& signature,
                                                          const Attributes& attributes) const {
  const TensorType &in = signature.inputs.at(0), &out = signature.outputs.at(0);
  require(in.rank() == 4 && out.rank() == 4 && in.shape[0] == out.shape[0] && out.elements() > 0 &&
              in.channels() == input_channels && out.channels() == output_channels &&
              (signature.inputs.size() == 1 || suits_as_residual(signature.inputs[1], out, groups)),
          "only a convolution's batch, height and width can change");
  ConvolutionShape shape = *this;
  const std::vector<Index> before = attributes.integers("before", 2);
  shape.batch = in.shape[0];
  shape.y.input = in.shape[1], shape.y.output = out.shape[1], shape.y.before = before[0];
  shape.x.input = in.shape[2], shape.x.output = out.shape[2], shape.x.before = before[1];
  check_axis(shape.y), check_axis(shape.x);
  const auto phases = [](const ConvolutionShape& s) {
    return std::array{s.y.before, s.x.before, s.y.phases(), s.x.phases()};
  };
  return transposed && phases(shape) != phases(*this) ? std::nullopt : std::optional(shape);
}

std::unique_ptr<Operator> Convolution::resized(const Signature& signature, const Attributes& attributes) const {
  require(signature.inputs.size() == this->signature().inputs.size() &&
              signature.inputs.back().channels() == this->signature().inputs.back().channels(),
          "a convolution's residual cannot change its channels");
  const std::optional<ConvolutionShape> shape = shape_.resized(signature, attributes);
  return shape ? with_shape(signature, *shape) : nullptr;
}

TensorType Convolution::unpacked_type(std::string_view array) const {
  require(array == "weights" && recall() != Recall::none, "this layer cannot give that back");
  return {shape_.weights_dtype, {shape_.output_channels, shape_.y.kernel * shape_.x.kernel * shape_.group_inputs()}};
}

int64_t ConvolutionShape::multiply_adds() const {
  const double pixels = transposed ? double(y.input) * x.input : double(y.output) * x.output;
  return std::min(multiply_adds_of(pixels, *this), 0x1p62);
}

double ConvolutionShape::multiply_adds_with_border() const {
  if (!transposed) return multiply_adds();
  const double pixels_in_phase = double(y.output) * x.output / std::max<Index>(1, y.phases() * x.phases());
  return std::max<double>(multiply_adds(), multiply_adds_of(pixels_in_phase, *this));
}

Range ConvolutionShape::input_rows(Range rows) const {
  if (batch == 1) return y.reach(rows, transposed);
  const auto reach_of = [&](Index row) {
    const Index image = row / y.output, in_image = row - image * y.output;
    const Range reach = y.reach({in_image, in_image + 1}, transposed);
    return Range{image * y.input + reach.begin, image * y.input + reach.end};
  };
  return {reach_of(rows.begin).begin, reach_of(rows.end - 1).end};
}

Filter filter_of(const ConvolutionShape& shape, const Attributes& attributes) {
  const ArrayRef& weights = attributes.array("weights");
  require(weights.type.rank() == 4 || shape.is_float(), "only float weights can come as a matrix");
  const auto by_channel = [&](const char* name, DType type) {
    return attributes.has(name) ? attributes.elements(name, type, shape.output_channels) : nullptr;
  };
  Filter filter{weights.data, shape.weights_dtype,  shape.y.kernel * shape.x.kernel * shape.group_inputs(),        1,
                {},           shape.group_inputs(), by_channel("bias", shape.is_float() ? DType::f32 : DType::i32)};
  if (!shape.is_float()) {
    filter.multipliers = static_cast<const float*>(by_channel("multipliers", DType::f32));
    filter.weight_zeros =
        static_cast<const int32_t*>(attributes.elements("weight_zeros", DType::i32, shape.output_channels));
    filter.input_zero = attributes.integer("input_zero");
  }
  return filter;
}

Convolution::Convolution(Signature signature, const ConvolutionShape& shape, SharedEntry packed)
    : Operator(std::move(signature)), shape_(shape), packed_(std::move(packed)) {
  traits_.rows = output().rows();
  traits_.channels = shape.output_channels;
  traits_.strided = traits_.banded = true;
  traits_.multiply_adds = shape.multiply_adds();
}

}  // namespace pineon
