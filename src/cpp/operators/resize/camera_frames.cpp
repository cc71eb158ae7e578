#include "operators/resize/camera_frames.hpp"

#include <cstring>

namespace pineon {

FrameFormat::FrameFormat(const Attributes& attributes, const TensorType& frame)
    : height(attributes.integer("height")),
      width(attributes.integer("width")),
      channels(attributes.integers("channels")) {
  const bool yuv = attributes.has("matrix");
  const std::vector<Index> numbers = attributes.integers("planes", yuv ? 12 : 4);
  require(frame.dtype == DType::u8 && height > 0 && width > 0 && height <= INT32_MAX && width <= INT32_MAX,
          "a frame is bytes");
  for (size_t n = 0; n < numbers.size() / 4; ++n) {
    Plane& plane = planes[n] = {numbers[4 * n], numbers[4 * n + 1], numbers[4 * n + 2], numbers[4 * n + 3]};
    require(plane.offset >= 0 && plane.offset < frame.bytes() && plane.row_stride >= 0 &&
                plane.row_stride <= INT32_MAX && plane.step > 0 && plane.step <= 4 && (plane.row_shift | 1) == 1,
            "a plane is malformed");
    const int64_t last_row = int64_t{(height - 1) >> plane.row_shift} * plane.row_stride;
    const int64_t last_sample = int64_t{(width - 1) / (n ? 2 : 1)} * plane.step;
    require(plane.offset + last_row + last_sample + (yuv ? 1 : plane.step) <= frame.bytes(),
            "a plane reaches outside the frame");
  }
  require(channels.size() == 3 || (!yuv && channels.size() == 1), "wrong number of channels");
  for (Index channel : channels) require(channel >= 0 && channel < (yuv ? 3 : planes[0].step), "no such channel");
  require(planes[0].row_shift == 0, "a plane is malformed");
  if (!yuv) return;
  const Plane &u = planes[1], &v = planes[2];
  require(u.step == v.step && u.row_stride == v.row_stride && u.row_shift == v.row_shift, "U and V are laid out alike");
  const auto* m = static_cast<const uint8_t*>(attributes.elements("matrix", DType::u8, 6));
  matrix = {m[0], m[1], m[2], m[3], m[4], m[5]};
}

TensorValues::TensorValues(const Attributes& attributes, const TensorType& tensor, Index channels)
    : plane_channels_(tensor.channels()) {
  require(tensor.rank() == 4 && tensor.elements() > 0, "the tensor has four axes");
  const Index planes = tensor.shape[0], all_channels = planes * plane_channels_;
  require(all_channels == 1 || (all_channels == 3 && channels == 3), "the tensor has one channel or three");
  if (channels == 3 && plane_channels_ == 1)
    convert_ = &choose_variant<PixelsKernel>(DType::u8, planes == 3 ? "split" : "grey");

  const std::string variant = attributes.text("normalize");
  require(variant != "none" || tensor.dtype == DType::u8, "only uint8 needs no normalising");
  if (variant == "none") return;
  normalize_ = &choose_variant<NormalizeKernel>(tensor.dtype, variant);
  const auto* terms = static_cast<const float*>(attributes.elements("affine", DType::f32, 3 * all_channels));
  for (Index plane = 0; plane < planes; ++plane) {
    Affine& affine = affine_[plane];
    for (Index lane = 0; lane < Affine::kPeriod; ++lane) {
      const float* channel = terms + 3 * (plane + lane % plane_channels_);
      affine.pivot[lane] = channel[0], affine.scale[lane] = channel[1], affine.bias[lane] = channel[2];
      affine.biased |= channel[2] != 0;
    }
  }
}

void TensorValues::list_kernels(std::vector<const Kernel*>& kernels) const {
  if (convert_) kernels.push_back(&convert_->id);
  if (normalize_) kernels.push_back(&normalize_->id);
}

const uint8_t* TensorValues::arranged(const uint8_t* line, Index pixels, uint8_t* spare) const {
  if (convert_) convert_->run(line, pixels, spare);
  return convert_ ? spare : line;
}

void TensorValues::write(Index plane, const uint8_t* arranged, Index pixels, std::byte* out) const {
  const Index count = pixels * plane_channels_;
  if (normalize_) return normalize_->run(affine_[plane], arranged + plane * count, count, out);
  std::memcpy(out, arranged + plane * count, count);
}

}  // namespace pineon
