// Bilinear resizing of 8-bit images in 16-bit arithmetic.
#include <numeric>
#include <utility>

#include "row_samplers.hpp"

namespace pineon {
namespace {

std::vector<Index> all_channels(Index count) {
  std::vector<Index> channels(count);
  std::iota(channels.begin(), channels.end(), 0);
  return channels;
}

// Pictures: uint8 with a few channels. Each output row comes straight from two input rows.
class ResizePicture final : public Resizing {
 public:
  ResizePicture(Signature signature, const Attributes& attributes)
      : Resizing(std::move(signature), attributes),
        sampler_(bilinear_taps(attributes, "columns", input().width(), false), input().width(), input().channels(),
                 all_channels(input().channels())) {
    require(input().dtype == DType::u8, "a picture is uint8");
    rows_ = bilinear_taps(attributes, "rows", height_, true);
    traits_.kernels = sampler_.kernels();
    traits_.cycles = 1.5 * output().elements();
  }

  void run(const Tile& tile, const Call& call) const override {
    const View& x = call.inputs[0];
    for (Index row = tile.rows.begin; row < tile.rows.end; ++row) {
      sampler_.sample(
          {x.row<uint8_t>(source_row(row, 0)), x.row<uint8_t>(source_row(row, 1)), rows_.shares(row % rows_.outputs)},
          call.outputs[0].row<uint8_t>(row));
    }
  }

 private:
  PackedSampler sampler_;
};

// Feature maps: uint8 or int8 with many channels. The last two input rows are kept, already resampled.
class ResizeChannels final : public Resizing {
 public:
  ResizeChannels(Signature signature, const Attributes& attributes)
      : Resizing(std::move(signature), attributes), kernel_(choose_kernel<BilinearChannelsKernel>(input().dtype)) {
    require(input().channels() >= BilinearChannelsKernel::kLeast, "too few channels");
    rows_ = bilinear_taps(attributes, "rows", height_, false);
    columns_ = bilinear_taps(attributes, "columns", input().width(), true);
    for (Index n = 0; n < columns_.outputs; ++n) shares_.push_back(columns_.shares(n));
    slot_ = round_up(columns_.outputs * input().channels(), kCacheLine);
    traits_.scratch_bytes = 2 * slot_ * Index{sizeof(uint16_t)};
    traits_.strided = true;
    traits_.kernels = {&kernel_.id};
    traits_.cycles = 0.6 * output().elements();
  }

  void run(const Tile& tile, const Call& call) const override {
    const View &x = call.inputs[0], &y = call.outputs[0];
    const Index channels = input().channels(), pixels = columns_.outputs;
    const bool dense = y.pixel_stride == channels;
    Index held[2] = {-1, -1};
    const auto resampled = [&](Index source) {
      uint16_t* kept = reinterpret_cast<uint16_t*>(call.scratch) + source % 2 * slot_;
      if (std::exchange(held[source % 2], source) != source) {
        kernel_.across(columns_.indices.data(), shares_.data(), pixels, channels, x.row<uint8_t>(source),
                       x.pixel_stride, kept);
      }
      return kept;
    };
    for (Index row = tile.rows.begin; row < tile.rows.end; ++row) {
      const uint16_t* top = resampled(source_row(row, 0));
      const uint16_t* bottom = resampled(source_row(row, 1));
      kernel_.down(top, bottom, rows_.tilt(row % rows_.outputs), dense ? 1 : pixels,
                   dense ? pixels * channels : channels, y.row<uint8_t>(row), y.pixel_stride);
    }
  }

 private:
  const BilinearChannelsKernel& kernel_;
  std::vector<Shares> shares_;
  Index slot_;
};

const Registration picture("resize_picture", construct<ResizePicture>);
const Registration channels("resize_channels", construct<ResizeChannels>);

}  // namespace
}  // namespace pineon
