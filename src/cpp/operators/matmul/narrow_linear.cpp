// float32 rows times weights that are held in fewer bits. For many rows, a chunk at a time is widened for the GEMM.
#include <cmath>
#include <cstring>

#include "operators/matmul/linear.hpp"
#include "operators/scratch.hpp"
#include "pineon/kernels/gemm.hpp"
#include "pineon/kernels/narrow.hpp"

namespace pineon {
namespace {

class NarrowLinear final : public Linear {
 public:
  NarrowLinear(const Signature& types, const Attributes& attributes)
      : Linear(types, attributes),
        kernel_(choose_variant<NarrowKernel>(DType::f32, attributes.text("held_as"))),
        gemm_(choose_kernel<GemmKernel>(DType::f32)) {
    const ArrayRef& weights = attributes.array("weights");
    const Index channels = output().channels(), block = attributes.integer("block"), depth = input().channels();
    const bool is_half = kernel_.bits == 16;
    require(input().dtype == DType::f32 && weights.type.dtype == (is_half ? DType::f16 : DType::u8) && depth > 0 &&
                weights.type.shape == std::vector{channels, depth} && gemm_.tile_channels == kNarrowChannels &&
                (block == depth || (!is_half && block > 0 && block < depth && block % kNarrowStep == 0)),
            "narrow_linear: the weights do not fit");
    layout_ = {ceil_div(depth, block), round_up(block, kNarrowStep), 0, false, 0};
    const auto floats = [&](const char* name, Index count) {
      return static_cast<const float*>(attributes.elements(name, DType::f32, count));
    };
    const Index count = channels * layout_.blocks;
    const float *scales = is_half ? nullptr : floats("scales", count),
                *zeros = is_half ? nullptr : floats("zeros", count);
    if (zeros) layout_.zero = zeros[0], layout_.has_zeros = std::count(zeros, zeros + count, zeros[0]) < count;
    const Index head = is_half ? 0 : (1 + layout_.has_zeros) * sizeof(float);
    layout_.panel_bytes =
        kNarrowChannels * (sizeof(float) + layout_.blocks * (head + layout_.block_depth * kernel_.bits / 8));
    packed_ = attributes.cache()->get(kernel_.id.variant, [&] {
      return pack(static_cast<const uint8_t*>(weights.data), scales, zeros, floats("bias", channels));
    });
    describe();
  }

  NarrowLinear(const NarrowLinear& other, const Signature& types)
      : Linear(other, types), kernel_(other.kernel_), gemm_(other.gemm_), layout_(other.layout_) {
    describe();
  }

  std::unique_ptr<Operator> resized(const Signature& types, const Attributes&) const override {
    return std::make_unique<NarrowLinear>(*this, types);
  }

  void run(const Tile& tile, const Call& call) const override {
    for (Index channel = tile.channels.begin; channel < tile.channels.end; channel += chunk_) {
      const Range channels{channel, std::min(channel + chunk_, tile.channels.end)};
      const std::byte* panels = packed_->data() + channel / kNarrowChannels * layout_.panel_bytes;
      widens_ ? run_widened(call, tile.rows, channels, panels) : run_in_place(call, tile.rows, channels, panels);
    }
  }

 private:
  Index padded_depth() const { return layout_.blocks * layout_.block_depth; }

