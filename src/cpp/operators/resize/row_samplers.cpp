#include "operators/resize/row_samplers.hpp"

#include <cmath>

namespace pineon {
namespace {

constexpr Index kLanes = Gather::kBytes / 2;
constexpr int16_t kAllFirst = -32767;

// The offsets of the left and right samples of some pixels' channels, in the order of a gather's entries.
template <class Offset>
std::vector<int32_t> tap_offsets(const BilinearTaps& columns, Range pixels, Index channels, Offset offset) {
  std::vector<int32_t> offsets;
  for_each_lane(pixels, channels, kLanes, 2, [&](Index pixel, Index channel, Index tap) {
    offsets.push_back(static_cast<int32_t>(offset(columns.index(pixel, tap), channel)));
  });
  return offsets;
}

std::vector<int16_t> lane_tilts(const BilinearTaps& columns, Range pixels, Index channels) {
  std::vector<int16_t> tilts;
  for_each_lane(pixels, channels, kLanes, 1, [&](Index pixel, Index, Index) { tilts.push_back(columns.tilts[pixel]); });
  return tilts;
}

}  // namespace

BilinearTaps::BilinearTaps(const Attributes& attributes, const std::string& axis, Index inputs, Step step)
    : Taps(attributes, axis, inputs) {
  require(count == 2, "bilinear takes two taps");
  for (Index n = 0; n < outputs; ++n) {
    int32_t &first = indices[2 * n], &second = indices[2 * n + 1];
    const float weight = weights[2 * n + 1];
    require(weight >= 0 && weight <= 1 && (second == first || second == first + 1), "the taps are not bilinear");
    if (step == Step::second) {
      tilts.push_back(static_cast<int16_t>(std::min(std::lrint((2 * weight - 1) * 32768), 32767L)));
      tilts.back() = first == second ? kAllFirst : std::max(tilts.back(), kAllFirst);
      continue;
    }
    long share = std::lrint(weight * 256);
    if (share == 0 || share == 256) {  // 256 does not fit a byte, so one sample is taken twice
      first = second = share ? second : first;
      share = 128;
    }
    shares.push_back({static_cast<uint8_t>(256 - share), static_cast<uint8_t>(share)});
  }
}

Range BilinearTaps::reach() const {
  const auto [low, high] = std::ranges::minmax(indices);
  return {low, high + 1};
}

PackedSampler::PackedSampler(const BilinearTaps& columns, Index width, Index pixel_bytes,
                             const std::vector<Index>& channels)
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

// Returns the pixels that the pixel kernel takes: those whose loads stay in the row.
Range PackedSampler::plan_pixels(const BilinearTaps& columns, Index width, Index pixel_bytes,
                                 const std::vector<Index>& channels) {
  const Index count = std::ssize(channels);
  if (pixel_bytes < 3 || pixel_bytes > 4 || count < 3 || count > 4) return {};
  const auto safe = [&](Index n) { return columns.index(n, 0) * pixel_bytes + 8 <= width * pixel_bytes; };
  Range range;
  while (range.begin < columns.outputs && !safe(range.begin)) ++range.begin;
  for (range.end = range.begin; range.end < columns.outputs && safe(range.end);) ++range.end;
  if (range.size() < 4) return {};
  pixels_kernel_ = find_kernel<BilinearPixelsKernel>(DType::u8, [](const BilinearPixelsKernel&) { return true; });
  if (!pixels_kernel_) return {};
  for (Index group = range.begin; group < range.end + 4; group += 4) {
    for (Index first = std::min(group, range.end - 4), n = first; n < first + 4; ++n) {
      offsets_.push_back(static_cast<uint32_t>(columns.index(n, 0) * pixel_bytes));
      tilts_.insert(tilts_.end(), 4, columns.tilts[n]);
    }
  }
  pixels_ = {offsets_.data(), tilts_.data(), {}, range.size(), pixel_bytes, count};
  for (Index n = 0; n < 4 * count; ++n) pixels_.order[n] = static_cast<uint8_t>(n / count * 4 + channels[n % count]);
  first_pixel_ = range.begin;
  return range;
}

void PackedSampler::sample(RowPair rows, uint8_t* out) const {
  static constexpr Upcoming kNothing{};
  if (pixels_kernel_) {
    pixels_kernel_->run(pixels_, rows, out + first_pixel_ * pixels_.out_bytes);
    rows.upcoming = &kNothing;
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

YuvSampler::YuvSampler(const BilinearTaps& columns, Index width, Index luma_step, Index chroma_step, YuvMatrix matrix,
                       bool bgr)
    : kernel_(choose_kernel<YuvKernel>(DType::u8)),
      tilts_(lane_tilts(columns, {0, columns.outputs}, 1)),
      pixels_(columns.outputs),
      matrix_(matrix),
      bgr_(bgr),
      halfway_(std::ranges::all_of(columns.tilts, [](int16_t tilt) { return tilt == 0; })) {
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
