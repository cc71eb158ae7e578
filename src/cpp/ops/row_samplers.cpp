#include "row_samplers.hpp"

namespace pineon {
namespace {

constexpr Index kLanes = Gather::kBytes / 2;

// The offsets of the left and right samples of some pixels' channels, in the order of a gather's entries.
template <class Offset>
std::vector<int32_t> tap_offsets(const Taps& columns, Range pixels, Index channels, Offset offset) {
  std::vector<int32_t> offsets;
  for_each_lane(pixels, channels, kLanes, 2, [&](Index pixel, Index channel, Index tap) {
    offsets.push_back(static_cast<int32_t>(offset(columns.index(pixel, tap), channel)));
  });
  return offsets;
}

std::vector<int16_t> lane_tilts(const Taps& columns, Range pixels, Index channels) {
  std::vector<int16_t> tilts;
  for_each_lane(pixels, channels, kLanes, 1, [&](Index pixel, Index, Index) { tilts.push_back(columns.tilt(pixel)); });
  return tilts;
}

}  // namespace

Taps bilinear_taps(const Attributes& attributes, const std::string& axis, Index inputs, bool coarse) {
  Taps taps(attributes, axis, inputs);
  require(taps.count == 2, "bilinear takes two taps");
  for (Index n = 0; n < taps.outputs; ++n) {
    int32_t &first = taps.indices[2 * n], &second = taps.indices[2 * n + 1];
    const float weight = taps.weights[2 * n + 1];
    require(weight >= 0 && weight <= 1 && (second == first || second == first + 1), "the taps are not bilinear");
    if (coarse && weight * 256 <= 0.5f) second = first;
    if (coarse && weight * 256 >= 255.5f) first = second;
  }
  return taps;
}

PackedSampler::PackedSampler(const Taps& columns, Index width, Index pixel_bytes, const std::vector<Index>& channels)
    : lanes_kernel_(choose_kernel<BilinearLanesKernel>(DType::u8)) {
  const Index count = std::ssize(channels), row_bytes = width * pixel_bytes;
  require(count > 0 && row_bytes <= INT32_MAX, "a row is too long to resize");
  require(std::ranges::all_of(channels, [&](Index c) { return c >= 0 && c < pixel_bytes; }), "no such channel");
  const auto offsets_of = [&](Range pixels) {
    return tap_offsets(columns, pixels, count, [&](Index x, Index c) { return x * pixel_bytes + channels[c]; });
  };
  // Look-ups in one register, as in enlarging, beat loading pixel by pixel; wider ones do not.
  const Range sample = {columns.outputs / 2, std::min(columns.outputs, columns.outputs / 2 + 4 * kLanes)};
  Range middle;
  if (GatherTable::registers_for(offsets_of(sample), 1, row_bytes) != 1)
    middle = plan_pixels(columns, width, pixel_bytes, channels);
  for (const Range end : {Range{0, middle.begin}, Range{middle.end, columns.outputs}}) {
    if (end.empty()) continue;
    lanes_.push_back({{end.begin * count, end.end * count},
                      GatherTable(offsets_of(end), 1, row_bytes),
                      lane_tilts(columns, end, count)});
  }
}

// Returns the pixels that the pixel kernel takes: those whose loads stay in the row, short of the last two, which its
// last store may run over.
Range PackedSampler::plan_pixels(const Taps& columns, Index width, Index pixel_bytes,
                                 const std::vector<Index>& channels) {
  const Index count = std::ssize(channels);
  if (pixel_bytes < 3 || pixel_bytes > 4 || count < 3 || count > 4) return {};
  const auto safe = [&](Index n) { return columns.index(n, 0) * pixel_bytes + 8 <= width * pixel_bytes; };
  Range range;
  while (range.begin < columns.outputs && !safe(range.begin)) ++range.begin;
  for (range.end = range.begin; range.end < columns.outputs - (count == 3 ? 2 : 0) && safe(range.end);) ++range.end;
  range.end -= range.size() % 4;
  if (range.empty()) return {};
  pixels_kernel_ = find_kernel<BilinearPixelsKernel>(DType::u8, [](const BilinearPixelsKernel&) { return true; });
  if (!pixels_kernel_) return {};
  for (Index n = range.begin; n < range.end; ++n) {
    offsets_.push_back(static_cast<uint32_t>(columns.index(n, 0) * pixel_bytes));
    tilts_.insert(tilts_.end(), 4, columns.index(n, 0) == columns.index(n, 1) ? int16_t{-32767} : columns.tilt(n));
  }
  pixels_ = {nullptr, nullptr, {}, range.size(), pixel_bytes, count};
  for (Index n = 0; n < 4 * count; ++n) pixels_.order[n] = static_cast<uint8_t>(n / count * 4 + channels[n % count]);
  first_pixel_ = range.begin;
  return range;
}

void PackedSampler::sample(RowPair rows, uint8_t* out) const {
  if (pixels_kernel_) {
    BilinearPixels job = pixels_;
    job.offsets = offsets_.data(), job.tilts = tilts_.data();
    pixels_kernel_->run(job, rows, out + first_pixel_ * job.out_bytes);
  }
  for (const Lanes& end : lanes_)
    lanes_kernel_.run(end.gather.view(), end.tilts.data(), rows, end.bytes.size(), out + end.bytes.begin);
}

std::vector<const Kernel*> PackedSampler::kernels() const {
  std::vector<const Kernel*> kernels;
  if (pixels_kernel_) kernels.push_back(&pixels_kernel_->id);
  if (!lanes_.empty()) kernels.push_back(&lanes_kernel_.id);
  return kernels;
}

YuvSampler::YuvSampler(const Taps& columns, Index width, Index luma_step, Index chroma_step, YuvMatrix matrix, bool bgr)
    : kernel_(choose_kernel<YuvKernel>(DType::u8)),
      tilts_(lane_tilts(columns, {0, columns.outputs}, 1)),
      pixels_(columns.outputs),
      matrix_(matrix),
      bgr_(bgr) {
  const Index luma_bytes = (width - 1) * luma_step + 1, chroma_bytes = (width - 1) / 2 * chroma_step + 1;
  auto luma = tap_offsets(columns, {0, pixels_}, 1, [&](Index x, Index) { return x * luma_step; });
  auto chroma = tap_offsets(columns, {0, pixels_}, 1, [&](Index x, Index) { return x / 2 * chroma_step; });
  const int luma_needs = GatherTable::registers_for(luma, 1, luma_bytes);
  const int chroma_needs = GatherTable::registers_for(chroma, 1, chroma_bytes);
  const auto serves = [](int registers, int needs, Index bytes) {
    return needs > 0 && registers >= needs && registers * Gather::kBytes <= bytes;
  };
  const auto* pair = std::ranges::find_if(YuvKernel::kRegisters, [&](const int* registers) {
    return serves(registers[0], luma_needs, luma_bytes) && serves(registers[1], chroma_needs, chroma_bytes);
  });
  const bool found = pair != std::end(YuvKernel::kRegisters);
  luma_ = GatherTable(std::move(luma), 1, luma_bytes, found ? (*pair)[0] : 0);
  chroma_ = GatherTable(std::move(chroma), 1, chroma_bytes, found ? (*pair)[1] : 0);
}

}  // namespace pineon
