// The kernels that turn camera frames into tensors, a row at a time.
#pragma once
#include "pineon/kernels/resize.hpp"

namespace pineon {

// With `l = max(y, black) * luma / 2` and chroma less 128, colours in 64ths are `l - l(black)` plus `red_v * v`, less
// `green_u * u + green_v * v`, and plus `blue_u * u`.
struct YuvMatrix {
  uint8_t black, luma, red_v, green_u, green_v, blue_u;

  int dark() const { return black * luma / 2; }
  int red_bias() const { return -dark() - 128 * red_v; }
  int green_bias() const { return -dark() + 128 * (green_u + green_v); }
  int blue_bias() const { return -dark() - 128 * blue_u; }
};

// Each of a pixel's four taps becomes RGB, saturated, before they are blended: the result is that of converting the
// whole frame and then resizing it. Gathers are as for BilinearLanesKernel, and U and V share one.
struct YuvSampling {
  Gather luma, chroma;
  const int16_t* tilts;
  Index pixels;
  YuvMatrix matrix;
  bool bgr;
  bool halfway;  // every tilt is 0, as when shrinking by an even whole number
};

struct YuvRow {
  const uint8_t *y, *u, *v;
};

struct YuvKernel {
  static constexpr char kFamily[] = "sample_yuv";
  // The pairs of register counts, for luma and chroma, that there is a loop for besides (0, 0); cheapest first.
  static constexpr int kRegisters[][2] = {{2, 1}, {2, 2}, {4, 2}, {4, 4}};
  Kernel id;
  void (*run)(const YuvSampling& job, const YuvRow& top, const YuvRow& bottom, Shares shares, const Upcoming& upcoming,
              uint8_t* out);
};

struct WarpSource {
  struct Grid {
    uint32_t row_stride, step;  // in bytes
    int32_t row_shift;
  };
  const uint8_t* components[3];  // the first sample of each of Y, U and V, or of each channel
  const uint8_t* end;            // of the frame
  Grid grids[2];                 // of the first, and of U and V
  int32_t height, width;
  YuvMatrix matrix;
  bool is_yuv, bgr;  // the second swaps the first and the last of YUV's colours, and of the fill
  uint8_t fill[3];
  bool repeats_edges;  // outside the frame, in place of the fill
};

// Pixel n lies at `start + n * step` in the frame, whose first two values are then divided by the third.
struct WarpLine {
  float start[3], step[3];
  float begin, end;  // of the pixels that may show the frame
  Index pixels;
};

// Bilinear sampling to a 256th of a pixel, into pixels of three bytes. It writes whole groups of them. A pixel whose
// middle is outside the frame is fill, and fill is blended into no other. No numbers make it read outside the frame.
struct WarpKernel {
  static constexpr char kFamily[] = "warp";
  static constexpr Index kGroup = 8, kLongestSide = 1 << 22;
  static constexpr int16_t kLeastTilt = -32767;  // one less could overflow the second step's product
  Kernel id;
  Index longest;  // of the sides and the row strides that it takes
  void (*run)(const WarpSource& source, const WarpLine& line, uint8_t* out);
};

// From pixels of three bytes: variant "split" makes three planes of `pixels` bytes, and "grey" one of RGB's luma.
struct PixelsKernel {
  static constexpr char kFamily[] = "convert_pixels";
  static constexpr uint16_t kGreyWeights[] = {19595, 38470, 7471};  // BT.601, in 65536ths
  Kernel id;
  void (*run)(const uint8_t* in, Index pixels, uint8_t* out);
};

// `(byte - pivot) * scale + bias`, with values that repeat every three. A pivot is a multiple of 1/256 below 256.
struct Affine {
  static constexpr Index kPeriod = 12;
  float pivot[kPeriod], scale[kPeriod], bias[kPeriod];
  bool biased;
};

// Variant "affine" rounds and saturates integers; "shift" gives int8 `byte - 128` and ignores its `Affine`.
struct NormalizeKernel {
  static constexpr char kFamily[] = "normalize";
  Kernel id;
  void (*run)(const Affine& affine, const uint8_t* in, Index count, std::byte* out);
};

}  // namespace pineon
