// Depthwise convolution, one vector of channels at a time. A panel is the bias, and then the weights column by column.
//
// The square kernels slide along two output rows. Each input column is loaded once and added into every output
// column that it touches, so a 3x3 with a stride of 1 makes 4 loads for 18 multiply-adds, its weights held in
// registers.
#include "pineon/kernels/depthwise.hpp"

#include "kernels/float/packing.hpp"
#include "kernels/simd/several.hpp"
#include "pineon/cpu.hpp"

namespace pineon::PINEON_TARGET {
namespace {

constexpr int kRowsTogether = 2;

Index panel_bytes(const DepthwiseShape& shape) { return (1 + shape.kernel_height * shape.kernel_width) * sizeof(Vec); }

void pack(const Filter& filter, const DepthwiseShape& shape, Range channels, std::byte* panel) {
  Float* to = pack_bias<kLanes>(filter, channels, reinterpret_cast<Float*>(panel));
  const auto* weights = static_cast<const float*>(filter.weights);
  for (Index kx = 0; kx < shape.kernel_width; ++kx)
    for (Index ky = 0; ky < shape.kernel_height; ++ky)
      to = pack_channels<kLanes>(weights + filter.at(channels.begin, ky * shape.kernel_width + kx, 0),
                                 filter.channel_stride, channels.size(), to);
}

// Any kernel. `Pixels` outputs from `x` on, of one row; if there are several, all their taps must be inside.
// A lone one has several `Vectors` of channels instead, so that its sums do not wait for one another.
template <int Pixels, int Vectors = 1>
PINEON_INLINE void any_window(const DepthwiseCall& call, Index row, Index x, Index channel, Index lanes) {
  const DepthwiseShape& shape = *call.shape;
  const Float* weights = reinterpret_cast<const Float*>(call.panels + channel / kLanes * panel_bytes(shape));
  const Index step = Vectors > 1 ? sizeof(Vec) : shape.stride_x * call.input_pixel_stride;
  const Index weights_step = Vectors > 1 ? panel_bytes(shape) : 0;
  Vec sums[Pixels * Vectors];
  const auto each = [](auto visit) PINEON_INLINE_LAMBDA { unroll<Pixels * Vectors>(visit); };
  each([&](auto n) PINEON_INLINE_LAMBDA { sums[n] = load(advance(weights, n * weights_step)); });
  for (Index kx = 0; kx < shape.kernel_width; ++kx) {
    const Index column = x * shape.stride_x + kx * shape.dilation_x - call.left;
    if (Pixels == 1 && size_t(column) >= size_t(call.input_width)) continue;
    for (Index ky = 0; ky < shape.kernel_height; ++ky) {
      const Float* tap = weights + (1 + kx * shape.kernel_height + ky) * kLanes;
      const std::byte* pixel = call.inputs[row * shape.stride_y + ky] + column * call.input_pixel_stride;
      each([&](auto n) PINEON_INLINE_LAMBDA {
        sums[n] = fma(sums[n], load(advance(tap, n * weights_step)),
                      load_part(reinterpret_cast<const Float*>(pixel + n * step) + channel, lanes));
      });
    }
  }
  const Vec low = splat(call.range->low), high = splat(call.range->high);
  auto* out = reinterpret_cast<Float*>(call.outputs[row] + x * call.output_pixel_stride) + channel;
  const Index out_step = Vectors > 1 ? sizeof(Vec) : call.output_pixel_stride;
  each([&](auto n) PINEON_INLINE_LAMBDA { store_part(advance(out, n * out_step), clamp(sums[n], low, high), lanes); });
}

void run_any(const DepthwiseCall& call) {
  constexpr int kPixels = 4, kVectors = 4;
  const DepthwiseShape& shape = *call.shape;
  const Index reach = (kPixels - 1) * shape.stride_x + (shape.kernel_width - 1) * shape.dilation_x;
  for (Index row = 0; row < call.rows; ++row) {
    for (Index x = 0; x < call.output_width;) {
      const Index column = x * shape.stride_x - call.left;
      const bool inside = x + kPixels <= call.output_width && column >= 0 && column + reach < call.input_width;
      Index channel = 0;
      for (; !inside && channel + kVectors * kLanes <= call.channels; channel += kVectors * kLanes)
        any_window<1, kVectors>(call, row, x, channel, kLanes);
      for (; channel < call.channels; channel += kLanes) {
        if (!inside) {
          any_window<1>(call, row, x, channel, call.channels - channel);
        } else if (channel + kLanes <= call.channels) {
          any_window<kPixels>(call, row, x, channel, kLanes);
        } else {
          any_window<kPixels>(call, row, x, channel, call.channels - channel);
        }
      }
      x += inside ? kPixels : 1;
    }
  }
}

enum class Bounds { none, low, both };

// `Ahead` is how many bytes beyond each load to fetch: the next line of channels, or a few narrow pixels on.
template <int K, int Stride, int Rows, Bounds kBounds, int Ahead>
class Slider {
 public:
  // Output columns `xs` of every whole vector of channels.
  static void run(const DepthwiseCall& call, Range xs) {
    Slider s(call);
    const Index first_column = xs.begin * Stride - call.left, vectors = size_t(call.channels) / kLanes;
    const Index in_offset = first_column * s.in_stride_, out_offset = xs.begin * s.out_stride_;
    for (Index v = 0; v < vectors; ++v) {
      s.panel_ = reinterpret_cast<const Float*>(call.panels) + v * (1 + K * K) * kLanes;
      s.column_ = first_column;
      unroll<kInputRows>([&](auto r) PINEON_INLINE_LAMBDA {
        s.in_[r] = reinterpret_cast<uintptr_t>(call.inputs[r]) + in_offset + v * sizeof(Vec);
      });
      unroll<Rows>([&](auto r) PINEON_INLINE_LAMBDA {
        s.out_[r] = reinterpret_cast<Float*>(call.outputs[r] + out_offset) + v * kLanes;
      });
      s.slide(xs.size());
    }
  }

