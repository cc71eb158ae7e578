// 8-bit bilinear sampling and colour, one value at a time. The NEON kernels give the same bytes.
#include "pineon/kernels/image.hpp"

namespace pineon::PINEON_TARGET {
namespace {

constexpr Index kLanes = Gather::kBytes / 2;

int first_step(int a, int b, Shares shares) { return a * shares.first + b * shares.second; }

uint8_t second_step(int a, int b, int tilt) {
  return static_cast<uint8_t>((((a + b) >> 1) + ((((b - a) >> 1) * tilt + (1 << 14)) >> 15) + 128) >> 8);
}

Index lane_of(Index n, Index tap) { return n / kLanes * Gather::kBytes + tap * kLanes + n % kLanes; }
int32_t offset_of(const Gather& gather, Index n, Index tap) { return gather.offsets[lane_of(n, tap)]; }

void sample_lanes(const Gather& gather, const int16_t* tilts, RowPair rows, Index bytes, uint8_t* out) {
  for (Index n = 0; n < bytes; ++n) {
    const int32_t left = offset_of(gather, n, 0), right = offset_of(gather, n, 1);
    out[n] = second_step(first_step(rows.top[left], rows.bottom[left], rows.shares),
                         first_step(rows.top[right], rows.bottom[right], rows.shares), tilts[n]);
  }
}

template <uint8_t kFlip>
void across(const int32_t* columns, const Shares* shares, Index pixels, Index channels, const uint8_t* row,
            Index stride, uint16_t* out) {
  for (Index x = 0; x < pixels; ++x) {
    const uint8_t *left = row + columns[2 * x] * stride, *right = row + columns[2 * x + 1] * stride;
    for (Index c = 0; c < channels; ++c)
      *out++ = static_cast<uint16_t>(first_step(left[c] ^ kFlip, right[c] ^ kFlip, shares[x]));
  }
}

template <uint8_t kFlip>
void across_lanes(const Gather& gather, const uint8_t* shares, Index entries, const uint8_t* row, uint16_t* out) {
  for (Index n = 0; n < entries * kLanes; ++n) {
    const Index left = lane_of(n, 0), right = lane_of(n, 1);
    out[n] = static_cast<uint16_t>(first_step(row[gather.offsets[left]] ^ kFlip, row[gather.offsets[right]] ^ kFlip,
                                              {shares[left], shares[right]}));
  }
}

template <uint8_t kFlip>
void down(const uint16_t* top, const uint16_t* bottom, int16_t tilt, Index pixels, Index channels, uint8_t* out,
          Index stride) {
  for (Index x = 0; x < pixels; ++x, out += stride)
    for (Index c = 0; c < channels; ++c) out[c] = second_step(*top++, *bottom++, tilt) ^ kFlip;
}

struct Colour {
  int channel[3];
};

Colour colour_of(const YuvMatrix& m, uint8_t y, int u, int v) {
  const int luma = std::max(y, m.black) * m.luma / 2;
  const auto level = [](int sixty_fourths) { return std::clamp((sixty_fourths + 32) >> 6, 0, 255); };
  return {{level(luma + m.red_bias() + m.red_v * v), level(luma + m.green_bias() - m.green_u * u - m.green_v * v),
           level(luma + m.blue_bias() + m.blue_u * u)}};
}

Colour colour_at(const YuvSampling& job, const YuvRow& row, Index n, Index tap) {
  const int32_t chroma = offset_of(job.chroma, n, tap);
  return colour_of(job.matrix, row.y[offset_of(job.luma, n, tap)], row.u[chroma], row.v[chroma]);
}

void sample_yuv(const YuvSampling& job, const YuvRow& top, const YuvRow& bottom, Shares shares, const Upcoming&,
                uint8_t* out) {
  for (Index n = 0; n < job.pixels; ++n, out += 3) {
    const Colour above[] = {colour_at(job, top, n, 0), colour_at(job, top, n, 1)};
    const Colour below[] = {colour_at(job, bottom, n, 0), colour_at(job, bottom, n, 1)};
    for (int c = 0; c < 3; ++c) {
      out[job.bgr ? 2 - c : c] =
          second_step(first_step(above[0].channel[c], below[0].channel[c], shares),
                      first_step(above[1].channel[c], below[1].channel[c], shares), job.tilts[n]);
    }
  }
}

Colour colour_at(const WarpSource& source, uint32_t y, uint32_t x) {
  const WarpSource::Grid &own = source.grids[0], &chroma = source.grids[1];
  const uint32_t first = y * own.row_stride + x * own.step;
  const uint32_t others = source.is_yuv ? (y >> chroma.row_shift) * chroma.row_stride + x / 2 * chroma.step : first;
  const uint8_t a = source.components[0][first], b = source.components[1][others], c = source.components[2][others];
  return source.is_yuv ? colour_of(source.matrix, a, b, c) : Colour{{a, b, c}};
}

// Of a place that is given in 256ths of a pixel.
struct Neighbours {
  Neighbours(float at, int size) {
    const int held = at > 127.5f ? static_cast<int>(std::min(at - 127.5f, 256.f * (size - 1))) : 0;
    first = held / 256, second = std::min(first + 1, size - 1), share = held % 256;
  }
  int first, second, share;
};

Colour colour_between(const WarpSource& source, Neighbours y, Neighbours x) {
  const Colour above[] = {colour_at(source, y.first, x.first), colour_at(source, y.first, x.second)};
  const Colour below[] = {colour_at(source, y.second, x.first), colour_at(source, y.second, x.second)};
  Colour colour;
  for (int c = 0; c < 3; ++c) {
    const auto side = [&](int n) { return above[n].channel[c] * (256 - y.share) + below[n].channel[c] * y.share; };
    colour.channel[c] = second_step(side(0), side(1), std::max<int>((x.share - 128) * 256, WarpKernel::kLeastTilt));
  }
  return colour;
}

void warp(const WarpSource& source, const WarpLine& line, uint8_t* out) {
  for (Index n = 0; n < line.pixels; ++n, out += 3) {
    const auto along = [&](int axis) { return line.start[axis] + float(n) * line.step[axis]; };
    const float scale = 256 / along(2), x = along(0) * scale, y = along(1) * scale;
    const bool is_inside = x >= 0 && x < 256.f * source.width && y >= 0 && y < 256.f * source.height;
    const Colour colour = (is_inside || source.repeats_edges) && n >= line.begin && n < line.end
                              ? colour_between(source, {y, source.height}, {x, source.width})
                              : Colour{{source.fill[0], source.fill[1], source.fill[2]}};
    for (int c = 0; c < 3; ++c) out[source.bgr ? 2 - c : c] = colour.channel[c];
  }
}

void split(const uint8_t* in, Index pixels, uint8_t* out) {
  for (Index n = 0; n < pixels; ++n)
    for (int c = 0; c < 3; ++c) out[c * pixels + n] = *in++;
}

void grey(const uint8_t* in, Index pixels, uint8_t* out) {
  constexpr auto& weights = PixelsKernel::kGreyWeights;
  for (Index n = 0; n < pixels; ++n, in += 3)
    out[n] = static_cast<uint8_t>((in[0] * weights[0] + in[1] * weights[1] + in[2] * weights[2] + (1 << 15)) >> 16);
}

constexpr BilinearLanesKernel kLanesRows[] = {
    {{BilinearLanesKernel::kFamily, "8", Isa::scalar, DType::u8}, sample_lanes}};
constexpr BilinearPassesKernel kPasses[] = {
    {{BilinearPassesKernel::kFamily, "1", Isa::scalar, DType::u8}, across<0>, across_lanes<0>, down<0>},
    {{BilinearPassesKernel::kFamily, "1", Isa::scalar, DType::i8}, across<128>, across_lanes<128>, down<128>},
};
constexpr YuvKernel kYuv[] = {{{YuvKernel::kFamily, "1", Isa::scalar, DType::u8}, sample_yuv}};
constexpr WarpKernel kWarps[] = {{{WarpKernel::kFamily, "1", Isa::scalar, DType::u8}, INT32_MAX, warp}};
constexpr PixelsKernel kPixels[] = {
    {{PixelsKernel::kFamily, "split", Isa::scalar, DType::u8}, split},
    {{PixelsKernel::kFamily, "grey", Isa::scalar, DType::u8}, grey},
};
PINEON_KERNELS(kLanesRows);
PINEON_KERNELS(kPasses);
PINEON_KERNELS(kYuv);
PINEON_KERNELS(kWarps);
PINEON_KERNELS(kPixels);

}  // namespace
}  // namespace pineon::PINEON_TARGET
