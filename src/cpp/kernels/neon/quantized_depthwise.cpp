// 8-bit depthwise convolution without the dot product: 8 channels at a time, sliding along the row.
#include "kernels/bytes/finishers.hpp"
#include "kernels/bytes/taps.hpp"

namespace pineon::PINEON_TARGET {
namespace {

constexpr int kChannels = 8;
using Head = PanelHead<kChannels>;

// Inputs and weights as int16. It takes any weights, and two multiplies for each tap.
template <class T>
struct Widened {
  using Element = T;
  using Weight = int16_t;
  using Vector = int16x8_t;
  static constexpr bool kPaired = false;

  static Vector input(int8x8_t x) {
    return std::is_signed_v<T> ? vmovl_s8(x) : vreinterpretq_s16_u16(vmovl_u8(vreinterpret_u8_s8(x)));
  }
  static Vector weight(const Head& head, Index tap) { return vld1q_s16(head.weights<Weight>() + tap * kChannels); }
  static bool suits(const Filter&, Index) { return true; }
};

// One multiply for each tap, with two taps summed in 16 bits. The widening additions can use the other vector pipe.
struct Paired {
  using Element = int8_t;
  using Weight = int8_t;
  using Vector = int8x8_t;
  static constexpr bool kPaired = true;

  static Vector input(int8x8_t x) { return x; }
  static Vector weight(const Head& head, Index tap) { return vld1_s8(head.weights<Weight>() + tap * kChannels); }
  static bool suits(const Filter& filter, Index channels) {
    return zeros_are(filter, channels, 0) && pairs_fit_16_bits(filter, channels);
  }
};

// The sums of a few pixels, to which taps are added in order.
template <class Method, int kPixels>
struct Accumulators {
  int32x4_t low[kPixels], high[kPixels];
  int16x8_t pair[kPixels];

  void start(int32x4_t low_bias, int32x4_t high_bias) {
    unrolled<kPixels>([&]<int p> { low[p] = low_bias, high[p] = high_bias; });
  }

  // `input.operator()<p>()` gives pixel p's input for this tap.
  template <int kTap, int kTaps, class Input>
  void add(Input input, typename Method::Vector weight) {
    if constexpr (!Method::kPaired) {
      unrolled<kPixels>([&]<int p> {
        low[p] = here(add_low_products(low[p], input.template operator()<p>(), weight));
        high[p] = here(add_high_products(high[p], input.template operator()<p>(), weight));
      });
    } else if constexpr (kTap % 2 == 1) {
      unrolled<kPixels>([&]<int p> { pair[p] = here(vmlal_s8(pair[p], input.template operator()<p>(), weight)); });
    } else {
      // A pair is widened only after the next has begun, by when it is ready.
      [[maybe_unused]] int16x8_t done[kPixels];
      unrolled<kPixels>([&]<int p> {
        if constexpr (kTap > 0) done[p] = pair[p];
        pair[p] = here(vmull_s8(input.template operator()<p>(), weight));
      });
      if constexpr (kTap > 0) widen(done);
    }
    if constexpr (Method::kPaired && kTap + 1 == kTaps) widen(pair);
  }

  void widen(const int16x8_t* pairs) {
    unrolled<kPixels>([&]<int p> {
      low[p] = here(vaddw_s16(low[p], vget_low_s16(pairs[p])));
      high[p] = here(add_upper(high[p], pairs[p]));
    });
  }

  Sums two_pixels(int p) const { return {low[p], high[p], low[p + 1], high[p + 1]}; }
};

// Some channels of the input's rows, with the padding at their ends.
template <class Method>
struct Source {
  Index stride, width, first, count;
  int8x8_t zero;

  Source(const DepthwiseCall& call, Index first_channel, Index channels)
      : stride(call.input_pixel_stride),
        width(call.input_width),
        first(first_channel),
        count(channels),
        zero(vdup_n_s8(static_cast<int8_t>(call.range->input_zero))) {}

