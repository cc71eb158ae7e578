#include "operators/resize/resize_tables.hpp"

#include <cstring>

namespace pineon {
namespace {

template <Index kBytes>
void copy_small(const std::byte* in, Index in_stride, const int32_t* columns, Index pixels, std::byte* out,
                Index out_stride) {
  for (Index n = 0; n < pixels; ++n, out += out_stride)
    std::memcpy(out, in + (columns ? columns[n] : n) * in_stride, kBytes);
}

// For pixels of at least `kChunk` bytes; the last chunk overlaps the one before it.
template <Index kChunk>
void copy_chunks(const std::byte* in, Index in_stride, const int32_t* columns, Index pixels, Index bytes,
                 std::byte* out, Index out_stride) {
  const Index last = bytes - kChunk;
  for (Index n = 0; n < pixels; ++n, out += out_stride) {
    const std::byte* pixel = in + (columns ? columns[n] : n) * in_stride;
    for (Index at = 0; at < last; at += kChunk) std::memcpy(out + at, pixel + at, kChunk);
    std::memcpy(out + last, pixel + last, kChunk);
  }
}

Index image_height(const Signature& signature) {
  require(signature.inputs.size() == 1 && signature.outputs.size() == 1, "resize takes one input and one output");
  require(signature.inputs[0].rank() == 4 && signature.outputs[0].rank() == 4, "resize takes four axes");
  return signature.inputs[0].shape[1];
}

}  // namespace

int GatherTable::registers_for(std::span<const int32_t> offsets, Index element_bytes, Index row_bytes) {
  if (!find_kernel<GatherKernel>(DType::u8, [](const GatherKernel&) { return true; })) return 0;  // no wide look-ups
  const size_t lanes = Gather::kBytes / element_bytes;
  Index widest = 0;
  for (size_t first = 0; first < offsets.size(); first += lanes) {
    const auto [low, high] = std::ranges::minmax(offsets.subspan(first, lanes));
    widest = std::max<Index>(widest, high - low + element_bytes);
  }
  for (int registers : {1, 2, 4})
    if (widest <= registers * Gather::kBytes) return registers * Gather::kBytes <= row_bytes ? registers : 0;
  return 0;
}

GatherTable::GatherTable(std::vector<int32_t> offsets, Index element_bytes, Index row_bytes, int registers)
    : registers_(registers) {
  require(row_bytes <= INT32_MAX, "a row is too long to resize");
  if (registers == 0) {
    offsets_ = std::move(offsets);
    return;
  }
  const size_t lanes = Gather::kBytes / element_bytes;
  for (size_t first = 0; first < offsets.size(); first += lanes) {
    const auto entry = std::span(offsets).subspan(first, lanes);
    const Index start = std::min<Index>(std::ranges::min(entry), row_bytes - registers * Gather::kBytes);
    offsets_.push_back(static_cast<int32_t>(start));
    for (int32_t offset : entry)
      for (Index byte = 0; byte < element_bytes; ++byte) lanes_.push_back(static_cast<uint8_t>(offset - start + byte));
  }
}

void copy_pixels(const std::byte* in, Index in_stride, const int32_t* columns, Index pixels, Index bytes,
                 std::byte* out, Index out_stride) {
  switch (bytes) {
    case 1:
      return copy_small<1>(in, in_stride, columns, pixels, out, out_stride);
    case 2:
      return copy_small<2>(in, in_stride, columns, pixels, out, out_stride);
    case 3:
      return copy_small<3>(in, in_stride, columns, pixels, out, out_stride);
    case 4:
      return copy_small<4>(in, in_stride, columns, pixels, out, out_stride);
    case 12:
      return copy_small<12>(in, in_stride, columns, pixels, out, out_stride);
    default:
      const auto copy = bytes >= 64   ? copy_chunks<64>
                        : bytes >= 16 ? copy_chunks<16>
                        : bytes >= 8  ? copy_chunks<8>
                                      : copy_chunks<4>;
      copy(in, in_stride, columns, pixels, bytes, out, out_stride);
  }
}

Resizing::Resizing(Signature signature, const Attributes& attributes)
    : Operator(std::move(signature)),
      height_(image_height(this->signature())),
      rows_(attributes.has("rows") ? Taps(attributes, "rows", height_) : repeated_taps(height_, output().shape[1])),
      columns_(attributes.has("columns") ? Taps(attributes, "columns", input().width())
                                         : repeated_taps(input().width(), output().width())),
      reach_(rows_.outputs) {
  const std::vector<Index> shape = {input().shape[0], rows_.outputs, columns_.outputs, input().channels()};
  require(output().shape == shape && output().dtype == input().dtype, "resize's output does not match its tables");
  require(input().channels() > 0, "resize needs a channel");
  const auto taps_of = [&](Index row) { return std::span(rows_.indices).subspan(row * rows_.count, rows_.count); };
  for (Index row = 0, end = 0; row < rows_.outputs; ++row)
    reach_[row].end = end = std::max<Index>(end, std::ranges::max(taps_of(row)) + 1);
  for (Index row = rows_.outputs - 1, begin = height_; row >= 0; --row)
    reach_[row].begin = begin = std::min<Index>(begin, std::ranges::min(taps_of(row)));
  traits_.rows = output().rows();
  traits_.channels = output().channels();
  traits_.banded = true;
}

Range Resizing::input_columns(size_t, Range columns) const {
  const auto [low, high] = std::ranges::minmax(
      std::span(columns_.indices).subspan(columns.begin * columns_.count, columns.size() * columns_.count));
  return {low, high + 1};
}

Range Resizing::input_rows(size_t, Range rows) const {
  if (rows.empty()) return {};
  const Index first = rows.begin, last = rows.end - 1, count = rows_.outputs;
  return {first / count * height_ + reach_[first % count].begin, last / count * height_ + reach_[last % count].end};
}

}  // namespace pineon
