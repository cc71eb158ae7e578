// The rows that `quantize_rows` makes, times int8 weights.
#include <cstring>

#include "operators/matmul/linear.hpp"
#include "pineon/kernels/dynamic.hpp"

namespace pineon {
namespace {

class DynamicLinear final : public Linear {
 public:
  DynamicLinear(const Signature& types, const Attributes& attributes) : Linear(types, attributes) {
    const ArrayRef& weights = attributes.array("weights");
    const Index channels = output().channels();
    depth_ = weights.type.channels();
    require(weights.type.dtype == DType::i8 && weights.type.shape == std::vector{channels, depth_} && depth_ > 0 &&
                depth_ <= kDeepestDynamic && input().dtype == DType::i32 &&
                input().pixel_bytes() == Index{sizeof(RowGrid)} + steps() * kDynamicStep,
            "dynamic_linear: the weights do not fit");
    const auto floats = [&](const char* name) {
      return static_cast<const float*>(attributes.elements(name, DType::f32, channels));
    };
    const auto* matrix = static_cast<const int8_t*>(weights.data);
    const float* zeros = floats("zeros");
    has_zeros_ = std::any_of(zeros, zeros + channels, std::identity());
    kernel_ = &choose_kernel<DynamicGemmKernel>(
        DType::i8, [&](const DynamicGemmKernel& row) { return !row.adds_pairs || !has_extreme_pair(matrix); });
    packed_ = attributes.cache()->get("dynamic", [&] { return pack(matrix, floats("scales"), zeros, floats("bias")); });
    describe();
  }

  DynamicLinear(const DynamicLinear& other, const Signature& types)
      : Linear(other, types), depth_(other.depth_), has_zeros_(other.has_zeros_), kernel_(other.kernel_) {
    describe();
  }

  std::unique_ptr<Operator> resized(const Signature& types, const Attributes&) const override {
    return std::make_unique<DynamicLinear>(*this, types);
  }

  // A chunk of the weights stays in the second-level cache, and a band of rows in the first.
  void run(const Tile& tile, const Call& call) const override {
    const View &x = call.inputs[0], &y = call.outputs[0];
    const Index band = tile.rows.size() <= 2 * kBandRows ? tile.rows.size() : kBandRows;
    for (Index channel = tile.channels.begin; channel < tile.channels.end; channel += chunk_) {
      const Range channels{channel, std::min(channel + chunk_, tile.channels.end)};
      const std::byte* panels = packed_->data() + channel / kDynamicChannels * panel_bytes();
      for (Index row = tile.rows.begin; row < tile.rows.end; row += band) {
        const Range rows{row, std::min(row + band, tile.rows.end)};
        kernel_->run({x.row(row), panels, y.row(row) + channel * sizeof(float), x.row_stride, y.row_stride, rows.size(),
                      channels.size(), steps(), has_zeros_});
        finish(call, rows, channels);
      }
    }
  }

 private:
  static constexpr Index kBandRows = 8;

  Index steps() const { return ceil_div(depth_, kDynamicStep); }
  Index panel_bytes() const { return sizeof(DynamicHead) + steps() * kDynamicStep * kDynamicChannels; }

  bool has_extreme_pair(const int8_t* weights) const {
    const int8_t* end = weights + output().channels() * depth_;
    for (auto* at = weights; (at = static_cast<const int8_t*>(std::memchr(at, 0x80, end - at))); ++at) {
      const Index k = (at - weights) % depth_;
      if (k % kDynamicStep < 8 && k + 8 < depth_ && at[8] == -128) return true;
    }
    return false;
  }

  Bytes pack(const int8_t* weights, const float* scales, const float* zeros, const float* bias) const {
    Bytes packed(ceil_div(output().channels(), kDynamicChannels) * panel_bytes());
    std::memset(packed.data(), 0, packed.size());
    for (Index c = 0; c < output().channels(); ++c, weights += depth_) {
      auto& head = *reinterpret_cast<DynamicHead*>(packed.data() + c / kDynamicChannels * panel_bytes());
      const Index lane = c % kDynamicChannels;
      int32_t total = 0;
      for (Index k = 0; k < depth_; k += kDynamicStep) {
        int8_t* step = reinterpret_cast<int8_t*>(&head + 1) + k * kDynamicChannels + lane * kDynamicStep;
        k + kDynamicStep <= depth_ ? std::memcpy(step, weights + k, kDynamicStep)
                                   : std::memcpy(step, weights + k, depth_ - k);
        for (Index n = 0; n < kDynamicStep; ++n) total += step[n];
      }
      head.scales[lane] = scales[c], head.zeros[lane] = zeros[c], head.bias[lane] = bias[c];
      head.totals[lane] = total - double(zeros[c]) * depth_;
    }
    return packed;
  }

  void describe() {
    const Index grain = traits_.channel_grain, channels = output().channels();
    const Index chunks = ceil_div(packed_->size(), cache_share(4) * 2 / 3);
    chunk_ = round_up(ceil_div(channels, chunks), grain);
    traits_.kernels = {&kernel_->id};
    count_work(depth_, output().elements() * (1.5 + depth_ / kernel_->multiply_adds_per_cycle));
  }

  Index depth_, chunk_;
  bool has_zeros_;
  const DynamicGemmKernel* kernel_;
};

const Registration registration("dynamic_linear", construct<DynamicLinear>);

}  // namespace
}  // namespace pineon