  bool holds(Index x) const { return static_cast<size_t>(x) < static_cast<size_t>(width); }
  auto inside(const std::byte* row, Index offset) const {
    return Method::input(vld1_s8(reinterpret_cast<const int8_t*>(row + offset)));
  }
  auto anywhere(const std::byte* row, Index x) const {
    return Method::input(holds(x) ? vget_low_s8(load_bytes(row + x * stride + first, count)) : zero);
  }
};

template <class Method>
using Layout = TapWeights<typename Method::Weight, kChannels>;

// Any kernel height; 4 pixels at a time. With kWidth > 0, each input is loaded once for all the taps of its row.
template <class Method, int kWidth, int kStride>
[[gnu::flatten]] void by_rows(const DepthwiseCall& call) {
  constexpr int kPixels = 4;
  const DepthwiseShape shape = *call.shape;
  const auto panel = [&](const Head& head, Index first, Index count) {
    const Source<Method> source(call, first, count);
    const GeneralFinisher<typename Method::Element> finisher{head, count, byte_range(*call.range)};
    const Index span = (kPixels - 1) * shape.stride_x + (shape.kernel_width - 1) * shape.dilation_x;
    for (Index ox = 0; ox < call.output_width; ox += kPixels) {
      const Index ix = ox * shape.stride_x - call.left;
      Accumulators<Method, kPixels> sums;
      sums.start(vld1q_s32(head.bias), vld1q_s32(head.bias + 4));
      const auto add_rows = [&](auto load) {
        for (Index ky = 0, tap = 0; ky < shape.kernel_height; ++ky, tap += shape.kernel_width) {
          const std::byte* row = call.inputs[ky];
          if constexpr (kWidth > 0) {
            typename Method::Vector x[(kPixels - 1) * kStride + kWidth];
            unrolled<std::size(x)>([&]<int n> { x[n] = load(row, ix + n); });
            unrolled<kWidth>([&]<int kx> {
              sums.template add<kx, kWidth>([&]<int p> { return x[p * kStride + kx]; }, Method::weight(head, tap + kx));
            });
          } else {
            for (Index kx = 0; kx < shape.kernel_width; ++kx) {
              typename Method::Vector x[kPixels];
              unrolled<kPixels>([&]<int p> { x[p] = load(row, ix + p * shape.stride_x + kx * shape.dilation_x); });
              sums.template add<0, 1>([&]<int p> { return x[p]; }, Method::weight(head, tap + kx));
            }
          }
        }
      };
      if (count == kChannels && source.holds(ix) && source.holds(ix + span)) {
        add_rows([&](const std::byte* row, Index x) { return source.inside(row, x * source.stride + first); });
      } else {
        add_rows([&](const std::byte* row, Index x) { return source.anywhere(row, x); });
      }
      // Pixels past the row's end go to a spare one.
      alignas(16) std::byte spare[kChannels * 4];
      const auto to = [&](Index x) {
        return x < call.output_width ? call.outputs[0] + x * call.output_pixel_stride + first * head.output_size()
                                     : spare;
      };
      unrolled<kPixels / 2>([&]<int n> { finisher.take(sums.two_pixels(2 * n), to(ox + 2 * n), to(ox + 2 * n + 1)); });
    }
  };
  for_panels<kChannels>(call.panels, Layout<Method>::panel_bytes(shape), call.channels, panel);
}

#if defined(__aarch64__)
// 3x3, two pixels at a time. Registers: 9 weights, 2 biases, 3 for requantising, 4 sums, 4 pairs and up to 9 inputs.
template <class Method, int kStride, class Finisher>
void slide(const DepthwiseCall& call, const Head& head, const Source<Method>& source, Range pixels, std::byte* spare,
           Finisher& finisher) {
  using Vector = typename Method::Vector;
  constexpr int kColumns = 3 + kStride, kKept = 3 - kStride;  // under two pixels, and shared with the next two
  const std::byte* const rows[3] = {call.inputs[0], call.inputs[1], call.inputs[2]};
  const Index step = call.output_pixel_stride;
  Vector weights[3][3], x[kColumns][3];
  unrolled<9>([&]<int n> { weights[n % 3][n / 3] = Method::weight(head, n); });
  Index ix = pixels.begin * kStride - call.left, left = pixels.size();
  std::byte* to = call.outputs[0] + pixels.begin * step + source.first * head.output_size();
  const auto load_anywhere = [&]<int kColumn> {
    if (source.holds(ix + kColumn) && source.count == kChannels) [[likely]] {
      unrolled<3>(
          [&]<int ky> { x[kColumn][ky] = source.inside(rows[ky], (ix + kColumn) * source.stride + source.first); });
    } else {
      unrolled<3>([&]<int ky> { x[kColumn][ky] = source.anywhere(rows[ky], ix + kColumn); });
    }
  };
  unrolled<kKept>(load_anywhere);

  const auto two_pixels = [&](auto load, std::byte* second) {
    Accumulators<Method, 2> sums;
    unrolled<9>([&]<int kTap> {
      constexpr int kx = kTap / 3, ky = kTap % 3;
      if constexpr (kTap == 0) unrolled<kStride + 1 - kKept>([&]<int n> { load.template operator()<kKept + n>(); });
      if constexpr (kTap == 0) sums.start(vld1q_s32(head.bias), vld1q_s32(head.bias + 4));
      if constexpr (ky == 2 && kx < 2) load.template operator()<kStride + kx + 1>();
      sums.template add<kTap, 9>([&]<int p> { return x[p * kStride + kx][ky]; }, weights[kx][ky]);
      unrolled<2>([&]<int n> { finisher.template stage<2 * kTap + n>(); });
    });
    finisher.take(sums.two_pixels(0), to, second);
    unrolled<3 * kKept>([&]<int n> { x[n / 3][n % 3] = x[2 * kStride + n / 3][n % 3]; });
    ix += 2 * kStride, to += 2 * step, left -= 2;
  };
  // Edges are few: columns past the left one are real unless the padding is unusually wide.
  if (source.count == kChannels && ix + kKept >= 0) {
    Index offset = (ix + kKept) * source.stride + source.first;
    const auto load_inside = [&]<int kColumn> {
      unrolled<3>([&]<int ky> { x[kColumn][ky] = here(source.inside(rows[ky], offset)); });
      offset += source.stride;
    };
    for (Index n = std::min(left / 2, (source.width - ix - kKept) / (2 * kStride)); n > 0; --n)
      two_pixels(load_inside, to + step);
  }
  while (left > 0) two_pixels(load_anywhere, left > 1 ? to + step : spare);
}

template <class Method, int kStride>
[[gnu::flatten]] void three_by_three(const DepthwiseCall& call) {
  const ByteRange range = byte_range(*call.range);
  // A panel uses an eighth of each cache line, so strips of the row must stay in the first cache for the next.
  const Index pixel_bytes = std::min(call.input_pixel_stride, 4 * kCacheLine) * kStride;
  const Index strip = round_up(ceil_div(call.output_width, ceil_div(call.output_width * pixel_bytes, 4096)), 2);
  alignas(16) std::byte spare[kChannels * 4];
  for (Index begin = 0; begin < call.output_width; begin += strip) {
    const auto panel = [&](const Head& head, Index first, Index count) {
      with_finisher<typename Method::Element>(head, count, range, [&](auto& finisher) {
        slide<Method, kStride>(call, head, {call, first, count}, {begin, std::min(begin + strip, call.output_width)},
                               spare, finisher);
      });
    };
    for_panels<kChannels>(call.panels, Layout<Method>::panel_bytes({3, 3, 1, 1, 1, 0}), call.channels, panel);
  }
}
#endif

// A size of 0 stands for any.
template <class Method, int kHeight, int kWidth, int kStride>
bool suits(const Filter& filter, const DepthwiseShape& shape) {
  return (!kHeight || shape.kernel_height == kHeight) &&
         (!kWidth || (shape.kernel_width == kWidth && shape.stride_x == kStride && shape.dilation_x == 1)) &&
         Method::suits(filter, shape.channels);
}

template <class Method, int kHeight, int kWidth, int kStride>
constexpr DepthwiseKernel row(const char* variant) {
  DepthwiseKernel kernel = {{DepthwiseKernel::kFamily, variant, Isa::neon, kByteType<typename Method::Element>},
                            1,
                            kChannels,
                            Method::kPaired ? 3.5f : 2.5f,
                            Layout<Method>::panel_bytes,
                            Layout<Method>::pack,
                            nullptr,
                            nullptr,
                            suits<Method, kHeight, kWidth, kStride>};
  if constexpr (kHeight == 0) kernel.run = by_rows<Method, kWidth, kStride>;
#if defined(__aarch64__)
  if constexpr (kHeight == 3) kernel.run = three_by_three<Method, kStride>;
#endif
  return kernel;
}

constexpr DepthwiseKernel kRows[] = {
#if defined(__aarch64__)
    row<Paired, 3, 3, 1>("3x3_paired"),
    row<Paired, 3, 3, 2>("3x3_stride2_paired"),
    row<Paired, 0, 5, 1>("5x5_paired"),
    row<Paired, 0, 5, 2>("5x5_stride2_paired"),
    row<Widened<int8_t>, 3, 3, 1>("3x3"),
    row<Widened<uint8_t>, 3, 3, 1>("3x3"),
    row<Widened<uint8_t>, 3, 3, 2>("3x3_stride2"),
    row<Widened<uint8_t>, 0, 5, 1>("5x5"),
    row<Widened<uint8_t>, 0, 5, 2>("5x5_stride2"),
#endif
    row<Widened<int8_t>, 0, 0, 0>("any"),
    row<Widened<uint8_t>, 0, 0, 0>("any"),
};
PINEON_KERNELS(kRows);

}  // namespace
}  // namespace pineon::PINEON_TARGET