 private:
  static constexpr int kInputRows = (Rows - 1) * Stride + K;
  static constexpr int kOpen = (K + Stride - 1) / Stride;  // output columns that are being summed at once
  static constexpr bool kHoldsWeights = K == 3;

  explicit Slider(const DepthwiseCall& call)
      : low_(splat(call.range->low)),
        high_(splat(call.range->high)),
        width_(call.input_width),
        in_stride_(call.input_pixel_stride),
        out_stride_(call.output_pixel_stride) {}

  PINEON_INLINE void slide(Index outputs) {
    constexpr int kPanelBytes = (1 + K * K) * sizeof(Vec);
    bias_ = load(panel_);
    unroll<(kPanelBytes + 63) / 64>([&](auto line) PINEON_INLINE_LAMBDA { prefetch<kPanelBytes + 64 * line>(panel_); });
    if constexpr (kHoldsWeights)
      unroll<K * K>([&](auto n) PINEON_INLINE_LAMBDA { held_[n] = load(panel_ + (1 + n) * kLanes); });
    unroll<K - Stride>([&](auto column) PINEON_INLINE_LAMBDA { add_column<column>(); });
    for (bool more = true; more;) {
      unroll<kOpen>([&](auto slot) PINEON_INLINE_LAMBDA {
        if (!more) return;
        unroll<Stride>([&](auto n) PINEON_INLINE_LAMBDA { add_column<K - Stride + slot * Stride + n>(); });
        unroll<Rows>([&](auto r) PINEON_INLINE_LAMBDA {
          const Vec raised = kBounds == Bounds::none ? sums_[slot][r] : max(sums_[slot][r], low_);
          store(out_[r], kBounds == Bounds::both ? min(raised, high_) : raised);
          out_[r] = advance(out_[r], out_stride_);
        });
        more = --outputs > 0;
      });
    }
  }

  // Half precision is for cores with loads to spare, where a copy would take a multiply-add's place.
  PINEON_INLINE Vec fresh_bias() const {
    return kFloat == DType::f16 ? fresh(*reinterpret_cast<const Vec*>(panel_)) : bias_;
  }

  // `Column` counts from the first output's window, and output x is summed in slot x % kOpen.
  template <int Column>
  PINEON_INLINE void add_column() {
    if constexpr (Column % Stride == 0)
      unroll<Rows>([&](auto r) PINEON_INLINE_LAMBDA { sums_[Column / Stride % kOpen][r] = fresh_bias(); });
    if (__builtin_expect(size_t(column_++) < size_t(width_), true)) {
      Vec x[kInputRows];
      PINEON_UNROLLED for (int r = 0; r < kInputRows; ++r) { x[r] = load(reinterpret_cast<const Float*>(in_[r])); }
      // Each row reaches the next line during a different one of this line's vectors, so the fetches do not queue.
      unroll<kInputRows>(
          [&](auto r) PINEON_INLINE_LAMBDA { prefetch<Ahead - r % 4 * 16>(reinterpret_cast<const Float*>(in_[r])); });
      if constexpr (!kHoldsWeights) pin(panel_);  // or the compiler loads them all ahead, and spills
      PINEON_UNROLLED for (int ky = 0; ky < K; ++ky) {
        PINEON_UNROLLED for (int output = Column / Stride - kOpen + 1; output <= Column / Stride; ++output) {
          const int kx = Column - output * Stride;
          if (output < 0 || kx >= K) continue;
          const Vec w = kHoldsWeights ? held_[kx * K + ky] : load(panel_ + (1 + kx * K + ky) * kLanes);
          PINEON_UNROLLED for (int r = 0; r < Rows; ++r) sums_[output % kOpen][r] =
              fma_here(sums_[output % kOpen][r], w, x[r * Stride + ky]);
        }
      }
    }
    PINEON_UNROLLED for (int r = 0; r < kInputRows; ++r) in_[r] += in_stride_, pin(in_[r]);
  }

