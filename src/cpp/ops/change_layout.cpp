// Between NCHW planes and NHWC pixels. The work is cut by the NHWC side's rows, which may be a band in a ring.
#include "ops/copy_rows.hpp"

namespace pineon {
namespace {

enum class Direction { to_pixels, to_planes };

template <Direction kDirection>
class ChangeLayout final : public Operator {
  static constexpr bool kToPixels = kDirection == Direction::to_pixels;

 public:
  ChangeLayout(Signature signature, const Attributes&) : Operator(std::move(signature)) {
    require_move(this->signature());
    const TensorType &pixels = kToPixels ? output() : input(), &planes = kToPixels ? input() : output();
    require(pixels.rank() == 4, "a change of layout takes four axes");
    height_ = pixels.shape[1], width_ = pixels.shape[2], channels_ = pixels.shape[3];
    require(planes.shape == std::vector{pixels.shape[0], channels_, height_, width_}, "the two layouts do not agree");
    element_ = size_of(pixels.dtype);
    kernel_ = &choose_kernel<TransposeKernel>(unsigned_of(element_));
    traits_.rows = pixels.rows();
    traits_.channels = channels_;
    traits_.strided = true;
    traits_.banded = kToPixels;
    traits_.cycles = 1.5 * move_cycles(pixels.bytes(), 0);
    traits_.kernels = {&kernel_->id};
  }

  Range input_rows(size_t, Range rows) const override {
    if (!kToPixels) return rows;
    return {rows.begin / height_ * channels_, ceil_div(rows.end, height_) * channels_};
  }

  void run(const Tile& tile, const Call& call) const override {
    const View &pixels = (kToPixels ? call.outputs : call.inputs)[0],
               &planes = (kToPixels ? call.inputs : call.outputs)[0];
    // To a View a plane is a row, and an image's row is a pixel.
    const bool planes_are_dense = planes.pixel_stride == width_ * element_;
    for (Index row = tile.rows.begin, rows; row < tile.rows.end; row += rows) {
      const Index y = row % height_, first_plane = row / height_ * channels_;
      rows = planes_are_dense ? std::min(pixels.adjacent_rows({row, tile.rows.end}), height_ - y) : 1;
      for (Index c = 0, count; c < channels_; c += count) {
        count = planes.adjacent_rows({first_plane + c, first_plane + channels_});
        std::byte *pixel = pixels.row(row) + c * element_, *plane = planes.pixel(first_plane + c, y);
        if (kToPixels) {
          kernel_->run({plane, planes.row_stride}, {pixel, pixels.pixel_stride}, count, rows * width_);
        } else {
          kernel_->run({pixel, pixels.pixel_stride}, {plane, planes.row_stride}, rows * width_, count);
        }
      }
    }
  }

 private:
  Index height_, width_, channels_, element_;
  const TransposeKernel* kernel_;
};

const Registration to_pixels("planes_to_pixels", construct<ChangeLayout<Direction::to_pixels>>);
const Registration to_planes("pixels_to_planes", construct<ChangeLayout<Direction::to_planes>>);

}  // namespace
}  // namespace pineon
