// An index that is known only at run time.
#pragma once
#include "pineon/operator.hpp"

namespace pineon {

// The nth of some int32 or int64 indices; negative ones count from the end. A bad one is reported, and gives -1.
inline Index read_index(const std::byte* indices, DType dtype, Index n, Index size, Fault& fault) {
  const int64_t index =
      dtype == DType::i32 ? reinterpret_cast<const int32_t*>(indices)[n] : reinterpret_cast<const int64_t*>(indices)[n];
  if (index >= -size && index < size) return static_cast<Index>(index < 0 ? index + size : index);
  fault.report("an index is out of range", index, size);
  return -1;
}

}  // namespace pineon
