// A convolution's checked description, which every algorithm for it starts from.
#pragma once
#include <optional>

#include "pineon/kernels/filter.hpp"
#include "pineon/operator.hpp"

namespace pineon {

struct ConvolutionAxis {
  Index input, output, kernel, stride, dilation, before;

  // Of a transposed convolution's stride, those that have an output.
  Index phases() const { return std::min(stride, output); }

  // The inputs that some outputs of a convolution, or of a transposed one, may read. Never empty unless the input is.
  Range reach(Range outputs, bool transposed) const;
};

struct ConvolutionShape {
  ConvolutionShape(const Signature& signature, const Attributes& attributes, bool transposed);

  // The same layer at other sizes, or nothing if a transposed one would have other phases.
  std::optional<ConvolutionShape> resized(const Signature& signature, const Attributes& attributes) const;

  Index batch;
  ConvolutionAxis y, x;
  Index input_channels, output_channels, groups;
  DType dtype, weights_dtype;
  bool transposed;

  Index group_inputs() const { return input_channels / groups; }
  Index group_outputs() const { return output_channels / groups; }
  bool is_depthwise() const { return groups > 1 && group_inputs() == 1 && group_outputs() == 1; }
  bool is_float() const { return dtype == DType::f32 || dtype == DType::f16; }
  int64_t multiply_adds() const;
  // Also those of taps that fall outside the input: nearly all, in a widely dilated transposed convolution.
  double multiply_adds_with_border() const;
  // With the batch folded into both.
  Range input_rows(Range output_rows) const;
};

// The whole filter, with no taps listed yet. It borrows from the attributes, which must have the weights themselves.
Filter filter_of(const ConvolutionShape& shape, const Attributes& attributes);

// What the algorithms have in common: they are banded and strided, and a second input is a residual.
class Convolution : public Operator, public Packer {
 public:
  Range input_rows(size_t n, Range rows) const override { return n == 0 ? shape_.input_rows(rows) : rows; }

  Range input_columns(size_t n, Range columns) const override {
    return n == 0 ? shape_.x.reach(columns, shape_.transposed) : columns;
  }

  std::unique_ptr<Operator> resized(const Signature& signature, const Attributes& attributes) const final;

  const SharedEntry& packed() const override { return packed_; }
  TensorType unpacked_type(std::string_view array) const final;

 protected:
  virtual std::unique_ptr<Operator> with_shape(const Signature& signature, const ConvolutionShape& shape) const = 0;

  Convolution(Signature signature, const ConvolutionShape& shape, SharedEntry packed = {});

  const ConvolutionShape shape_;
  SharedEntry packed_;
};

// Each returns null for a layer that it does not suit.
std::unique_ptr<Operator> try_depthwise(const Signature&, const ConvolutionShape&, const Attributes&);
std::unique_ptr<Operator> try_depthwise_transposed(const Signature&, const ConvolutionShape&, const Attributes&);
std::unique_ptr<Operator> try_winograd(const Signature&, const ConvolutionShape&, const Attributes&);

std::unique_ptr<Operator> make_gemm_convolution(const Signature&, const ConvolutionShape&, const Attributes&);

}  // namespace pineon
