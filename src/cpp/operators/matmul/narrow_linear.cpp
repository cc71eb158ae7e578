// float32 rows times weights that are held in fewer bits. For many rows, a chunk at a time is widened for the GEMM.
#include <cstring>

#include "base/halves.hpp"
#include "operators/common/matrix.hpp"
#include "operators/common/pixel_pointers.hpp"
#include "operators/common/scratch.hpp"
#include "operators/matmul/linear.hpp"
#include "pineon/kernels/narrow.hpp"

namespace pineon {
namespace {

// Integers are held less their "least". With "paired", they come two to a byte, the low half first, in whole blocks.
// A "zero" that all the blocks share takes the place of "zeros". Halves may come as float32, and
// bfloat16 comes as uint16. Either can give a row's "values" in float32.
class NarrowLinear final : public Linear {
 public:
  NarrowLinear(const Signature& types, const Attributes& attributes)
      : Linear(types, attributes),
        kernel_(choose_variant<NarrowKernel>(DType::f32, attributes.text("held_as"))),
        gemm_(choose_kernel<GemmKernel>(DType::f32)),
        least_(attributes.integer("least", 0)),
        is_paired_(attributes.integer("paired", 0)) {
    const Index channels = output().channels(), block = attributes.integer("block"), depth = input().channels();
    const bool is_half = kernel_.bits == 16;
    const bool has_its_dtype = !is_half        ? size_of(weights_.dtype) == 1
                               : is_bfloat16() ? weights_.dtype == DType::u16
                                               : weights_.dtype == DType::f16 || weights_.dtype == DType::f32;
    require(input().dtype == DType::f32 && depth > 0 && gemm_.tile_channels == kNarrowChannels && has_its_dtype &&
                (block == depth || (!is_half && block > 0 && block < depth && block % kNarrowStep == 0)),
            "narrow_linear: the types do not fit");
    layout_ = {ceil_div(depth, block), round_up(block, kNarrowStep), 0, !is_half && !attributes.has("zero"),
               float(attributes.real("zero", 0)) - least_};
    require(weights_.shape == std::vector{channels, is_paired_ ? padded_depth() / 2 : depth} &&
                (!is_paired_ || kernel_.bits == 4),
            "narrow_linear: the weights do not fit");
    const Index head = is_half ? 0 : (1 + layout_.has_zeros) * sizeof(float);
    layout_.panel_bytes =
        kNarrowChannels * (sizeof(float) + layout_.blocks * (head + layout_.block_depth * kernel_.bits / 8));
    const std::string format = std::string(kernel_.id.variant) + (layout_.has_zeros ? " with zeros" : "");
    packed_ = attributes.packed(format, ceil_div(channels, kNarrowChannels) * layout_.panel_bytes,
                                [&](std::byte* to) { pack(attributes, to); });
    describe();
  }

  NarrowLinear(const NarrowLinear& other, const Signature& types)
      : Linear(other, types),
        kernel_(other.kernel_),
        gemm_(other.gemm_),
        least_(other.least_),
        is_paired_(other.is_paired_),
        layout_(other.layout_) {
    describe();
  }

  std::unique_ptr<Operator> resized(const Signature& types, const Attributes&) const override {
    return std::make_unique<NarrowLinear>(*this, types);
  }

  TensorType unpacked_type(std::string_view array) const override {
    if (array == "weights") return weights_;
    require(array == (kernel_.bits < 16 ? "scales" : "values"), "this layer cannot give that back");
    return {DType::f32, {output().channels(), kernel_.bits < 16 ? layout_.blocks : input().channels()}};
  }

  void unpack(std::string_view array, Index channel, std::byte* row) const override {
    const std::byte* panel = packed_->data() + channel / kNarrowChannels * layout_.panel_bytes;
    const Index lane = channel % kNarrowChannels;
    if (array == "scales") {
      for (Index block = 0; block < layout_.blocks; ++block)
        std::memcpy(row + 4 * block, panel + scale_at(block, lane), 4);
    } else if (weights_.dtype == DType::f32 || array == "values") {
      const bool is_high_half = is_bfloat16();
      for (Index k = 0; k < input().channels(); ++k) {
        const uint32_t bits = *reinterpret_cast<const uint16_t*>(panel + half_at(k, lane));
        reinterpret_cast<float*>(row)[k] = is_high_half ? std::bit_cast<float>(bits << 16) : value_of_half(bits);
      }
    } else if (kernel_.bits == 16) {
      for (Index k = 0; k < input().channels(); ++k) std::memcpy(row + 2 * k, panel + half_at(k, lane), 2);
    } else {
      for_each_word(lane, [&](Index k, Index offset) {
        uint32_t word;
        std::memcpy(&word, panel + offset, 4);
        if (is_paired_) return void(std::memcpy(row + k / 2, &word, 4));
        for (Index n = 0; n < steps_in_word(k); ++n, word >>= kernel_.bits)
          row[k + n] = std::byte((word & ((1 << kernel_.bits) - 1)) + least_);
      });
    }
  }

  void run(const Tile& tile, const Call& call) const override {
    for (Index channel = tile.channels.begin; channel < tile.channels.end; channel += chunk_) {
      const Range channels{channel, std::min(channel + chunk_, tile.channels.end)};
      const std::byte* panels = packed_->data() + channel / kNarrowChannels * layout_.panel_bytes;
      widens_ ? run_widened(call, tile.rows, channels, panels) : run_in_place(call, tile.rows, channels, panels);
    }
  }