  Vec low_, high_, bias_, held_[K * K], sums_[kOpen][Rows];
  const Float* panel_;
  uintptr_t in_[kInputRows];  // not pointers, since they pass over padding that lies outside any array
  Float* out_[Rows];
  Index column_, width_, in_stride_, out_stride_;
};

// Each cache line is visited once for each of its vectors, so the columns go in blocks whose lines stay in the
// first-level cache. A pixel stride with a large power of two in it can use only some of that cache's sets.
// A core's own second cache is near enough to serve as the first.
Index columns_together(const DepthwiseCall& call, int input_rows) {
  const Index alignment = call.input_pixel_stride & -call.input_pixel_stride;
  const Index lines = (alignment <= 128 ? 144 : 40) * (cpu().own_l2_bytes ? 8 : 1);
  return std::max<Index>(7, lines / (input_rows * call.shape->stride_x));
}

template <int K, int Stride, int Ahead>
auto slider_for(const DepthwiseCall& call) {
  if (call.rows == 1) return Slider<K, Stride, 1, Bounds::both, Ahead>::run;
  if constexpr (K == 3 && kIsa != Isa::scalar) {
    if (call.range->high == __builtin_inff())
      return call.range->low == -__builtin_inff() ? Slider<K, Stride, kRowsTogether, Bounds::none, Ahead>::run
                                                  : Slider<K, Stride, kRowsTogether, Bounds::low, Ahead>::run;
  }
  return Slider<K, Stride, kRowsTogether, Bounds::both, Ahead>::run;
}

template <int K, int Stride>
void whole_vectors(const DepthwiseCall& call) {
  constexpr int kNextLine = 64, kFewPixels = K == 3 && kIsa != Isa::scalar ? 448 : kNextLine;
  const auto slide =
      call.input_pixel_stride <= 128 ? slider_for<K, Stride, kFewPixels>(call) : slider_for<K, Stride, kNextLine>(call);
  const Index blocks = ceil_div(call.output_width, columns_together(call, (call.rows - 1) * Stride + K));
  const Index block = ceil_div(call.output_width, blocks);
  for (Index x = 0; x < call.output_width; x += block) slide(call, {x, std::min(x + block, call.output_width)});
}

// Channels that do not fill a vector are made with some before them, which come out as they were.
template <int K, int Stride>
void last_vector(const DepthwiseCall& call) {
  constexpr int kPanel = (1 + K * K) * kLanes;
  const Index rest = size_t(call.channels) % kLanes, offset = (call.channels - kLanes) * sizeof(Float);
  const Float* ragged = reinterpret_cast<const Float*>(call.panels) + size_t(call.channels) / kLanes * kPanel;
  alignas(Vec) Float panel[kPanel];
  for (int n = 0; n < kPanel; n += kLanes) {
    Float both[2 * kLanes];
    store(both, load(ragged - kPanel + n)), store(both + kLanes, load(ragged + n));
    store(panel + n, load(both + rest));
  }
  const std::byte* inputs[(kRowsTogether - 1) * Stride + K];
  std::byte* outputs[kRowsTogether];
  for (Index r = 0; r < (call.rows - 1) * Stride + K; ++r) inputs[r] = call.inputs[r] + offset;
  for (Index r = 0; r < call.rows; ++r) outputs[r] = call.outputs[r] + offset;
  DepthwiseCall last = call;
  last.inputs = inputs, last.outputs = outputs, last.channels = kLanes;
  last.panels = reinterpret_cast<const std::byte*>(panel);
  whole_vectors<K, Stride>(last);
}

template <int K, int Stride>
void run_square(const DepthwiseCall& call) {
  if (call.channels < kLanes) return run_any(call);
  whole_vectors<K, Stride>(call);
  if (size_t(call.channels) % kLanes) last_vector<K, Stride>(call);
}

template <int K, int Stride>
bool is_square(const Filter&, const DepthwiseShape& s) {
  return s.kernel_height == K && s.kernel_width == K && s.stride_y == Stride && s.stride_x == Stride &&
         s.dilation_x == 1;
}

template <int K, int Stride>
constexpr DepthwiseKernel square(const char* name) {
  return {{DepthwiseKernel::kFamily, name, kIsa, kFloat},
          kRowsTogether,
          kLanes,
          (kFloat == DType::f16 ? 1.1f : 0.55f) * kLanes,
          panel_bytes,
          pack,
          run_square<K, Stride>,
          nullptr,
          is_square<K, Stride>};
}

constexpr DepthwiseKernel kRows[] = {
    square<3, 1>("3x3"),
    square<3, 2>("3x3s2"),
#if defined(PINEON_SCHEDULED)
    square<5, 1>("5x5"),
    square<5, 2>("5x5s2"),
    square<7, 1>("7x7"),
#endif
    {{DepthwiseKernel::kFamily, "any", kIsa, kFloat}, 1, kLanes, 0.3f * kLanes, panel_bytes, pack, run_any},
};
PINEON_KERNELS(kRows);

}  // namespace
}  // namespace pineon::PINEON_TARGET
