// Between NCHW planes and NHWC pixels. The work is cut by the NHWC side's rows, which may be a band in a ring.
#include "cpu/prefetcher.hpp"
#include "operators/common/copy_rows.hpp"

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
    are_flat_ = !kToPixels && planes.shape == std::vector{pixels.shape[0], channels_, height_ * width_};
    require(are_flat_ || planes.shape == std::vector{pixels.shape[0], channels_, height_, width_},
            "the two layouts do not agree");
    element_ = size_of(pixels.dtype);
    kernel_ = &choose_kernel<TransposeKernel>(unsigned_of(element_));
    traits_.rows = pixels.rows();
    traits_.channels = channels_;
    traits_.strided = traits_.banded = true;
    traits_.splits_columns = kToPixels;
    traits_.writes_whole_output = !kToPixels;
    traits_.cycles = 1.5 * move_cycles(pixels.bytes(), 0);
    if (channels_ > 4) traits_.scratch_bytes = traits_.spare_scratch_bytes = transpose_stage_bytes(pixels.bytes());
    traits_.kernels = {&kernel_->id};
  }

  Range input_rows(size_t, Range rows) const override {
    if (!kToPixels) return rows;
    return {rows.begin / height_ * channels_, ceil_div(rows.end, height_) * channels_};
  }

  Range input_columns(size_t, Range) const override { return {0, input().width()}; }

  void run(const Tile& tile, const Call& call) const override {
    const View& pixels = (kToPixels ? call.outputs : call.inputs)[0];
    View planes = (kToPixels ? call.inputs : call.outputs)[0];
    if (are_flat_) planes = {planes.base, planes.pixel_stride, width_ * element_};
    std::byte* stage = traits_.scratch_bytes && !call.outputs[0].ring_rows ? call.scratch : nullptr;
    // To a View a plane is a row, and an image's row is a pixel.
    const Range columns = kToPixels ? tile.columns : Range{0, width_};  // of the pixels
    const bool rows_join = columns.size() == width_ && planes.pixel_stride == width_ * element_;
    for (Index row = tile.rows.begin, rows; row < tile.rows.end; row += rows) {
      const Index y = row % height_, first_plane = row / height_ * channels_;
      rows = rows_join ? std::min(pixels.adjacent_rows({row, tile.rows.end}), height_ - y) : 1;
      for (Index c = 0, count; c < channels_; c += count) {
        count = planes.adjacent_rows({first_plane + c, first_plane + channels_});
        std::byte* pixel = pixels.pixel(row, columns.begin) + c * element_;
        std::byte* plane = planes.pixel(first_plane + c, y) + columns.begin * element_;
        if (kToPixels) {
          transpose(*kernel_, {plane, planes.row_stride}, {pixel, pixels.pixel_stride}, count, rows * columns.size(),
                    stage);
        } else {
          transpose(*kernel_, {pixel, pixels.pixel_stride}, {plane, planes.row_stride}, rows * columns.size(), count,
                    stage);
        }
      }
    }
    if (kToPixels && pixels.ring_rows && channels_ <= 4) fetch_next_band(planes, tile.rows, columns);
  }

 private:
  // A chain computes for long between its bands, and the hardware's prefetcher does not bridge that.
  void fetch_next_band(const View& planes, Range rows, Range columns) const {
    if (planes.ring_rows || input().bytes() < cache_share()) return;
    const Index y = (rows.end - 1) % height_ + 1, count = std::min(rows.size(), height_ - y);
    const Index joined = columns.size() * element_ == planes.pixel_stride ? count : 1;
    for (Index c = 0; c < channels_; ++c)
      for (Index n = 0; n < count; n += joined)
        Prefetcher(planes.pixel((rows.end - 1) / height_ * channels_ + c, y + n) + columns.begin * element_,
                   joined * columns.size() * element_, 1)
            .step();
  }

  Index height_, width_, channels_, element_;
  bool are_flat_;  // the planes, each of which is then one pixel of the output
  const TransposeKernel* kernel_;
};

const Registration to_pixels("planes_to_pixels", construct<ChangeLayout<Direction::to_pixels>>);
const Registration to_planes("pixels_to_planes", construct<ChangeLayout<Direction::to_planes>>);

}  // namespace
}  // namespace pineon