 private:
  bool is_bfloat16() const { return std::string_view(kernel_.id.variant) == "bfloat16"; }
  Index padded_depth() const { return layout_.blocks * layout_.block_depth; }

  // Offsets within a panel, whose lines have a word for each channel.
  static constexpr Index kLine = kNarrowChannels * 4;
  static Index half_at(Index k, Index lane) { return kLine + (k * kNarrowChannels + lane) * 2; }
  Index scale_at(Index block, Index lane) const {
    return kLine + block * ((layout_.panel_bytes - kLine) / layout_.blocks) + lane * 4;
  }

  // Calls `visit(its first step, its offset)` on each word of a channel's steps.
  template <class Visit>
  void for_each_word(Index lane, Visit visit) const {
    for (Index block = 0, k = 0, steps = 32 / kernel_.bits; block < layout_.blocks; ++block)
      for (Index offset = scale_at(block, lane) + (1 + layout_.has_zeros) * kLine;
           k < (block + 1) * layout_.block_depth; k += steps, offset += kLine)
        visit(k, offset);
  }

  Index steps_in_word(Index first) const { return std::min<Index>(32 / kernel_.bits, input().channels() - first); }

  void pack_weights(const std::byte* weights, Index lane, std::byte* panel) const {
    if (weights_.dtype == DType::f32) {
      for (Index k = 0; k < input().channels(); ++k)
        *reinterpret_cast<uint16_t*>(panel + half_at(k, lane)) = half_of(reinterpret_cast<const float*>(weights)[k]);
      return;
    }
    if (kernel_.bits == 16) {
      for (Index k = 0; k < input().channels(); ++k) std::memcpy(panel + half_at(k, lane), weights + 2 * k, 2);
      return;
    }
    for_each_word(lane, [&](Index k, Index offset) {
      if (is_paired_) return void(std::memcpy(panel + offset, weights + k / 2, 4));
      uint32_t word = 0;
      for (Index n = 0; n < steps_in_word(k); ++n)
        word |= uint32_t{uint8_t(uint8_t(weights[k + n]) - least_)} << n * kernel_.bits;
      std::memcpy(panel + offset, &word, 4);
    });
  }

  void pack(const Attributes& attributes, std::byte* to) const {
    const Index channels = output().channels(), blocks = kernel_.bits == 16 ? 0 : layout_.blocks;
    const auto floats = [&](const char* name, Index count) {
      return count ? static_cast<const float*>(attributes.elements(name, DType::f32, channels * count)) : nullptr;
    };
    const float *bias = floats("bias", 1), *scales = floats("scales", blocks),
                *zeros = floats("zeros", layout_.has_zeros * blocks);
    Matrix matrix(attributes, kOutputsAtOnce);
    for (Index first = 0; first < channels; first += kOutputsAtOnce) {
      const Index end = std::min(first + kOutputsAtOnce, channels);
      const std::byte* weights = matrix.rows({first, end});
      for (Index c = first; c < end; ++c, weights += weights_.pixel_bytes()) {
        std::byte* panel = to + c / kNarrowChannels * layout_.panel_bytes;
        const Index lane = c % kNarrowChannels;
        const auto put = [&](Index offset, float value) { std::memcpy(panel + offset, &value, 4); };
        put(lane * 4, bias[c]);
        for (Index block = 0; block < blocks; ++block) {
          put(scale_at(block, lane), scales[c * blocks + block]);
          if (zeros) put(scale_at(block, lane) + kLine, zeros[c * blocks + block] - least_);
        }
        pack_weights(weights, lane, panel);
      }
    }
  }

  void describe() {
    const Index rows = output().rows(), depth = padded_depth(), grain = traits_.channel_grain;
    widens_ = rows > 2 * kNarrowRows;
    const Index panel = widens_ ? gemm_.panel_bytes(1, depth) : layout_.panel_bytes;
    chunk_ = std::max(grain, cache_share() / 3 / panel * kNarrowChannels / grain * grain);
    widened_ = {traits_, widens_ ? chunk_ / kNarrowChannels * panel + kPanelOverread : 0};
    rows_ = {traits_, widens_ ? 0 : kNarrowRows * depth};
    traits_.kernels = {&kernel_.id};
    if (widens_) traits_.kernels.push_back(&gemm_.id);
    const double weights = double(depth) * output().channels();
    traits_.tile_cycles = weights;
    count_work(input().channels(), weights * (1 + rows / gemm_.rate()));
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
    const View &x = call.inputs[0], &y = call.outputs[0];
    for (Index row = all.begin; row < all.end; row += kPixelGroup) {
      const Range rows{row, std::min(row + kPixelGroup, all.end)};
      const TargetRows to{y.row(row) + channels.begin * sizeof(float), y.row_stride};
      multiply_rows(gemm_, {{x.row(row), x.row_stride}, to, rows.size(), depth, channels.size(), widened_.in(call)});
      finish(call, rows, channels);
    }
  }

  const NarrowKernel& kernel_;
  const GemmKernel& gemm_;
  const int16_t least_;
  const bool is_paired_;
  NarrowLayout layout_;
  bool widens_;
  Index chunk_;
  Scratch<std::byte> widened_;
  Scratch<float> rows_;
};

const Registration registration("narrow_linear", construct<NarrowLinear>);

}  // namespace
}  // namespace pineon
