// The tables that the resizing operators share.
#pragma once
#include "operators/resize/taps.hpp"
#include "pineon/kernels/resize.hpp"

namespace pineon {

class GatherTable {
 public:
  // The fewest registers that serve these elements of a row, or 0. `offsets` are in bytes, and fill whole entries.
  static int registers_for(std::span<const int32_t> offsets, Index element_bytes, Index row_bytes);

  GatherTable() = default;
  GatherTable(std::vector<int32_t> offsets, Index element_bytes, Index row_bytes, int registers);
  GatherTable(const std::vector<int32_t>& offsets, Index element_bytes, Index row_bytes)
      : GatherTable(offsets, element_bytes, row_bytes, registers_for(offsets, element_bytes, row_bytes)) {}

  Gather view() const { return {registers_, offsets_.data(), lanes_.data()}; }

 private:
  int registers_ = 0;
  std::vector<int32_t> offsets_;
  std::vector<uint8_t> lanes_;
};

// Deals the channels of some output pixels into vectors of `lanes`, and calls `visit(pixel, channel, tap)` for each
// lane of each tap of each vector. The last vector is filled up with its last element.
template <class Visit>
void for_each_lane(Range pixels, Index channels, Index lanes, Index taps, Visit visit) {
  const Index elements = pixels.size() * channels;
  for (Index first = 0; first < elements; first += lanes)
    for (Index tap = 0; tap < taps; ++tap)
      for (Index lane = 0; lane < lanes; ++lane) {
        const Index element = std::min(first + lane, elements - 1);
        visit(pixels.begin + element / channels, element % channels, tap);
      }
}

// Pixel `n` of `out` becomes pixel `columns[n]` of `in`, or with no columns pixel `n`. Strides are in bytes.
void copy_pixels(const std::byte* in, Index in_stride, const int32_t* columns, Index pixels, Index bytes,
                 std::byte* out, Index out_stride);

// An operator from (N, H, W, C) to (N, rows, columns, C). Given no tables, it repeats each pixel.
class Resizing : public Operator {
 public:
  Range input_rows(size_t n, Range rows) const override;
  Range input_columns(size_t n, Range columns) const override;

 protected:
  Resizing(Signature signature, const Attributes& attributes);

  // The input row of one tap of an output row, both with the batch folded in.
  Index source_row(Index row, Index tap) const {
    return row / rows_.outputs * height_ + rows_.index(row % rows_.outputs, tap);
  }

  Index height_;
  Taps rows_, columns_;

 private:
  std::vector<Range> reach_;  // for each output row: the first input row from here on, and the last one up to here
};

}  // namespace pineon
