// Plain copies and fills of many short rows, which every data-movement operator is built from.
#pragma once
#include "pineon/kernels/movement.hpp"
#include "pineon/operator.hpp"

namespace pineon {

void copy_rows(SourceRows x, TargetRows y, Index rows, Index bytes);

// Fills `total` bytes with copies of the first `period`.
void repeat_bytes(std::byte* first, Index period, Index total);

// A core fetches a cache line before writing part of it, but not when whole lines are written one after another. So an
// output that crowds the caches is transposed into a stage and then copied. Gives 0 where that does not pay.
Index transpose_stage_bytes(Index output_bytes);

// `stage` may be null.
void transpose(const TransposeKernel& kernel, SourceRows x, TargetRows y, Index rows, Index columns, std::byte* stage);

// One element, repeated to fill eight bytes. It comes from the attribute "value", which holds the element's bits.
struct FillValue {
  FillValue() = default;
  FillValue(const Attributes& attributes, DType dtype);
  uint64_t pattern = 0;
};

// `bytes` is a whole number of elements.
void fill_rows(FillValue value, TargetRows y, Index rows, Index bytes);

// What moving `bytes` in `pieces` separate runs costs.
constexpr double move_cycles(Index bytes, Index pieces) { return bytes / 6.0 + 2.0 * pieces; }

// Requires `inputs` inputs and one output, of which the first input and the output share a dtype.
void require_move(const Signature& signature, size_t inputs = 1);

}  // namespace pineon
