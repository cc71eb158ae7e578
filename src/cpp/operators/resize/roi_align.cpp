// Pools a grid of bilinear samples for each bin of each region of NHWC images.
#include <cmath>

#include "operators/common/read_index.hpp"
#include "pineon/kernels/sampling.hpp"

namespace pineon {
namespace {

constexpr Index kLargestRegion = 1 << 24;  // in pixels; past it a float cannot count samples
constexpr Index kPixelsAtOnce = 64;

struct Neighbours {
  Index at[2];
  float weight[2];
};

// The samples of one bin along one axis.
class Samples {
 public:
  Samples(float start, float bin, Index count, Index size) : start_(start), bin_(bin), count_(count), size_(size) {}

  Index count() const { return count_; }

  // Holds every sample that touches the image, and few others, however far the region reaches beyond it.
  Range near_image() const {
    const double step = double(bin_) / count_;
    if (!(step > 0.25)) return {0, count_};
    const auto sample_at = [&](double position) {
      return static_cast<Index>(std::clamp<double>((position - start_) / step, 0, count_));
    };
    return {sample_at(-8 - step), sample_at(size_ + 8 + step)};
  }

  bool locate(Index n, Neighbours& found) const {
    float x = start_ + (n + 0.5f) * bin_ / count_;
    if (!(x >= -1 && x <= size_)) return false;
    x = std::clamp<float>(x, 0, size_ - 1);
    const Index low = std::min(static_cast<Index>(x), size_ - 1);
    found = {{low, std::min(low + 1, size_ - 1)}, {1 - (x - low), x - low}};
    return true;
  }

 private:
  float start_, bin_;
  Index count_, size_;
};

class RoiAlign final : public Operator {
 public:
  RoiAlign(Signature signature, const Attributes& attributes)
      : Operator(std::move(signature)),
        scale_(static_cast<float>(attributes.real("scale"))),
        ratio_(attributes.integer("sampling_ratio")),
        half_pixel_(attributes.integer("half_pixel")),
        average_(attributes.text("mode") == "avg"),
        blend_(choose_variant<BlendKernel>(DType::f32, average_ ? "sum" : "max")) {
    const TensorType &x = input(0), &regions = input(1), &images = input(2), &y = output();
    require(x.dtype == DType::f32 && regions.dtype == x.dtype && y.dtype == x.dtype, "roi_align takes float32");
    require(images.dtype == DType::i32 || images.dtype == DType::i64, "indices must be int32 or int64");
    require(x.rank() == 4 && y.rank() == 4 && x.elements() > 0 && x.channels() == y.channels() &&
                regions.elements() == 4 * y.shape[0] && images.elements() == y.shape[0],
            "roi_align: the shapes do not agree");
    require(ratio_ >= 0 && ratio_ <= 1024, "roi_align: bad sampling ratio");
    const double samples = ratio_ ? ratio_ * ratio_ : 4;
    traits_.rows = y.rows();
    traits_.multiply_adds = static_cast<int64_t>(std::min(4 * samples * y.elements(), 1e18));
    traits_.cycles = traits_.multiply_adds * (0.3 + 10.0 / y.channels());
    traits_.kernels = {&blend_.id};
  }

  void run(const Tile& tile, const Call& call) const override {
    const TensorType &x = input(), &y = output();
    for (Index row = tile.rows.begin; row < tile.rows.end; ++row) {
      const Index region = row / y.shape[1];
      const Index image = read_index(call.inputs[2].data(), input(2).dtype, region, x.shape[0], *call.fault);
      if (image < 0) return;
      const float* corners = call.inputs[1].data<float>() + 4 * region;
      if (!std::all_of(corners, corners + 4, [&](float at) { return std::abs(at * scale_) < kLargestRegion; })) {
        return call.fault->report("a region is not finite, or reaches too far", region, kLargestRegion);
      }
      const Samples down = samples(corners[1], corners[3], 1, row % y.shape[1]);
      for (Index column = 0; column < y.shape[2]; ++column) {
        pool(call.inputs[0].row<float>(image * x.shape[1]), down, samples(corners[0], corners[2], 2, column),
             call.outputs[0].pixel<float>(row, column));
      }
    }
  }

 private:
  Samples samples(float from, float to, int axis, Index bin) const {
    const float shift = half_pixel_ ? 0.5f : 0, start = from * scale_ - shift, length = to * scale_ - shift - start;
    const float size = (half_pixel_ ? length : std::max(length, 1.0f)) / output().shape[axis];
    const Index count = ratio_ ? ratio_ : static_cast<Index>(std::max(0.0f, std::ceil(size)));
    return {start + bin * size, size, count, input().shape[axis]};
  }

  // ONNX's "max" is over the weighted neighbours, not over the interpolated samples. A sample outside counts as 0.
  void pool(const float* image, const Samples& down, const Samples& across, float* y) const {
    const Index width = input().width(), channels = input().channels();
    const int64_t all = int64_t{down.count()} * across.count();
    const float share = average_ ? 1.0f / std::max<int64_t>(all, 1) : 1;
    const Range rows = down.near_image(), columns = across.near_image();
    WeightedPixel pixels[kPixelsAtOnce];
    int64_t used = 0;
    Index listed = 0;
    bool resume = false;
    Neighbours r, c;
    for (Index i = rows.begin; i < rows.end; ++i) {
      if (!down.locate(i, r)) continue;
      for (Index j = columns.begin; j < columns.end; ++j) {
        if (!across.locate(j, c)) continue;
        if (listed == kPixelsAtOnce) blend_.run(pixels, listed, y, channels, resume), listed = 0, resume = true;
        for (int n = 0; n < 4; ++n) {
          const float weight = r.weight[n / 2] * c.weight[n % 2] * share;
          pixels[listed++] = {image + (r.at[n / 2] * width + c.at[n % 2]) * channels, weight};
        }
        ++used;
      }
    }
    blend_.run(pixels, listed, y, channels, resume);
    if (!average_ && used < all) std::for_each(y, y + channels, [](float& v) { v = std::max(v, 0.0f); });
  }

  float scale_;
  Index ratio_;
  bool half_pixel_, average_;
  const BlendKernel& blend_;
};

const Registration registration("roi_align", construct<RoiAlign>);

}  // namespace
}  // namespace pineon
