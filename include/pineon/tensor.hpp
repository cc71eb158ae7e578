// The value types that operators and kernels share.
#pragma once
#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <vector>

namespace pineon {

using Index = std::ptrdiff_t;

constexpr Index ceil_div(Index a, Index b) { return (a + b - 1) / b; }
constexpr Index round_up(Index a, Index b) { return ceil_div(a, b) * b; }

enum class DType : uint8_t { f32, f16, f64, i8, u8, i16, u16, i32, u32, i64, u64, boolean };

constexpr Index size_of(DType dtype) {
  constexpr Index sizes[] = {4, 2, 8, 1, 1, 2, 2, 4, 4, 8, 8, 1};
  return sizes[static_cast<int>(dtype)];
}

// NumPy's name.
constexpr const char* name_of(DType dtype) {
  constexpr const char* names[] = {"float32", "float16", "float64", "int8",  "uint8",  "int16",
                                   "uint16",  "int32",   "uint32",  "int64", "uint64", "bool"};
  return names[static_cast<int>(dtype)];
}

constexpr bool is_float(DType dtype) { return dtype == DType::f16 || dtype == DType::f32 || dtype == DType::f64; }

// [begin, end)
struct Range {
  Index begin = 0, end = 0;
  constexpr Index size() const { return end - begin; }
  constexpr bool empty() const { return end <= begin; }
  constexpr bool contains(Range other) const { return other.empty() || (begin <= other.begin && other.end <= end); }
};

// Any tensor is rows of pixels of channels: (..., width, channels), with all leading axes folded into the rows.
struct TensorType {
  DType dtype = DType::f32;
  std::vector<Index> shape;

  Index rank() const { return static_cast<Index>(shape.size()); }
  Index channels() const { return rank() < 1 ? 1 : shape.back(); }
  Index width() const { return rank() < 2 ? 1 : shape[shape.size() - 2]; }
  Index rows() const {
    Index rows = 1;
    for (Index axis = 0; axis + 2 < rank(); ++axis) rows *= shape[axis];
    return rows;
  }
  Index elements() const { return rows() * width() * channels(); }
  Index pixel_bytes() const { return channels() * size_of(dtype); }
  Index bytes() const { return elements() * size_of(dtype); }
  bool operator==(const TensorType&) const = default;
};

// Where a tensor's rows are. Strides are in bytes, and `row_stride` is the width times `pixel_stride`,
// except in a tile of some of the columns.
struct View {
  std::byte* base = nullptr;
  Index row_stride = 0, pixel_stride = 0;
  Index ring_rows = 0;  // when not 0 only that many rows are held, and row r lives in slot r % ring_rows

  template <class T = std::byte>
  T* row(Index r) const {
    return reinterpret_cast<T*>(base + (ring_rows ? r % ring_rows : r) * row_stride);
  }
  template <class T = std::byte>
  T* pixel(Index r, Index x) const {
    return reinterpret_cast<T*>(row(r) + x * pixel_stride);
  }
  // The whole tensor, for an operator that is not banded.
  template <class T = std::byte>
  T* data() const {
    return reinterpret_cast<T*>(base);
  }
  // How many of `rows` lie one after another in memory, from the first on.
  Index adjacent_rows(Range rows) const {
    return ring_rows ? std::min(rows.size(), ring_rows - rows.begin % ring_rows) : rows.size();
  }
};

}  // namespace pineon
