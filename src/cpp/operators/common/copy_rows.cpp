#include "operators/common/copy_rows.hpp"

#include <cstring>

namespace pineon {
namespace {

constexpr Index kStageBytes = 16384;
constexpr Index kLongRow = 1024;  // from here on, the C library's set-up pays for itself

// Rows of kBytes to twice that, as two moves that may overlap.
template <Index kBytes>
void copy_short_rows(SourceRows x, TargetRows y, Index rows, Index bytes) {
  const Index last = bytes - kBytes;
  if (last == 0) {
    for (Index r = 0; r < rows; ++r) std::memcpy(y[r], x[r], kBytes);
    return;
  }
  for (Index r = 0; r < rows; ++r) {
    std::memcpy(y[r], x[r], kBytes);
    std::memcpy(y[r] + last, x[r] + last, kBytes);
  }
}

void copy_medium_rows(SourceRows x, TargetRows y, Index rows, Index bytes) {
  const Index last = bytes - 32;
  for (Index r = 0; r < rows; ++r) {
    for (Index at = 0; at < last; at += 32) std::memcpy(y[r] + at, x[r] + at, 32);
    std::memcpy(y[r] + last, x[r] + last, 32);
  }
}

}  // namespace

void copy_rows(SourceRows x, TargetRows y, Index rows, Index bytes) {
  if (rows <= 0 || (x.first == y.first && x.stride == y.stride)) return;  // as where a cache grows in place
  if (x.stride == bytes && y.stride == bytes) bytes *= rows, rows = 1;
  if (bytes >= kLongRow) {
    for (Index r = 0; r < rows; ++r) std::memcpy(y[r], x[r], bytes);
    return;
  }
  if (bytes > 32) return copy_medium_rows(x, y, rows, bytes);
  if (bytes >= 16) return copy_short_rows<16>(x, y, rows, bytes);
  if (bytes >= 8) return copy_short_rows<8>(x, y, rows, bytes);
  if (bytes >= 4) return copy_short_rows<4>(x, y, rows, bytes);
  if (bytes >= 2) return copy_short_rows<2>(x, y, rows, bytes);
  if (bytes == 1) return copy_short_rows<1>(x, y, rows, bytes);
}

void repeat_bytes(std::byte* first, Index period, Index total) {
  for (; period < total; period *= 2) std::memcpy(first + period, first, std::min(period, total - period));
}

Index transpose_stage_bytes(Index output_bytes) {
  constexpr Index kMostCache = 2 << 20;  // a larger one is shared with other programs
  return 4 * output_bytes > std::min(cpu().shared_cache_bytes, kMostCache) ? kStageBytes : 0;
}

void transpose(const TransposeKernel& kernel, SourceRows x, TargetRows y, Index rows, Index columns, std::byte* stage) {
  if (!stage) return kernel.run(x, y, rows, columns);
  const Index element = size_of(kernel.id.dtype), most_rows = std::min(rows, kStageBytes / kCacheLine);
  const Index most_columns = kStageBytes / kCacheLine / most_rows * (kCacheLine / element);
  for (Index r = 0; r < rows; r += most_rows) {
    for (Index c = 0; c < columns; c += most_columns) {
      const Index height = std::min(most_rows, rows - r), width = std::min(most_columns, columns - c);
      const Index bytes = height * element;
      kernel.run({x[r] + c * element, x.stride}, {stage, bytes}, height, width);
      copy_rows({stage, bytes}, {y[c] + r * element, y.stride}, width, bytes);
    }
  }
}

FillValue::FillValue(const Attributes& attributes, DType dtype) : pattern(attributes.integer("value", 0)) {
  for (Index bits = 8 * size_of(dtype); bits < 64; bits *= 2) {
    pattern &= (uint64_t{1} << bits) - 1;
    pattern |= pattern << bits;
  }
}

void fill_rows(FillValue value, TargetRows y, Index rows, Index bytes) {
  if (rows <= 0) return;
  if (y.stride == bytes) bytes *= rows, rows = 1;
  const uint64_t block[4] = {value.pattern, value.pattern, value.pattern, value.pattern};
  if (bytes <= 32) return copy_rows({reinterpret_cast<const std::byte*>(block), 0}, y, rows, bytes);
  const Index last = bytes - 32;
  for (Index r = 0; r < rows; ++r) {
    for (Index at = 0; at < last; at += 32) std::memcpy(y[r] + at, block, 32);
    std::memcpy(y[r] + last, block, 32);
  }
}

void require_move(const Signature& signature, size_t inputs) {
  require(inputs > 0 && signature.inputs.size() == inputs && signature.outputs.size() == 1, "wrong number of tensors");
  require(signature.inputs[0].dtype == signature.outputs[0].dtype, "a move cannot change the dtype");
}

}  // namespace pineon
