// A tensor of rounded rows is int32, with ten words for each block of a row.
#pragma once

#include "pineon/kernels/blocks.hpp"
#include "pineon/operator.hpp"

namespace pineon {

inline TensorType rounded_rows(Index rows, Index blocks) { return {DType::i32, {rows, blocks * kRoundedBytes / 4}}; }

// Rounds some rows, which begin with a group, into their places from block `first` on. `given.to` is that of the rows.
inline void round_rows(const RoundingKernel& kernel, Rounding given, Index first = 0) {
  for (Index left = given.rows; left > 0; left -= kGroupRows) {
    Rounding group = given;
    group.rows = std::min(left, kGroupRows);
    group.to += first * kRoundedBytes * (left < kGroupRows ? 1 : kGroupRows);
    kernel.round(group);
    if (left > kGroupRows) given.x += kGroupRows * given.stride, given.to += kGroupRows * given.row_bytes;
  }
}

}  // namespace pineon
