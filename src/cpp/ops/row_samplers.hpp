// Bilinear sampling of one output row from two rows of bytes.
#pragma once
#include "pineon/kernels/image.hpp"
#include "resize_tables.hpp"

namespace pineon {

// Pairs of taps with weights between 0 and 1, on the same sample or on neighbours. A weight too small for `Shares`
// is dropped where `coarse`.
Taps bilinear_taps(const Attributes& attributes, const std::string& axis, Index inputs, bool coarse);

// For rows of `width` pixels of `pixel_bytes`; output channel c is byte `channels[c]` of the pixel.
class PackedSampler {
 public:
  PackedSampler(const Taps& columns, Index width, Index pixel_bytes, const std::vector<Index>& channels);

  void sample(RowPair rows, uint8_t* out) const;
  std::vector<const Kernel*> kernels() const;

 private:
  struct Lanes {
    Range bytes;
    GatherTable gather;
    std::vector<int16_t> tilts;
  };

  Range plan_pixels(const Taps& columns, Index width, Index pixel_bytes, const std::vector<Index>& channels);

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
  YuvSampler(const Taps& columns, Index width, Index luma_step, Index chroma_step, YuvMatrix matrix, bool bgr);

  void sample(const YuvRow& top, const YuvRow& bottom, Shares shares, uint8_t* out) const {
    kernel_.run({luma_.view(), chroma_.view(), tilts_.data(), pixels_, matrix_, bgr_}, top, bottom, shares, out);
  }
  const Kernel* kernel() const { return &kernel_.id; }

 private:
  const YuvKernel& kernel_;
  GatherTable luma_, chroma_;
  std::vector<int16_t> tilts_;
  Index pixels_;
  YuvMatrix matrix_;
  bool bgr_;
};

}  // namespace pineon
