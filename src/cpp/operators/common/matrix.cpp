#include "operators/common/matrix.hpp"

#include <cstring>

namespace pineon {
namespace {

template <class T>
void transpose(const T* from, Index rows, Index columns, T* to) {
  for (Index column = 0; column < columns; ++column)
    for (Index row = 0; row < rows; ++row) *to++ = from[row * columns + column];
}

}  // namespace

Matrix::Matrix(const Attributes& attributes, Index most_outputs)
    : weights_(attributes.array("weights")),
      packings_(attributes.packings()),
      outputs_(weights_.type.shape.at(0)),
      depth_(weights_.type.channels()),
      element_(size_of(weights_.type.dtype)),
      copy_(std::min(most_outputs, outputs_) * depth_ * element_),
      turned_(weights_.by_columns ? copy_.size() : 0) {}

Matrix::Part Matrix::part(Range outputs) {
  const auto* from = static_cast<const std::byte*>(weights_.data);
  const Index run = outputs.size() * element_;
  if (weights_.by_columns) {
    for (Index k = 0; k < depth_; ++k)
      std::memcpy(copy_.data() + k * run, from + (k * outputs_ + outputs.begin) * element_, run);
  } else {
    std::memcpy(copy_.data(), from + outputs.begin * depth_ * element_, run * depth_);
  }
  consume(outputs.end);
  return weights_.by_columns ? Part{copy_.data(), 1, outputs.size()} : Part{copy_.data(), depth_, 1};
}

const std::byte* Matrix::rows(Range outputs) {
  part(outputs);
  if (!weights_.by_columns) return copy_.data();
  if (element_ == 1) {
    transpose(copy_.data<uint8_t>(), depth_, outputs.size(), turned_.data<uint8_t>());
  } else if (element_ == 2) {
    transpose(copy_.data<uint16_t>(), depth_, outputs.size(), turned_.data<uint16_t>());
  } else {
    transpose(copy_.data<uint32_t>(), depth_, outputs.size(), turned_.data<uint32_t>());
  }
  return turned_.data();
}

void Matrix::consume(Index outputs) {
  constexpr Index kSteps = 32;
  if (!packings_ || !packings_->may_consume || outputs < consumed_ + outputs_ / kSteps) return;
  packings_->has_consumed = true;
  consumed_ = outputs;
  const auto* from = static_cast<const std::byte*>(weights_.data);
  if (!weights_.by_columns) return give_back({from, size_t(outputs * depth_ * element_)});
  for (Index k = 0; k < depth_; ++k) give_back({from + k * outputs_ * element_, size_t(outputs * element_)});
}

}  // namespace pineon
