// Samples channels-last images of one to three spatial axes at the points of a grid.
#include "operators/common/border.hpp"
#include "pineon/kernels/sampling.hpp"

namespace pineon {
namespace {

constexpr Index kMostAxes = 3, kMostPixels = 64;

class GridSample final : public Operator {
 public:
  GridSample(Signature signature, const Attributes& attributes)
      : Operator(std::move(signature)),
        border_(border_named(attributes.text("border"))),
        aligned_(attributes.integer("align_corners")),
        grid_(choose_variant<GridKernel>(DType::f32, attributes.text("mode"))),
        blend_(choose_variant<BlendKernel>(DType::f32, "sum")) {
    const TensorType &x = input(0), &grid = input(1), &y = output();
    axes_ = x.rank() - 2;
    require(x.dtype == DType::f32 && grid.dtype == x.dtype && y.dtype == x.dtype, "grid_sample takes float32");
    require(axes_ >= 1 && axes_ <= kMostAxes && x.elements() > 0, "grid_sample: wrong input");
    require(grid.rank() == x.rank() && grid.shape[0] == x.shape[0] && grid.channels() == axes_,
            "grid_sample: wrong grid");
    traits_.rows = grid.elements() / axes_;
    require(y.elements() / x.channels() == traits_.rows && y.channels() == x.channels(), "grid_sample: wrong output");
    points_ = traits_.rows / x.shape[0], image_ = x.elements() / x.shape[0];
    Index pixels = 1;
    for (Index axis = 0; axis < axes_; ++axis) pixels *= grid_.taps;
    traits_.row_grain = GridTaps::kPoints;
    traits_.multiply_adds = y.elements() * pixels;
    traits_.cycles = traits_.multiply_adds / 3.0 + traits_.rows * (30.0 + 8.0 * pixels);
    traits_.kernels = {&grid_.id, &blend_.id};
  }

  void run(const Tile& tile, const Call& call) const override {
    const Index channels = output().channels();
    GridTaps taps[kMostAxes];
    WeightedPixel pixels[kMostPixels];
    for (Index first = tile.rows.begin, count; first < tile.rows.end; first += count) {
      count = std::min({GridTaps::kPoints, tile.rows.end - first, points_ - first % points_});
      for (Index axis = 0; axis < axes_; ++axis) {
        const float* coordinates = call.inputs[1].data<float>() + (first + 1) * axes_ - 1 - axis;  // x comes first
        grid_.run(coordinates, axes_, count, input().shape[1 + axis] - aligned_, !aligned_, taps[axis]);
      }
      const float* image = call.inputs[0].data<float>() + first / points_ * image_;
      for (Index n = 0; n < count; ++n) {
        float* y = call.outputs[0].data<float>() + (first + n) * channels;
        blend_.run(pixels, list_pixels(image, channels, taps, n, pixels), y, channels, false);
      }
    }
  }

 private:
  // Each axis multiplies the list by its taps. Those on a constant border are left out, so they add exactly 0.
  Index list_pixels(const float* image, Index pitch, const GridTaps* taps, Index point, WeightedPixel* pixels) const {
    const Index* sizes = signature().inputs[0].shape.data() + 1;
    if (axes_ == 2 && grid_.taps == 2) {  // by far the commonest case, when it is clear of the border
      const auto y = static_cast<Index>(taps[0].first[point]), x = static_cast<Index>(taps[1].first[point]);
      if (y >= 0 && y + 1 < sizes[0] && x >= 0 && x + 1 < sizes[1]) {
#pragma GCC unroll 4
        for (int n = 0; n < 4; ++n) {
          pixels[n] = {image + ((y + n / 2) * sizes[1] + x + n % 2) * pitch,
                       taps[1].weights[n % 2][point] * taps[0].weights[n / 2][point]};
        }
        return 4;
      }
    }
    pixels[0] = {image, 1};
    Index count = 1;
    for (Index axis = axes_; axis-- > 0; pitch *= sizes[axis]) {
      Index offsets[GridTaps::kMostTaps], found = 0;
      float weights[GridTaps::kMostTaps];
      for (Index tap = 0, first = static_cast<Index>(taps[axis].first[point]); tap < grid_.taps; ++tap) {
        const Index at = inside(border_, first + tap, sizes[axis]);
        offsets[found] = at * pitch, weights[found] = taps[axis].weights[tap][point];
        found += at >= 0;
      }
      for (Index tap = found; tap-- > 0;) {
        for (Index n = 0; n < count; ++n) {
          pixels[tap * count + n] = {pixels[n].channels + offsets[tap], pixels[n].weight * weights[tap]};
        }
      }
      count *= found;
    }
    return count;
  }

  Border border_;
  bool aligned_;
  const GridKernel& grid_;
  const BlendKernel& blend_;
  Index axes_, points_, image_;
};

const Registration registration("grid_sample", construct<GridSample>);

}  // namespace
}  // namespace pineon