  Bytes pack(const uint8_t* weights, const float* scales, const float* zeros, const float* bias) const {
    const Index depth = input().channels(), bits = kernel_.bits;
    Bytes packed(ceil_div(output().channels(), kNarrowChannels) * layout_.panel_bytes);
    std::memset(packed.data(), 0, packed.size());
    for (Index c = 0; c < output().channels(); ++c) {
      float* to = reinterpret_cast<float*>(packed.data() + c / kNarrowChannels * layout_.panel_bytes);
      const Index lane = c % kNarrowChannels;
      const auto put = [&](const auto& word) { std::memcpy(to + lane, &word, 4), to += kNarrowChannels; };
      put(bias[c]);
      for (Index k = 0; bits == 16 && k < depth; ++k)
        std::memcpy(reinterpret_cast<uint16_t*>(to) + k * kNarrowChannels + lane, weights + 2 * (c * depth + k), 2);
      for (Index block = 0; bits < 16 && block < layout_.blocks; ++block) {
        put(scales[c * layout_.blocks + block]);
        if (layout_.has_zeros) put(zeros[c * layout_.blocks + block]);
        for (Index k = block * layout_.block_depth; k < (block + 1) * layout_.block_depth; k += 32 / bits) {
          uint32_t word = 0;
          for (Index n = 0; n < std::min(32 / bits, depth - k); ++n)
            word |= uint32_t{weights[c * depth + k + n]} << n * bits;
          put(word);
        }
      }
    }
    return packed;
  }

  void describe() {
    const Index rows = output().rows(), depth = padded_depth(), grain = traits_.channel_grain;
    widens_ = rows > 2 * kNarrowRows;
    const Index panel = widens_ ? gemm_.panel_bytes(1, depth) : layout_.panel_bytes;
    chunk_ = std::max(grain, cache_share(4) / 3 / panel * kNarrowChannels / grain * grain);
    widened_ = {traits_, widens_ ? chunk_ / kNarrowChannels * panel + kCacheLine : 0};
    rows_ = {traits_, widens_ ? 0 : kNarrowRows * depth};
    traits_.kernels = {&kernel_.id};
    if (widens_) traits_.kernels.push_back(&gemm_.id);
    const double weights = double(depth) * output().channels();
    traits_.tile_cycles = weights;
    count_work(input().channels(), weights * (1 + rows / gemm_.multiply_adds_per_cycle));
  }

  void run_in_place(const Call& call, Range all, Range channels, const std::byte* panels) const {
    const View& y = call.outputs[0];
    for (Index row = all.begin; row < all.end; row += kNarrowRows) {
      const Range rows{row, std::min(row + kNarrowRows, all.end)};
      for (Index n = 0; n < rows.size(); ++n) {
        float* to = rows_.in(call) + n * padded_depth();
        std::fill(std::copy_n(call.inputs[0].row<float>(row + n), input().channels(), to), to + padded_depth(), 0.0f);
      }
      kernel_.run(layout_, {rows_.in(call), panels, y.row(row) + channels.begin * sizeof(float), y.row_stride,
                            rows.size(), channels.size()});
      finish(call, rows, channels);
    }
  }

  void run_widened(const Call& call, Range all, Range channels, const std::byte* panels) const {
    const Index depth = input().channels();
    // Each panel's padding is overwritten by the next.
    for (Index n = 0; n * kNarrowChannels < channels.size(); ++n)
      kernel_.widen(layout_, panels + n * layout_.panel_bytes,
                    reinterpret_cast<float*>(widened_.in(call) + n * gemm_.panel_bytes(1, depth)));
    const OutputRange unclamped{-INFINITY, INFINITY};
    for (Index row = all.begin; row < all.end; row += kPixelGroup) {
      const Range rows{row, std::min(row + kPixelGroup, all.end)};
      const std::byte* from[kPixelGroup];
      std::byte* to[kPixelGroup];
      for (Index n = 0; n < kPixelGroup; ++n) {
        from[n] = call.inputs[0].row(std::min(row + n, rows.end - 1));
        to[n] = call.outputs[0].row(std::min(row + n, rows.end - 1)) + channels.begin * sizeof(float);
      }
      gemm_.run({from, 1, depth, widened_.in(call), to, nullptr, rows.size(), channels.size(), &unclamped, nullptr});
      finish(call, rows, channels);
    }
  }

  const NarrowKernel& kernel_;
  const GemmKernel& gemm_;
  NarrowLayout layout_;
  bool widens_;
  Index chunk_;
  Scratch<std::byte> widened_;
  Scratch<float> rows_;
};

const Registration registration("narrow_linear", construct<NarrowLinear>);

}  // namespace
}  // namespace pineon
