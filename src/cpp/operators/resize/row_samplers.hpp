// Bilinear sampling of one output row from two rows of bytes.
#pragma once
#include <utility>

#include "operators/resize/resize_tables.hpp"
#include "pineon/kernels/image.hpp"

namespace pineon {

// Pairs of taps on the same sample or on neighbours, with their weight in the form that one of the two steps takes.
struct BilinearTaps : Taps {
  enum class Step { first, second };
  BilinearTaps(const Attributes& attributes, const std::string& axis, Index inputs, Step step);

  // From the lowest sample that any tap takes to the highest.
  Range reach() const;

  std::vector<Shares> shares;  // for the first step, which drops a tap whose share would be 0
  std::vector<int16_t> tilts;  // for the second
};

// Adds the bytes `used` of the next output row's two input rows, unless the present one has just read them.
inline void expect_rows(Upcoming& upcoming, Range used, const uint8_t* read, const uint8_t* top,
                        const uint8_t* bottom) {
  for (const uint8_t* row : {top, bottom}) {
    if (std::exchange(read, row) == row) continue;
    Upcoming::Span* previous = upcoming.count ? &upcoming.spans[upcoming.count - 1] : nullptr;
    if (previous && row + used.begin >= previous->begin && row + used.begin - previous->end < kCacheLine) {
      previous->end = std::max(previous->end, row + used.end);
    } else {
      upcoming.spans[upcoming.count++] = {row + used.begin, row + used.end};
    }
  }
}

// For rows of `width` pixels of `pixel_bytes`; output channel c is byte `channels[c]` of the pixel.
class PackedSampler {
 public:
  PackedSampler(const BilinearTaps& columns, Index width, Index pixel_bytes, const std::vector<Index>& channels);
  PackedSampler(const PackedSampler&) = delete;  // `pixels_` points into its own tables

  void sample(RowPair rows, uint8_t* out) const;
  std::vector<const Kernel*> kernels() const;

 private:
  struct Lanes {
    Range bytes;
    GatherTable gather;
    std::vector<int16_t> tilts;
  };

  Range plan_pixels(const BilinearTaps& columns, Index width, Index pixel_bytes, const std::vector<Index>& channels);

  const BilinearLanesKernel& lanes_kernel_;
  const BilinearPixelsKernel* pixels_kernel_ = nullptr;
  std::vector<Lanes> lanes_;  // the whole row, or the ends that the pixel kernel cannot reach
  BilinearPixels pixels_{};
  Index first_pixel_ = 0;
  std::vector<uint32_t> offsets_;
  std::vector<int16_t> tilts_;
};

// Steps are the bytes from one sample to the next; each chroma sample serves two pixels.
class YuvSampler {
 public:
  YuvSampler(const BilinearTaps& columns, Index width, Index luma_step, Index chroma_step, YuvMatrix matrix, bool bgr);

  void sample(const YuvRow& top, const YuvRow& bottom, Shares shares, const Upcoming& upcoming, uint8_t* out) const {
    kernel_.run({luma_.view(), chroma_.view(), tilts_.data(), pixels_, matrix_, bgr_, halfway_}, top, bottom, shares,
                upcoming, out);
  }
  const Kernel* kernel() const { return &kernel_.id; }

 private:
  const YuvKernel& kernel_;
  GatherTable luma_, chroma_;
  std::vector<int16_t> tilts_;
  Index pixels_;
  YuvMatrix matrix_;
  bool bgr_, halfway_;
};

}  // namespace pineon
