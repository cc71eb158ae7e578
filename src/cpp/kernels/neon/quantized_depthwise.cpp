// 8-bit depthwise convolution without the dot product: 8 channels at a time, sliding along the row.
#include "kernels/bytes/finishers.hpp"
#include "kernels/bytes/taps.hpp"

namespace pineon::PINEON_TARGET {
namespace {

constexpr int kChannels = 8;
using Head = PanelHead<kChannels>;

using Layout = TapWeights<kChannels>;

// For a wide panel: inputs and weights as int16, and two multiplies for each tap.
template <class T>
struct Widened {
  using Element = T;
  using Vector = int16x8_t;
  static constexpr bool kPaired = false;

  static Vector input(int8x8_t x) {
    return std::is_signed_v<T> ? vmovl_s8(x) : vreinterpretq_s16_u16(vmovl_u8(vreinterpret_u8_s8(x)));
  }
  static Vector weight(const Head& head, Index tap) { return vld1q_s16(head.weights<int16_t>() + tap * kChannels); }
};

// One multiply for each tap, with two taps summed in 16 bits. The widening additions can use the other vector pipe.
template <class T>
struct Paired {
  using Element = T;
  using Vector = int8x8_t;
  static constexpr bool kPaired = true;

  static Vector input(int8x8_t x) { return std::is_signed_v<T> ? x : veor_s8(x, vdup_n_s8(-128)); }
  static Vector weight(const Head& head, Index tap) { return vld1_s8(head.weights() + tap * kChannels); }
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

// The part of a call that one panel does in one go.
struct Piece {
  Range rows, pixels;
  Index first_channel, channels;
};

inline bool within(Index x, Index width) { return static_cast<size_t>(x) < static_cast<size_t>(width); }
inline int8x8_t load_eight(const std::byte* from) { return vld1_s8(reinterpret_cast<const int8_t*>(from)); }

// The first 1 to 7 bytes. It is rare, so small matters more than quick.
inline int8x8_t load_some(const std::byte* from, Index count) {
  uint64_t bytes = 0;
  while (count-- > 0) bytes = bytes << 8 | static_cast<uint8_t>(from[count]);
  return vcreate_s8(bytes);
}

// Any kernel height; 4 pixels at a time. With kWidth > 0, each input is loaded once for all the taps of its row.
template <class Method, int kWidth, int kStride>
[[gnu::flatten, gnu::noinline]] void by_rows(const DepthwiseCall& call, const Head& head, const Piece& piece) {
  constexpr int kPixels = 4, kColumns = (kPixels - 1) * kStride + kWidth;
  const DepthwiseShape shape = *call.shape;
  const Index stride = call.input_pixel_stride, width = call.input_width,
              count = Method::kPaired ? kChannels : piece.channels;
  const Index span = (kPixels - 1) * shape.stride_x + (shape.kernel_width - 1) * shape.dilation_x;
  const int8x8_t zero = vdup_n_s8(static_cast<int8_t>(call.range->input_zero));
  const GeneralFinisher<typename Method::Element> finisher{head, count, byte_range(*call.range)};
  for (Index r = piece.rows.begin; r < piece.rows.end; ++r) {
    for (Index ox = piece.pixels.begin; ox < piece.pixels.end; ox += kPixels) {
      const Index ix = ox * shape.stride_x - call.left;
      Accumulators<Method, kPixels> sums;
      sums.start(vld1q_s32(head.bias), vld1q_s32(head.bias + 4));
      // `load(row, n)` gives the pixel that is n on from the first under the window.
      const auto add_rows = [&](auto load) {
        for (Index ky = 0, tap = 0; ky < shape.kernel_height; ++ky, tap += shape.kernel_width) {
          const std::byte* row = call.inputs[r * shape.stride_y + ky] + piece.first_channel;
          if constexpr (kWidth > 0) {
            typename Method::Vector x[kColumns], weights[kWidth];
            unrolled<kColumns>([&]<int n> { x[n] = here(load(row, n)); });
            unrolled<kWidth>([&]<int kx> { weights[kx] = here(Method::weight(head, tap + kx)); });
            unrolled<kWidth>([&]<int kx> {
              sums.template add<kx, kWidth>([&]<int p> { return x[p * kStride + kx]; }, weights[kx]);
            });
          } else {
            for (Index kx = 0; kx < shape.kernel_width; ++kx) {
              typename Method::Vector x[kPixels];
              unrolled<kPixels>([&]<int p> { x[p] = load(row, p * shape.stride_x + kx * shape.dilation_x); });
              sums.template add<0, 1>([&]<int p> { return x[p]; }, Method::weight(head, tap + kx));
            }
          }
        }
      };
      if (count < kChannels) {
        add_rows([&](const std::byte* row, Index n) {
          return Method::input(within(ix + n, width) ? load_some(row + (ix + n) * stride, count) : zero);
        });
      } else if (within(ix, width) && within(ix + span, width)) {
        add_rows([&](const std::byte* row, Index n) { return Method::input(load_eight(row + (ix + n) * stride)); });
      } else {
        add_rows([&](const std::byte* row, Index n) {
          return Method::input(within(ix + n, width) ? load_eight(row + (ix + n) * stride) : zero);
        });
      }
      // Pixels past the end go to a spare one.
      alignas(16) std::byte spare[kChannels * 4];
      std::byte* row = call.outputs[r] + piece.first_channel * head.output_size();
      const auto to = [&](Index x) { return x < piece.pixels.end ? row + x * call.output_pixel_stride : spare; };
      unrolled<kPixels / 2>([&]<int n> { finisher.take(sums.two_pixels(2 * n), to(ox + 2 * n), to(ox + 2 * n + 1)); });
    }
  }
}

// 3x3, two pixels at a time. Registers: 9 weights, 3 for requantising, 4 sums, 4 pairs and up to 9 inputs.
template <class T, int kStride, bool kPlain>
[[gnu::flatten, gnu::noinline]] void slide(const DepthwiseCall& call, const Head& head, const Piece& piece) {
  using Method = Paired<T>;
  constexpr int kColumns = 3 + kStride, kKept = 3 - kStride;  // under two pixels, and shared with the next two
  const Index stride = call.input_pixel_stride, width = call.input_width, step = call.output_pixel_stride;
  const Index start = piece.pixels.begin * kStride - call.left, pixels = piece.pixels.size();
  // So many pairs of pixels read no padding but in the columns that they start with.
  const Index inner_pairs =
      start + kKept < 0 ? 0 : std::clamp<Index>((width - start - kKept) / (2 * kStride), 0, pixels / 2);
  const Index start_offset = start * stride + piece.first_channel;
  const Index output_offset = piece.pixels.begin * step + piece.first_channel * (kPlain ? 1 : head.output_size());
  const auto zero = static_cast<int8_t>(call.range->input_zero ^ kSignFlip<T>);
  alignas(16) std::byte spare[kChannels * 4];
  auto finisher = finisher_for<T, kPlain>(head, kChannels, *call.range, spare);
  int8x8_t weights[3][3], x[kColumns][3];
  unrolled<9>([&]<int n> { weights[n % 3][n / 3] = Method::weight(head, n); });

  const std::byte* const* inputs = call.inputs + piece.rows.begin * call.shape->stride_y;
  for (Index r = piece.rows.begin; r < piece.rows.end; ++r, inputs += call.shape->stride_y) {
    const std::byte* const rows[3] = {inputs[0], inputs[1], inputs[2]};
    std::byte* to = call.outputs[r] + output_offset;
    Index offset = start_offset, column = start;
    const auto load_inside = [&]<int kColumn> {
      unrolled<3>([&]<int ky> { x[kColumn][ky] = here(load_eight(rows[ky] + offset)); });
      offset += stride;
      unrolled<3>([&]<int ky> { x[kColumn][ky] = Method::input(x[kColumn][ky]); });
    };
    const auto load_anywhere = [&]<int kColumn> {
      if (within(column++, width)) return load_inside.template operator()<kColumn>();
      unrolled<3>([&]<int ky> { x[kColumn][ky] = vdup_n_s8(zero); });
      offset += stride;
    };
    const auto two_pixels = [&](auto load, std::byte* second) {
      Accumulators<Method, 2> sums;
      unrolled<9>([&]<int kTap> {
        constexpr int kx = kTap / 3, ky = kTap % 3;
        if constexpr (kTap == 0) unrolled<kStride + 1 - kKept>([&]<int n> { load.template operator()<kKept + n>(); });
        if constexpr (kTap == 1) sums.start(vld1q_s32(head.bias), vld1q_s32(head.bias + 4));
        if constexpr (ky == 2 && kx < 2) load.template operator()<kStride + kx + 1>();
        sums.template add<kTap, 9>([&]<int p> { return x[p * kStride + kx][ky]; }, weights[kx][ky]);
        unrolled<2>([&]<int n> { finisher.template stage<2 * kTap + n>(); });
      });
      finisher.take(sums.two_pixels(0), to, second);
      unrolled<3 * kKept>([&]<int n> { x[n / 3][n % 3] = x[2 * kStride + n / 3][n % 3]; });
      to += 2 * step;
    };
    unrolled<kKept>(load_anywhere);
    for (Index n = inner_pairs; n > 0; --n) two_pixels(load_inside, to + step);
    column += inner_pairs * 2 * kStride;
    for (Index left = pixels - 2 * inner_pairs; left > 0; left -= 2)
      two_pixels(load_anywhere, left > 1 ? to + step : spare);
  }
  finisher.drain();
}

// The rows that a piece does not share with the one above it.
void fetch_inputs(const DepthwiseCall& call, const Piece& piece) {
  const DepthwiseShape& shape = *call.shape;
  const Index begin = std::max<Index>(0, piece.pixels.begin * shape.stride_x - call.left);
  const Index pixels = std::min(piece.pixels.size() * shape.stride_x + 1, call.input_width - begin);
  const Index shared = std::max<Index>(0, shape.kernel_height - shape.stride_y);
  const Index end = (piece.rows.end - 1) * shape.stride_y + shape.kernel_height;
  for (Index row = piece.rows.begin * shape.stride_y + shared; row < end && pixels > 0; ++row)
    fetch(call.inputs[row] + begin * call.input_pixel_stride, pixels * call.input_pixel_stride);
}

// The last step of a streaming network: a column of taps gives one pixel.
template <class T>
[[gnu::flatten, gnu::noinline]] void one_column(const DepthwiseCall& call) {
  const Index taps = call.shape->kernel_height, at = -call.left * call.input_pixel_stride;
  const auto panel = [&](const Head& head, Index first, Index) {
    int32x4_t low = vld1q_s32(head.bias), high = vld1q_s32(head.bias + 4);
    for (Index tap = 0; tap < taps; ++tap) {
      const int16x8_t x = Widened<T>::input(load_eight(call.inputs[tap] + at + first)),
                      w = Widened<T>::weight(head, tap);
      low = add_low_products(low, x, w), high = add_high_products(high, x, w);
    }
    std::byte* to = call.outputs[0] + first * head.output_size();
    GeneralFinisher<T>{head, kChannels, byte_range(*call.range)}.take({low, high, low, high}, to, to);
  };
  for_panels<kChannels>(call.panels, Layout::panel_bytes(*call.shape), call.channels, panel);
}

// A size of 0 stands for any.
template <class T, int kHeight, int kWidth, int kStride>
void depthwise(const DepthwiseCall& call) {
  if (!kWidth && call.rows * call.output_width * call.shape->kernel_width == 1 && call.channels % kChannels == 0 &&
      within(-call.left, call.input_width))
    return one_column<T>(call);
  // A panel uses an eighth of each cache line, so a piece's lines must stay in the first cache for the next panels.
  // Pixels that are a power of two apart reach only some of its sets, and so cost as much as the bytes between them.
  constexpr Index kRowBytes = 4096, kPieceBytes = 10240;
  const Index stride = call.input_pixel_stride, width = call.output_width, channels = call.channels;
  const Index pixel_bytes =
      std::min<Index>(stride, std::clamp<Index>(stride & -stride, kCacheLine, 256)) * (kStride ? kStride : 1);
  const Index strip =
      width * pixel_bytes <= kRowBytes ? width : round_up(ceil_div(width, ceil_div(width * pixel_bytes, kRowBytes)), 4);
  const Index rows = std::max<Index>(1, (kPieceBytes / (strip * pixel_bytes + 1) - 1) / call.shape->stride_y);
  const Index panel_bytes = Layout::panel_bytes(*call.shape);
  const ByteRange range = byte_range(*call.range);
  for (Index row = 0; row < call.rows; row += rows) {
    for (Index x = 0; x < width; x += strip) {
      Piece piece = {{row, std::min(row + rows, call.rows)}, {x, std::min(x + strip, width)}, 0, 0};
      if (stride <= 2 * channels) fetch_inputs(call, piece);
      for_panels<kChannels>(call.panels, panel_bytes, channels, [&](const Head& head, Index first, Index count) {
        piece.first_channel = first, piece.channels = count;
        if (row + x == 0) fetch(reinterpret_cast<const std::byte*>(&head), 3 * panel_bytes);  // and the next two
        if constexpr (kHeight == 3) {
          if (!head.wide)
            return (is_plain(head, count, range) ? slide<T, kStride, true> : slide<T, kStride, false>)(call, head,
                                                                                                       piece);
        } else if constexpr (kWidth > 0) {
          if (!head.wide) return by_rows<Paired<T>, kWidth, kStride>(call, head, piece);
        }
        by_rows<Widened<T>, kWidth, kStride>(call, head, piece);
      });
    }
  }
}

template <int kHeight, int kWidth, int kStride>
bool suits(const Filter&, const DepthwiseShape& shape) {
  return (!kHeight || shape.kernel_height == kHeight) &&
         (!kWidth || (shape.kernel_width == kWidth && shape.stride_x == kStride && shape.dilation_x == 1));
}

template <class T, int kHeight, int kWidth, int kStride>
constexpr DepthwiseKernel row(const char* variant, float multiply_adds_per_cycle) {
  return {{DepthwiseKernel::kFamily, variant, Isa::neon, kByteType<T>},
          8,
          kChannels,
          multiply_adds_per_cycle,
          Layout::panel_bytes,
          Layout::pack<T, (kWidth > 0)>,
          depthwise<T, kHeight, kWidth, kStride>,
          nullptr,
          suits<kHeight, kWidth, kStride>,
          is_sound_panel<kChannels, true>};
}

constexpr DepthwiseKernel kRows[] = {
    row<int8_t, 3, 3, 1>("3x3", 3.5f),
    row<uint8_t, 3, 3, 1>("3x3", 3.2f),
    row<int8_t, 3, 3, 2>("3x3_stride2", 2.8f),
    row<uint8_t, 3, 3, 2>("3x3_stride2", 2.5f),
    row<int8_t, 0, 5, 1>("5x5", 4),
    row<uint8_t, 0, 5, 1>("5x5", 3.8f),
    row<int8_t, 0, 5, 2>("5x5_stride2", 3.6f),
    row<uint8_t, 0, 5, 2>("5x5_stride2", 3.3f),
    row<int8_t, 0, 0, 0>("any", 1.8f),
    row<uint8_t, 0, 0, 0>("any", 1.8f),
};
PINEON_KERNELS(kRows);

}  // namespace
}  // namespace pineon::PINEON_TARGET
