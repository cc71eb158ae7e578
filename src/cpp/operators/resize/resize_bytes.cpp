// Bilinear resizing of 8-bit images in 16-bit arithmetic.
#include <numeric>
#include <utility>

#include "operators/resize/row_samplers.hpp"

namespace pineon {
namespace {

std::vector<Index> all_channels(Index count) {
  std::vector<Index> channels(count);
  std::iota(channels.begin(), channels.end(), 0);
  return channels;
}

using Step = BilinearTaps::Step;

// For shrinking uint8 of a few channels: each output row comes straight from two input rows.
class ResizeDirect final : public Resizing {
 public:
  ResizeDirect(Signature signature, const Attributes& attributes)
      : Resizing(std::move(signature), attributes),
        sampler_(BilinearTaps(attributes, "columns", input().width(), Step::second), input().width(),
                 input().channels(), all_channels(input().channels())) {
    require(input().dtype == DType::u8, "direct sampling takes uint8");
    const BilinearTaps rows(attributes, "rows", height_, Step::first);
    rows_ = rows, shares_ = rows.shares;
    traits_.kernels = sampler_.kernels();
    traits_.cycles = 1.5 * output().elements();
  }

  void run(const Tile& tile, const Call& call) const override {
    const View& x = call.inputs[0];
    const auto source = [&](Index row, Index tap) { return x.row<const uint8_t>(source_row(row, tap)); };
    const uint8_t *top = source(tile.rows.begin, 0), *bottom = source(tile.rows.begin, 1);
    for (Index row = tile.rows.begin; row < tile.rows.end; ++row) {
      Upcoming upcoming;
      const RowPair pair = {top, bottom, shares_[row % rows_.outputs], &upcoming};
      if (row + 1 < tile.rows.end) {
        top = source(row + 1, 0), bottom = source(row + 1, 1);
        expect_rows(upcoming, {0, x.row_stride}, pair.bottom, top, bottom);
      }
      sampler_.sample(pair, call.outputs[0].row<uint8_t>(row));
    }
  }

 private:
  PackedSampler sampler_;
  std::vector<Shares> shares_;
};

// For enlarging, and for feature maps in uint8 or int8: the last two input rows are kept, already resampled.
class ResizeInPasses final : public Resizing {
 public:
  ResizeInPasses(Signature signature, const Attributes& attributes)
      : Resizing(std::move(signature), attributes),
        kernel_(choose_kernel<BilinearPassesKernel>(input().dtype)),
        across_(attributes, "columns", input().width(), Step::first),
        tilts_(BilinearTaps(attributes, "rows", height_, Step::second).tilts),
        slot_(round_up(across_.outputs * input().channels(), kCacheLine)) {
    traits_.strided = input().channels() >= BilinearPassesKernel::kLanes;
    if (!traits_.strided) plan_lanes();
    traits_.scratch_bytes = 2 * slot_ * Index{sizeof(uint16_t)};
    traits_.kernels = {&kernel_.id};
    traits_.tile_cycles = slot_;
    traits_.cycles = 0.6 * output().elements();
  }

  void run(const Tile& tile, const Call& call) const override {
    const View &x = call.inputs[0], &y = call.outputs[0];
    const Index channels = input().channels(), pixels = across_.outputs;
    const bool dense = y.pixel_stride == channels;
    Index held[2] = {-1, -1};
    const auto resampled = [&](Index source) {
      uint16_t* kept = reinterpret_cast<uint16_t*>(call.scratch) + source % 2 * slot_;
      if (std::exchange(held[source % 2], source) == source) return kept;
      const uint8_t* row = x.row<uint8_t>(source);
      if (lane_shares_.empty()) {
        kernel_.across(across_.indices.data(), across_.shares.data(), pixels, channels, row, x.pixel_stride, kept);
      } else {
        kernel_.across_lanes(gather_.view(), lane_shares_.data(), lane_shares_.size() / Gather::kBytes, row, kept);
      }
      return kept;
    };
    for (Index row = tile.rows.begin; row < tile.rows.end; ++row) {
      const uint16_t* top = resampled(source_row(row, 0));
      const uint16_t* bottom = resampled(source_row(row, 1));
      kernel_.down(top, bottom, tilts_[row % rows_.outputs], dense ? 1 : pixels, dense ? pixels * channels : channels,
                   y.row<uint8_t>(row), y.pixel_stride);
    }
  }

 private:
  void plan_lanes() {
    const Index channels = input().channels();
    std::vector<int32_t> offsets;
    for_each_lane({0, across_.outputs}, channels, BilinearPassesKernel::kLanes, 2, [&](Index x, Index c, Index tap) {
      offsets.push_back(static_cast<int32_t>(across_.index(x, tap) * channels + c));
      lane_shares_.push_back(tap ? across_.shares[x].second : across_.shares[x].first);
    });
    gather_ = GatherTable(offsets, 1, input().width() * channels);
  }

  const BilinearPassesKernel& kernel_;
  BilinearTaps across_;
  std::vector<int16_t> tilts_;
  Index slot_;
  GatherTable gather_;
  std::vector<uint8_t> lane_shares_;
};

const Registration direct("resize_bytes_direct", construct<ResizeDirect>);
const Registration in_passes("resize_bytes_in_passes", construct<ResizeInPasses>);

}  // namespace
}  // namespace pineon
