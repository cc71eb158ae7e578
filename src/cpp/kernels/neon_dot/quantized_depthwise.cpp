// 8-bit depthwise convolution with the dot product, 16 channels at a time.
//
// Four input rows are interleaved so that each 32-bit lane holds a column of one channel; one instruction then does a
// column of the kernel. An interleaved column is used by every output that it lies under. With 3x3 and a stride of 1
// the four rows serve two output rows, the second with its weights moved up a byte.
// Where the weights do not fit in int8 without it, their zero point is a second kernel, all of whose taps hold its
// negative.
#include "kernels/bytes/sixteen.hpp"
#include "pineon/kernels/depthwise.hpp"

namespace pineon::PINEON_TARGET {
namespace {

constexpr int kChannels = 16;
constexpr Index kStripPixels = 64;
using Head = PanelHead<kChannels>;

// Four rows by 16 channels, of inputs or of weights.
struct Column {
  int8x16_t part[4];
};

Index bands_of(const DepthwiseShape& shape) { return ceil_div(shape.kernel_height, 4); }
Index columns_under(const DepthwiseShape& shape, Index pixels) {
  return (pixels - 1) * shape.stride_x + (shape.kernel_width - 1) * shape.dilation_x + 1;
}

// For each band of four rows: the zero point's column, then the kernel's.
Index panel_bytes(const DepthwiseShape& shape) {
  return sizeof(Head) + bands_of(shape) * (1 + shape.kernel_width) * sizeof(Column);
}

template <class T>
void pack(const Filter& filter, const DepthwiseShape& shape, Range channels, std::byte* panel) {
  const bool centered = centered_weights_fit(filter, channels);
  const auto place = [&](Head& head, Index lane, const int8_t* weights) {
    const int taken_off = centered ? head.weight_zero[lane] : 0;
    head.has_weight_zeros &= !centered;
    for (Index ky = 0; ky < shape.kernel_height; ++ky) {
      int8_t* band = head.weights() + ky / 4 * (1 + shape.kernel_width) * sizeof(Column) + lane * 4 + ky % 4;
      *band = static_cast<int8_t>(-head.weight_zero[lane]);
      for (Index kx = 0; kx < shape.kernel_width; ++kx)
        band[(1 + kx) * sizeof(Column)] = static_cast<int8_t>(*weights++ - taken_off);
    }
  };
  pack_panel<kChannels>(filter, channels, kSignFlip<T>, panel, panel_bytes(shape), place);
}

Index scratch_bytes(const DepthwiseShape& shape, Index) {
  return bands_of(shape) * columns_under(shape, kStripPixels) * sizeof(Column);
}

// Of four rows' bytes as they are in memory.
template <class T>
Column column_of(int8x16_t first, int8x16_t second, int8x16_t third, int8x16_t fourth) {
  const auto pairs = [](int8x16_t a, int8x16_t b) {
    a = veorq_s8(a, same_bytes(kSignFlip<T>)), b = veorq_s8(b, same_bytes(kSignFlip<T>));
    return Halves{vreinterpretq_s16_s8(vzip1q_s8(a, b)), vreinterpretq_s16_s8(vzip2q_s8(a, b))};
  };
  const Halves a = pairs(first, second), b = pairs(third, fourth);
  return {vreinterpretq_s8_s16(vzip1q_s16(a.low, b.low)), vreinterpretq_s8_s16(vzip2q_s16(a.low, b.low)),
          vreinterpretq_s8_s16(vzip1q_s16(a.high, b.high)), vreinterpretq_s8_s16(vzip2q_s16(a.high, b.high))};
}

// Interleaves input columns `span` of the first `row_count` of four rows. The others meet weights of zero.
template <class T>
void interleave(const DepthwiseCall& call, const std::byte* const* rows, Index row_count, Range span, Index first,
                Index count, Column* to) {
  const std::byte* from[4];
  unrolled<4>([&]<int n> { from[n] = rows[std::min<Index>(n, row_count - 1)] + first; });
  const int8x16_t zero = same_bytes(call.range->input_zero ^ kSignFlip<T>);
  const Index stride = call.input_pixel_stride, real_end = std::min(span.end, call.input_width);
  Index x = span.begin;
  for (; x < std::min<Index>(0, span.end); ++x) *to++ = {zero, zero, zero, zero};
  const auto real = [&](Index channels) {
    for (; x < real_end; ++x) {
      const auto row = [&](int n) { return load_bytes(from[n] + x * stride, channels); };
      *to++ = column_of<T>(row(0), row(1), row(2), row(3));
    }
  };
  count == 16 ? real(16) : count == 8 ? real(8) : real(count);
  for (; x < span.end; ++x) *to++ = {zero, zero, zero, zero};
}

inline void add_column(Sums& sums, const Column& x, const Column& weights) {
  unrolled<4>([&]<int n> { sums.part[n] = vdotq_s32(sums.part[n], x.part[n], weights.part[n]); });
}

// Calls `work(head, finisher, first channel, channel count, output pixels, input columns)` on each strip and panel.
template <class T, class Work>
void for_strips(const DepthwiseCall& call, Work work) {
  const DepthwiseShape& shape = *call.shape;
  const OutputBytes range(*call.range);
  for (Index begin = 0; begin < call.output_width; begin += kStripPixels) {
    const Range pixels = {begin, std::min(begin + kStripPixels, call.output_width)};
    const Index left = begin * shape.stride_x - call.left;
    const Range span = {left, left + columns_under(shape, pixels.size())};
    for_panels<kChannels>(
        call.panels, panel_bytes(shape), call.channels, [&](const Head& head, Index first, Index count) {
          with_finisher<T>(head, count, range,
                           [&](const auto& finisher) { work(head, finisher, first, count, pixels, span); });
        });
  }
}

// Registers: 16 weights, 4 multipliers, 4 sums.
template <class T>
[[gnu::flatten, gnu::noinline]] void three_by_three(const DepthwiseCall& call) {
  auto* columns = reinterpret_cast<Column*>(call.scratch);
  const Index stride = call.shape->stride_x, step = call.output_pixel_stride;
  for_strips<T>(call, [&](const Head& head, const auto& finisher, Index first, Index count, Range pixels, Range span) {
    interleave<T>(call, call.inputs, 2 + call.rows, span, first, count, columns);
    const auto rows = [&]<bool kZeros> {
      Column weights[4];
      unrolled<4>([&]<int n> { weights[n] = head.weights<Column>()[n]; });
      for (Index row = 0;;) {
        std::byte* to = call.outputs[row] + pixels.begin * step + first * head.output_size();
        const Column* x = columns;
        for (Index left = pixels.size(); left > 0; --left, x += stride, to += step) {
          Sums sums = load_sums(head.bias);
          unrolled<3>([&]<int kx> {
            add_column(sums, x[kx], weights[1 + kx]);
            if constexpr (kZeros) add_column(sums, x[kx], weights[0]);
          });
          finisher.store(sums, to);
        }
        if (++row == call.rows) break;
        unrolled<16>([&]<int n> {
          int8x16_t& part = weights[n / 4].part[n % 4];
          part = vreinterpretq_s8_s32(vshlq_n_s32(vreinterpretq_s32_s8(part), 8));
        });
      }
    };
    head.has_weight_zeros ? rows.template operator()<true>() : rows.template operator()<false>();
  });
}

// At a stride of 2 only every other column is used twice, by neighbours, so the columns stay in registers.
// Registers: 12 weights, 4 multipliers, 4 sums, and a column or two.
template <class T>
[[gnu::flatten]] void three_by_three_halving(const DepthwiseCall& call) {
  const OutputBytes range(*call.range);
  const Index stride = call.input_pixel_stride, step = call.output_pixel_stride, width = call.input_width;
  const int8x16_t zero = same_bytes(call.range->input_zero ^ kSignFlip<T>);
  const auto panel = [&](const Head& head, Index first, Index count) {
    if (count < kChannels || head.has_weight_zeros || finish_of(head, count, range) != Finish::plain) {
      const std::byte* inputs[3];
      unrolled<3>([&]<int n> { inputs[n] = call.inputs[n] + first; });
      std::byte* output = call.outputs[0] + first * head.output_size();
      DepthwiseCall one = call;
      one.inputs = inputs, one.outputs = &output, one.channels = count;
      one.panels = reinterpret_cast<const std::byte*>(&head);
      return three_by_three<T>(one);
    }
    const Finisher<T, Finish::plain> finisher(head, count, range);
    Column weights[3];
    unrolled<3>([&]<int kx> { weights[kx] = head.weights<Column>()[1 + kx]; });
    const std::byte* const rows[3] = {call.inputs[0] + first, call.inputs[1] + first, call.inputs[2] + first};
    Index x = -call.left, offset = x * stride;
    const auto next_column = [&] {
      const Index at = std::exchange(offset, offset + stride);
      if (size_t(x++) >= size_t(width)) [[unlikely]]
        return Column{zero, zero, zero, zero};
      const int8x16_t last = load_bytes(rows[2] + at);
      return column_of<T>(load_bytes(rows[0] + at), load_bytes(rows[1] + at), last, last);
    };
    Sums sums = load_sums(head.bias);
    add_column(sums, next_column(), weights[0]);
    std::byte* to = call.outputs[0] + first;
    for (Index left = call.output_width; left > 0; --left, to += step) {
      add_column(sums, next_column(), weights[1]);
      const Column shared = next_column();
      add_column(sums, shared, weights[2]);
      finisher.store(sums, to);
      sums = load_sums(head.bias);
      add_column(sums, shared, weights[0]);
    }
  };
  for_panels<kChannels>(call.panels, panel_bytes(*call.shape), call.channels, panel);
}

// Two pixels at a time, so that they share the loads of weights.
template <class T>
[[gnu::flatten]] void any_size(const DepthwiseCall& call) {
  const DepthwiseShape shape = *call.shape;
  auto* columns = reinterpret_cast<Column*>(call.scratch);
  const Index bands = bands_of(shape), step = call.output_pixel_stride;
  for_strips<T>(call, [&](const Head& head, const auto& finisher, Index first, Index count, Range pixels, Range span) {
    for (Index band = 0; band < bands; ++band)
      interleave<T>(call, call.inputs + 4 * band, shape.kernel_height - 4 * band, span, first, count,
                    columns + band * span.size());
    std::byte* to = call.outputs[0] + pixels.begin * step + first * head.output_size();
    const bool has_zeros = head.has_weight_zeros;
    for (Index n = 0; n < pixels.size(); n += 2) {
      const Index second = n + 1 < pixels.size(), gap = second * shape.stride_x;
      Sums sums[2] = {load_sums(head.bias), load_sums(head.bias)};
      const Column* weights = head.weights<Column>();
      for (Index band = 0; band < bands; ++band) {
        const Column zeros = *weights++;
        const Column* x = columns + band * span.size() + n * shape.stride_x;
        for (Index kx = 0; kx < shape.kernel_width; ++kx, x += shape.dilation_x, ++weights) {
          unrolled<2>([&]<int p> { add_column(sums[p], x[p * gap], *weights); });
          if (has_zeros) unrolled<2>([&]<int p> { add_column(sums[p], x[p * gap], zeros); });
        }
      }
      unrolled<2>([&]<int p> { finisher.store(sums[p], to + (n + p * second) * step); });
    }
  });
}

// Columns that no tap reads would be interleaved for nothing, and the negative of -128 is not an int8.
bool suits_any(const Filter& filter, const DepthwiseShape& shape) {
  for (Index channel = 0; channel < shape.channels; ++channel)
    if (signed_zero(filter, channel) == -128) return false;
  return shape.kernel_height > 1 && shape.stride_x <= shape.kernel_width && shape.dilation_x <= 4;
}

template <bool kTwoRows>
bool suits_three(const Filter& filter, const DepthwiseShape& shape) {
  return shape.kernel_height == 3 && shape.kernel_width == 3 && shape.dilation_x == 1 &&
         (shape.stride_y == 1) == kTwoRows && suits_any(filter, shape);
}

bool suits_halving(const Filter& filter, const DepthwiseShape& shape) {
  return shape.stride_x == 2 && suits_three<false>(filter, shape);
}

template <class T>
constexpr DepthwiseKernel row(const char* variant, int rows, decltype(DepthwiseKernel::run) run,
                              decltype(DepthwiseKernel::suits) suits) {
  return {{DepthwiseKernel::kFamily, variant, Isa::neon_v82, kByteType<T>},
          rows,
          kChannels,
          7,
          panel_bytes,
          pack<T>,
          run,
          scratch_bytes,
          suits,
          is_sound_panel<kChannels>};
}

constexpr DepthwiseKernel kRows[] = {
    row<int8_t>("3x3_dot", 2, three_by_three<int8_t>, suits_three<true>),
    row<uint8_t>("3x3_dot", 2, three_by_three<uint8_t>, suits_three<true>),
    row<int8_t>("3x3_stride2_dot", 1, three_by_three_halving<int8_t>, suits_halving),
    row<uint8_t>("3x3_stride2_dot", 1, three_by_three_halving<uint8_t>, suits_halving),
    row<int8_t>("any_dot", 1, any_size<int8_t>, suits_any),
    row<uint8_t>("any_dot", 1, any_size<uint8_t>, suits_any),
};
PINEON_KERNELS(kRows);

}  // namespace
}  // namespace pineon::PINEON_TARGET
