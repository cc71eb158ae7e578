// What the operators that turn a camera frame into a tensor share: where its samples lie, and how bytes become values.
#pragma once
#include <optional>

#include "pineon/kernels/image.hpp"
#include "pineon/operator.hpp"

namespace pineon {

// Where the samples of one component are, in bytes. A subsampled one has a row for each `1 << row_shift`.
struct Plane {
  Index offset, row_stride, step, row_shift;

  const uint8_t* row(const uint8_t* frame, Index y) const { return frame + offset + (y >> row_shift) * row_stride; }
};

// Every sample of it lies within the frame's bytes.
struct FrameFormat {
  FrameFormat(const Attributes& attributes, const TensorType& frame);

  Index height, width;
  Plane planes[3] = {};             // the pixels, or Y, U and V
  std::optional<YuvMatrix> matrix;  // for YUV
  std::vector<Index> channels;      // the bytes of a pixel, or the colours, that the tensor takes
};

// The tensor is (planes, height, width, channels of a plane).
class TensorValues {
 public:
  // The lines that it is given have `channels` bytes for each pixel.
  TensorValues(const Attributes& attributes, const TensorType& tensor, Index channels);

  void list_kernels(std::vector<const Kernel*>& kernels) const;
  bool are_the_bytes() const { return !convert_ && !normalize_; }

  // Gives the line's bytes plane by plane, in `spare` if they have to move.
  const uint8_t* arranged(const uint8_t* line, Index pixels, uint8_t* spare) const;
  void write(Index plane, const uint8_t* arranged, Index pixels, std::byte* out) const;

 private:
  Index plane_channels_;
  const PixelsKernel* convert_ = nullptr;
  const NormalizeKernel* normalize_ = nullptr;
  Affine affine_[3] = {};
};

}  // namespace pineon
