// The interface's values, which here are all tensors of numbers, and their types.
#pragma once
#include <memory>

#include "bindings/onnxruntime/memory.hpp"
#include "pineon/tensor.hpp"

namespace pineon::ort {

// Copies share their elements.
struct Tensor {
  TensorType type;
  void* data;
  std::shared_ptr<void> owner;  // null where the memory is the caller's
};

// It stands for both of the interface's kinds: a value's type, and the part of that which describes a tensor.
struct TypeInfo {
  DType dtype;
  std::vector<Index> shape;             // -1 where a size is free
  std::vector<std::string> size_names;  // there may be fewer than sizes
};

// Such as "float32 [2, 3]".
std::string described(const TensorType& type);

}  // namespace pineon::ort
