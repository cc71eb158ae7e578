// The rows that `quantize_rows` makes, times 8-bit weights, which are held as int8.
#include <cstring>

#include "operators/common/matrix.hpp"
#include "operators/matmul/linear.hpp"
#include "pineon/kernels/dynamic.hpp"

namespace pineon {
namespace {

class DynamicLinear final : public Linear {
 public:
  DynamicLinear(const Signature& types, const Attributes& attributes) : Linear(types, attributes) {
    const Index channels = output().channels();
    depth_ = weights_.channels();
    require(size_of(weights_.dtype) == 1 && weights_.shape == std::vector{channels, depth_} && depth_ > 0 &&
                depth_ <= kDeepestDynamic && input().dtype == DType::i32 &&
                input().pixel_bytes() == Index{sizeof(RowGrid)} + steps() * kDynamicStep,
            "dynamic_linear: the weights do not fit");
    packed_ = attributes.packed("dynamic", sizeof(Summary) + ceil_div(channels, kDynamicChannels) * panel_bytes(),
                                [&](std::byte* to) { pack(attributes, to); });
    const auto& summary = *reinterpret_cast<const Summary*>(packed_->data());
    has_zeros_ = summary.zeros;
    kernel_ = &choose_kernel<DynamicGemmKernel>(
        DType::i8, [&](const DynamicGemmKernel& row) { return !row.adds_pairs || !summary.extreme_pairs; });
    describe();
  }

  DynamicLinear(const DynamicLinear& other, const Signature& types)
      : Linear(other, types), depth_(other.depth_), has_zeros_(other.has_zeros_), kernel_(other.kernel_) {
    describe();
  }

  std::unique_ptr<Operator> resized(const Signature& types, const Attributes&) const override {
    return std::make_unique<DynamicLinear>(*this, types);
  }

  TensorType unpacked_type(std::string_view array) const override {
    require(array == "weights", "this layer cannot give that back");
    return weights_;
  }

  void unpack(std::string_view, Index channel, std::byte* row) const override {
    const std::byte* from = packed_->data() + weights_offset(channel);
    for (Index k = 0; k < depth_; ++k)
      row[k] = from[k / kDynamicStep * kDynamicStep * kDynamicChannels + k % kDynamicStep] ^ std::byte(sign_flip());
  }

  // A chunk of the weights stays in the second-level cache, and a band of rows in the first.
  void run(const Tile& tile, const Call& call) const override {
    const View &x = call.inputs[0], &y = call.outputs[0];
    const Index band = tile.rows.size() <= 2 * kBandRows ? tile.rows.size() : kBandRows;
    for (Index channel = tile.channels.begin; channel < tile.channels.end; channel += chunk_) {
      const Range channels{channel, std::min(channel + chunk_, tile.channels.end)};
      const std::byte* panels = packed_->data() + panel_offset(channel);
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

  // It comes before the panels, and says whether any of them has these.
  struct alignas(kCacheLine) Summary {
    uint8_t zeros, extreme_pairs;
  };

  Index steps() const { return ceil_div(depth_, kDynamicStep); }
  Index panel_bytes() const { return sizeof(DynamicHead) + steps() * kDynamicStep * kDynamicChannels; }

  Index panel_offset(Index channel) const { return sizeof(Summary) + channel / kDynamicChannels * panel_bytes(); }
  Index weights_offset(Index channel) const {
    return panel_offset(channel) + sizeof(DynamicHead) + channel % kDynamicChannels * kDynamicStep;
  }
  uint8_t sign_flip() const { return weights_.dtype == DType::u8 ? 0x80 : 0; }

  // Gives the sum of the steps. Blocks of a fixed size get vectorised.
  int32_t pack_channel(const std::byte* weights, std::byte* to, Summary& summary) const {
    const uint8_t flip = sign_flip();
    int32_t total = 0;
    uint8_t extreme[kDynamicStep / 2] = {};
    for (Index k = 0; k < depth_; k += kDynamicStep, to += kDynamicStep * kDynamicChannels) {
      int8_t step[kDynamicStep];
      if (k + kDynamicStep <= depth_) {
        std::memcpy(step, weights + k, sizeof step);
      } else {
        std::memset(step, flip, sizeof step);
        std::memcpy(step, weights + k, depth_ - k);
      }
      int16_t sum = 0;
      for (int8_t& weight : step) weight ^= flip, sum += weight;
      for (Index n = 0; n < kDynamicStep / 2; ++n) extreme[n] |= (step[n] == -128) & (step[n + 8] == -128);
      total += sum;
      std::memcpy(to, step, sizeof step);
    }
    summary.extreme_pairs |= std::ranges::max(extreme);
    return total;
  }

  void pack(const Attributes& attributes, std::byte* to) const {
    const Index channels = output().channels();
    const auto floats = [&](const char* name) {
      return static_cast<const float*>(attributes.elements(name, DType::f32, channels));
    };
    const float *scales = floats("scales"), *zeros = floats("zeros"), *bias = floats("bias");
    auto& summary = *reinterpret_cast<Summary*>(to);
    Matrix matrix(attributes, kOutputsAtOnce);
    for (Index first = 0; first < channels; first += kOutputsAtOnce) {
      const Index end = std::min(first + kOutputsAtOnce, channels);
      const std::byte* weights = matrix.rows({first, end});
      for (Index c = first; c < end; ++c, weights += depth_) {
        auto& head = *reinterpret_cast<DynamicHead*>(to + panel_offset(c));
        const Index lane = c % kDynamicChannels;
        const float zero = zeros[c] - sign_flip();
        head.scales[lane] = scales[c], head.zeros[lane] = zero, head.bias[lane] = bias[c];
        head.totals[lane] = pack_channel(weights, to + weights_offset(c), summary) - double(zero) * depth_;
        summary.zeros |= zero != 0;
      }
    }
  }

  void describe() {
    const Index grain = traits_.channel_grain, channels = output().channels();
    const Index chunks = ceil_div(packed_->size(), cache_share() * 2 / 3);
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
