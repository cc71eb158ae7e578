// Reads a layer's (outputs, depth) weights for packing, a few outputs at a time and in order.
#pragma once
#include "pineon/attributes.hpp"

namespace pineon {

// The weights may lie anywhere in a model's file: by rows or by columns, aligned or not. A table that is also a model's
// last layer can be most of that file, so where the caller allows, pages are given back as soon as they have been read.
// Nothing may throw from the first read until the packing is done.
class Matrix {
 public:
  // The strides count elements.
  struct Part {
    const std::byte* first;
    Index output_stride, depth_stride;
  };

  Matrix(const Attributes& attributes, Index most_outputs);

  // An aligned copy, which lasts until the next call.
  Part part(Range outputs);

  // The same, by rows.
  const std::byte* rows(Range outputs);

 private:
  void consume(Index outputs);

  const ArrayRef& weights_;
  Packings* const packings_;
  const Index outputs_, depth_, element_;
  const Bytes copy_, turned_;
  Index consumed_ = 0;
};

}  // namespace pineon
