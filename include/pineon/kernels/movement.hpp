// Kernels that reorder elements. Their rows are listed under the unsigned dtype of each size; strides are in bytes.
#pragma once
#include "pineon/kernel.hpp"

namespace pineon {

constexpr DType unsigned_of(Index bytes) {
  return bytes == 1 ? DType::u8 : bytes == 2 ? DType::u16 : bytes == 4 ? DType::u32 : DType::u64;
}

struct SourceRows {
  const std::byte* first;
  Index stride;
  const std::byte* operator[](Index row) const { return first + row * stride; }
};

struct TargetRows {
  std::byte* first;
  Index stride;
  std::byte* operator[](Index row) const { return first + row * stride; }
};

// y[c][r] = x[r][c]
struct TransposeKernel {
  static constexpr char kFamily[] = "transpose";
  Kernel id;
  void (*run)(SourceRows x, TargetRows y, Index rows, Index columns);
};

// "interleave": y[r][2i] = a[r][i] and y[r][2i + 1] = b[r][i], for i below `count`.
// "every_other": y[r][i] = a[r][2i]; it reads nothing past a[r][2 * count - 2], and ignores `b`.
struct ShuffleKernel {
  static constexpr char kFamily[] = "shuffle";
  Kernel id;
  void (*run)(SourceRows a, SourceRows b, TargetRows y, Index rows, Index count);
};

}  // namespace pineon
