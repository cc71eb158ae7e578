#include "operators/elementwise/mapping.hpp"

#include <cstring>
#include <numeric>

#include "operators/common/copy_rows.hpp"

namespace pineon {
namespace {

constexpr Index kPieceElements = 512;  // converted at a time, so that the copies stay in the first-level cache
constexpr Index kShortLineBytes = 128, kJoinedLineBytes = 512, kUnrolledBytes = 64, kVectorBytes = 16;

// Scratch is a row of buffers: each input's joined lines, each input's converted piece, and two more. The odd cache
// line keeps them out of each other's sets.
constexpr Index kBufferBytes = kShortLineBytes * kUnrolledBytes + 5 * kCacheLine;
constexpr int kJoined = 0, kConverted = kMostMapInputs, kResult = 2 * kMostMapInputs, kHalfway = kResult + 1;
static_assert(kPieceElements * 8 <= kBufferBytes);

std::byte* buffer(std::byte* scratch, int number) { return scratch + number * kBufferBytes; }

const CastKernel* find_cast(DType from, DType to) {
  return find_kernel<CastKernel>(from, [&](const CastKernel& row) { return row.to == to; });
}

// What `from` passes through when no kernel takes it straight to `to`. Nothing is rounded twice.
DType halfway(DType from, DType to) {
  if ((from == DType::f16 || to == DType::f16) && find_cast(from, DType::f32) && find_cast(DType::f32, to))
    return DType::f32;
  return is_float(from) ? DType::f64 : DType::i64;
}

// The narrowest dtype that has kernels and holds all the inputs, and the output if it is a float.
DType working_dtype(std::span<const TensorType> inputs, DType output) {
  const auto has = [&](DType dtype) { return std::ranges::count(inputs, dtype, &TensorType::dtype); };
  for (DType dtype : {DType::f64, DType::f32, DType::f16})
    if (has(dtype) || output == dtype) return is_float(output) || output == DType::boolean ? dtype : DType::f64;
  if (has(DType::u64)) return DType::u64;
  return has(DType::boolean) == std::ssize(inputs) ? DType::boolean : DType::i64;
}

const MapKernel& choose_map(std::string_view function, DType dtype) {
  const auto named = [&](const MapKernel& row) { return function == row.id.variant; };
  while (dtype != DType::f64 && !find_kernel<MapKernel>(dtype, named))
    dtype = dtype == DType::f16 ? DType::f32 : dtype == DType::boolean ? DType::i64 : DType::f64;
  return choose_kernel<MapKernel>(dtype, named);
}

// Fills each line with its one element. It writes up to a vector past the last.
template <class T>
void spread(MapBlock::Source from, Index lines, Index length, std::byte* to) {
  typedef T Vector __attribute__((vector_size(kVectorBytes)));
  const Index line_bytes = length * sizeof(T);
  for (; lines > 0; --lines, from.data += from.stride, to += line_bytes) {
    T element;
    std::memcpy(&element, from.data, sizeof element);
    const Vector copies = Vector{} + element;
    for (Index at = 0; at < line_bytes; at += kVectorBytes) std::memcpy(to + at, &copies, kVectorBytes);
  }
}

void spread(MapBlock::Source from, Index lines, Index length, Index size, std::byte* to) {
  const auto sized = size == 4   ? spread<uint32_t>
                     : size == 2 ? spread<uint16_t>
                     : size == 1 ? spread<uint8_t>
                                 : spread<uint64_t>;
  sized(from, lines, length, to);
}

void repeat(const std::byte* line, Index line_bytes, Index lines, std::byte* to) {
  std::memcpy(to, line, line_bytes);
  repeat_bytes(to, line_bytes, lines * line_bytes);
}

enum class Pattern { scalar, dense, same_line, one_per_line, strided };

Pattern pattern_of(const MapBlock::Source& source, Index length, Index size) {
  if (source.stride == 0) return source.repeated || length == 1 ? Pattern::scalar : Pattern::same_line;
  if (source.repeated && length > 1) return Pattern::one_per_line;
  return source.stride == length * size ? Pattern::dense : Pattern::strided;
}

}  // namespace

Mapping::Mapping(std::string_view function, std::span<const TensorType> inputs, DType output)
    : output_size_(size_of(output)) {
  require(!inputs.empty() && inputs.size() <= kMostMapInputs, "map: wrong number of inputs");
  DType working = inputs[0].dtype;
  if (function.empty()) {
    if (!find_cast(working, output)) working = halfway(working, output);
    main_ = cast(working, output);
  } else {
    const MapKernel& kernel = choose_map(function, working_dtype(inputs, output));
    working = kernel.id.dtype;
    main_ = {kernel.run, kernel.inputs, size_of(working), size_of(working)};
    kernels_.push_back(&kernel.id);
    cycles_ = kernel.cycles;
    output_ = conversion(working, output);
  }
  require(std::ssize(inputs) == main_.inputs, "map: wrong number of inputs");
  for (int n = 0; n < main_.inputs; ++n) {
    inputs_[n] = conversion(inputs[n].dtype, working);
    input_sizes_[n] = size_of(inputs[n].dtype);
  }
}

Index Mapping::scratch_bytes() { return (kHalfway + 1) * kBufferBytes; }

Mapping::Stage Mapping::cast(DType from, DType to) {
  const CastKernel* kernel = find_cast(from, to);
  require(kernel, "map: no cast between these dtypes");
  if (!std::ranges::count(kernels_, &kernel->id)) kernels_.push_back(&kernel->id);
  cycles_ += kernel->cycles;
  return {kernel->run, 1, size_of(from), size_of(to)};
}

Mapping::Conversion Mapping::conversion(DType from, DType to) {
  if (from == to) return {};
  converts_ = true;
  if (find_cast(from, to)) return {cast(from, to)};
  return {cast(from, halfway(from, to)), cast(halfway(from, to), to)};
}

void Mapping::run(const MapBlock& block, std::byte* scratch) const {
  if (!converts_) return main_.run(block, scratch);
  const Index lines_at_once = std::max<Index>(1, kPieceElements / block.length);
  MapBlock piece = block;
  for (Index line = 0; line < block.lines; line += lines_at_once)
    for (Index at = 0; at < block.length; at += kPieceElements) {
      piece.lines = std::min(lines_at_once, block.lines - line);
      piece.length = std::min(kPieceElements, block.length - at);
      piece.output = block.output + line * block.output_stride + at * output_size_;
      for (int n = 0; n < main_.inputs; ++n) {
        const MapBlock::Source& source = block.inputs[n];
        piece.inputs[n].data = source.data + line * source.stride + (source.repeated ? 0 : at * input_sizes_[n]);
      }
      run_converting(piece, scratch);
    }
}

void Mapping::run_converting(const MapBlock& piece, std::byte* scratch) const {
  MapBlock working = piece;
  for (int n = 0; n < main_.inputs; ++n) {
    if (inputs_[n].empty()) continue;
    const MapBlock::Source& source = piece.inputs[n];
    const Index lines = source.stride ? piece.lines : 1, length = source.repeated ? 1 : piece.length;
    const Index stride = length * main_.input_size;
    std::byte* converted = buffer(scratch, kConverted + n);
    convert(inputs_[n], {lines, length, {source}, converted, stride, piece.parameters}, scratch);
    working.inputs[n] = {converted, source.stride ? stride : 0, source.repeated};
  }
  if (output_.empty()) return main_.run(working, scratch);
  working.output = buffer(scratch, kResult);
  working.output_stride = piece.length * main_.output_size;
  main_.run(working, scratch);
  MapBlock result = piece;
  result.inputs[0] = {working.output, working.output_stride, false};
  convert(output_, result, scratch);
}

void Mapping::convert(const Conversion& conversion, MapBlock block, std::byte* scratch) {
  if (conversion.size() == 2) {
    MapBlock first = block;
    first.output = buffer(scratch, kHalfway);
    first.output_stride = block.length * conversion[0].output_size;
    conversion[0].run(first, scratch);
    block.inputs[0] = {first.output, first.output_stride, false};
  }
  conversion.back().run(block, scratch);
}

void Mapping::Stage::run(const MapBlock& block, std::byte* scratch) const {
  const bool dense = block.lines > 1 && block.output_stride == block.length * output_size;
  if (!dense || !run_joined(block, scratch)) function(block);
}

// Runs several lines of a dense output as one. Where lines are short, operands that are broadcast are first written
// out at that length.
bool Mapping::Stage::run_joined(const MapBlock& block, std::byte* scratch) const {
  Pattern patterns[kMostMapInputs];
  for (int n = 0; n < inputs; ++n) patterns[n] = pattern_of(block.inputs[n], block.length, input_size);
  const auto any = [&](Pattern pattern) { return std::find(patterns, patterns + inputs, pattern) < patterns + inputs; };
  const bool spreads = any(Pattern::one_per_line);
  if (any(Pattern::strided)) return false;

  const Index line_bytes = block.length * input_size;
  Index together = block.lines;
  if (spreads || any(Pattern::same_line)) {
    if (line_bytes >= kShortLineBytes) return false;
    together = round_up(ceil_div(spreads ? 4 * kJoinedLineBytes : kJoinedLineBytes, line_bytes),
                        kUnrolledBytes / std::gcd(line_bytes, kUnrolledBytes));
    if (!spreads && block.lines < 2 * together) return false;
    together = std::min(together, block.lines);
  }

  MapBlock joined = block;
  joined.output_stride *= together;
  for (int n = 0; n < inputs; ++n) {
    MapBlock::Source& source = joined.inputs[n];
    if (patterns[n] == Pattern::same_line) repeat(source.data, line_bytes, together, buffer(scratch, kJoined + n));
    if (patterns[n] == Pattern::same_line || patterns[n] == Pattern::one_per_line)
      source.data = buffer(scratch, kJoined + n);
    source.stride *= together;
    source.repeated = patterns[n] == Pattern::scalar;
  }
  for (Index line = 0; line < block.lines;) {
    const Index lines = std::min(together, block.lines - line);
    joined.lines = spreads ? 1 : (block.lines - line) / lines;
    joined.length = lines * block.length;
    joined.output = block.output + line * block.output_stride;
    for (int n = 0; n < inputs; ++n) {
      MapBlock::Source source = block.inputs[n];
      source.data += line * source.stride;
      if (patterns[n] == Pattern::dense) joined.inputs[n].data = source.data;
      if (patterns[n] == Pattern::one_per_line)
        spread(source, lines, block.length, input_size, buffer(scratch, kJoined + n));
    }
    function(joined);
    line += joined.lines * lines;
  }
  return true;
}

}  // namespace pineon
