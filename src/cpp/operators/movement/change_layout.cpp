// Between NCHW planes and NHWC pixels. The work is cut by the NHWC side's rows, which may be a band in a ring.
#include "operators/movement/copy_rows.hpp"

namespace pineon {
namespace {

constexpr Index kStageBytes = 16384;
constexpr Index kMostCache = 2 << 20;  // a larger one is shared with other programs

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
    traits_.strided = traits_.banded = true;
    traits_.splits_columns = kToPixels;
    traits_.writes_whole_output = !kToPixels;
    traits_.cycles = 1.5 * move_cycles(pixels.bytes(), 0);
    if (channels_ > 4 && 2 * pixels.bytes() > std::min(cpu().shared_cache_bytes, kMostCache))
      traits_.scratch_bytes = kStageBytes;
    traits_.kernels = {&kernel_->id};
  }

  Range input_rows(size_t, Range rows) const override {
    if (!kToPixels) return rows;
    return {rows.begin / height_ * channels_, ceil_div(rows.end, height_) * channels_};
  }

  Range input_columns(size_t, Range) const override { return {0, input().width()}; }

  void run(const Tile& tile, const Call& call) const override {
    const View &pixels = (kToPixels ? call.outputs : call.inputs)[0],
               &planes = (kToPixels ? call.inputs : call.outputs)[0];
    std::byte* stage = traits_.scratch_bytes && !call.outputs[0].ring_rows ? call.scratch : nullptr;
    // To a View a plane is a row, and an image's row is a pixel.
    const bool rows_join = tile.columns.empty() && planes.pixel_stride == width_ * element_;
    const Range columns = tile.columns.empty() ? Range{0, width_} : tile.columns;
    for (Index row = tile.rows.begin, rows; row < tile.rows.end; row += rows) {
      const Index y = row % height_, first_plane = row / height_ * channels_;
      rows = rows_join ? std::min(pixels.adjacent_rows({row, tile.rows.end}), height_ - y) : 1;
      for (Index c = 0, count; c < channels_; c += count) {
        count = planes.adjacent_rows({first_plane + c, first_plane + channels_});
        std::byte* pixel = pixels.pixel(row, columns.begin) + c * element_;
        std::byte* plane = planes.pixel(first_plane + c, y) + columns.begin * element_;
        if (kToPixels) {
          transpose({plane, planes.row_stride}, {pixel, pixels.pixel_stride}, count, rows * columns.size(), stage);
        } else {
          transpose({pixel, pixels.pixel_stride}, {plane, planes.row_stride}, rows * columns.size(), count, stage);
        }
      }
    }
  }

 private:
  // A core fetches a cache line before writing part of it, but not when whole lines are written one after another. So
  // an output that is too large for the caches is transposed into `stage` and then copied, which halves what is read.
  void transpose(SourceRows x, TargetRows y, Index rows, Index columns, std::byte* stage) const {
    if (!stage) return kernel_->run(x, y, rows, columns);
    const Index line = kCacheLine / element_, most_rows = std::min(rows, kStageBytes / kCacheLine);
    const Index most_columns = kStageBytes / kCacheLine / most_rows * line;
    for (Index r = 0; r < rows; r += most_rows) {
      for (Index c = 0; c < columns; c += most_columns) {
        const Index height = std::min(most_rows, rows - r), width = std::min(most_columns, columns - c);
        const Index bytes = height * element_;
        kernel_->run({x[r] + c * element_, x.stride}, {stage, bytes}, height, width);
        copy_rows({stage, bytes}, {y[c] + r * element_, y.stride}, width, bytes);
      }
    }
  }

  Index height_, width_, channels_, element_;
  const TransposeKernel* kernel_;
};

const Registration to_pixels("planes_to_pixels", construct<ChangeLayout<Direction::to_pixels>>);
const Registration to_planes("pixels_to_planes", construct<ChangeLayout<Direction::to_planes>>);

}  // namespace
}  // namespace pineon
