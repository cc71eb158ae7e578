// Winograd's F(2,3) and F(4,3), nested. F(4,3) interpolates at 0, +-3/4, +-3/2 and infinity: that halves the rounding
// error of the usual +-1 and +-2, and every constant is still exact in fp16. At a stride of 2, the even
// pixels meet two weights, by F(2,2), and the odd ones the third: five products for two outputs. Along an axis with one
// output there is no transform, which keeps the weights smaller.
#include "pineon/kernels/winograd.hpp"

#include "kernels/simd/scheduled.hpp"

namespace pineon::PINEON_TARGET {
namespace {

template <int Outputs, int Stride>
struct Transform;

constexpr int points(int outputs, int stride) { return (outputs - 1) * stride + 3; }

template <>
struct Transform<1, 1> {
  static constexpr WinogradPoint kPoints[] = {{{1, 0, 0}, 0}, {{0, 1, 0}, 1}, {{0, 0, 1}, 0}};

  PINEON_INLINE static void input(const Vec (&d)[3], Vec (&v)[3]) { v[0] = d[0], v[1] = d[1], v[2] = d[2]; }
  PINEON_INLINE static void output(const Vec (&m)[3], Vec (&y)[1]) { y[0] = add(add(m[0], m[1]), m[2]); }
};

template <>
struct Transform<2, 1> {
  static constexpr WinogradPoint kPoints[] = {
      {{1, 0, 0}, 0}, {{0.5f, 0.5f, 0.5f}, 1}, {{0.5f, -0.5f, 0.5f}, 0}, {{0, 0, 1}, 0}};

  PINEON_INLINE static void input(const Vec (&d)[4], Vec (&v)[4]) {
    v[0] = sub(d[0], d[2]), v[1] = add(d[1], d[2]), v[2] = sub(d[2], d[1]), v[3] = sub(d[3], d[1]);
  }
  PINEON_INLINE static void output(const Vec (&m)[4], Vec (&y)[2]) {
    y[0] = add(add(m[0], m[1]), m[2]), y[1] = add(sub(m[1], m[2]), m[3]);
  }
};

template <>
struct Transform<2, 2> {
  static constexpr WinogradPoint kPoints[] = {
      {{1, 0, 0}, 0}, {{1, 0, 1}, 1}, {{0, 1, 0}, 0}, {{0, 1, 0}, 0, true}, {{0, 0, 1}, 0}};

  PINEON_INLINE static void input(const Vec (&d)[5], Vec (&v)[5]) {
    v[0] = sub(d[0], d[2]), v[1] = d[2], v[2] = d[1], v[3] = d[3], v[4] = sub(d[4], d[2]);
  }
  PINEON_INLINE static void output(const Vec (&m)[5], Vec (&y)[2]) {
    y[0] = add(add(m[0], m[1]), m[2]), y[1] = add(add(m[4], m[1]), m[3]);
  }
};

template <>
struct Transform<4, 1> {
  static constexpr float a = 0.75f, b = 1.5f, kAtA = 1 / (2 * a * a * (a * a - b * b)),
                         kAtB = 1 / (2 * b * b * (b * b - a * a));
  static constexpr WinogradPoint kPoints[] = {
      {{1 / (a * a * b * b), 0, 0}, 1 - 1 / (a * a)},
      {{kAtA, kAtA * a, kAtA * a * a}, (1 + a) / (2 * a * a)},
      {{kAtA, kAtA * -a, kAtA * a * a}, (1 - a) / (2 * a * a)},
      {{kAtB, kAtB * b, kAtB * b * b}, 0},
      {{kAtB, kAtB * -b, kAtB * b * b}, 0},
      {{0, 0, 1}, 1 - a * a},
  };

  PINEON_INLINE static void input(const Vec (&d)[6], Vec (&v)[6]) {
    const Vec aa = splat(a * a), bb = splat(b * b);
    const Vec even_a = fms(d[4], d[2], bb), odd_a = mul(fms(d[3], d[1], bb), splat(a));
    const Vec even_b = fms(d[4], d[2], aa), last = fms(d[5], d[3], aa), odd_b = fms(d[3], d[1], aa);
    v[1] = add(even_a, odd_a), v[2] = sub(even_a, odd_a);
    v[0] = fms(even_b, fms(d[2], d[0], aa), bb), v[5] = fms(last, odd_b, bb);
    v[3] = fma(even_b, odd_b, splat(b)), v[4] = fms(even_b, odd_b, splat(b));
  }
  PINEON_INLINE static void output(const Vec (&m)[6], Vec (&y)[4]) {
    const Vec sum_a = add(m[1], m[2]), difference_a = mul(sub(m[1], m[2]), splat(a));
    const Vec sum_b = add(m[3], m[4]), difference_b = sub(m[3], m[4]);
    y[0] = add(add(m[0], sum_a), sum_b);
    y[3] = fma(fma(m[5], difference_a, splat(a * a)), difference_b, splat(b * b * b));
    y[1] = fma(difference_a, difference_b, splat(b));
    y[2] = fma(mul(sum_a, splat(a * a)), sum_b, splat(b * b));
  }
};

template <int Height, int Width, int Stride>
void input(const WinogradInputCall& call) {
  constexpr int kDown = points(Height, Stride), kAcross = points(Width, Stride);
  const std::byte* const* pixels = call.pixels;
  const Index stride = call.position_stride, bytes = call.channels * sizeof(Float);
  for (Index offset = 0; offset < bytes; offset += sizeof(Vec)) {
    Vec across[kDown][kAcross];
    PINEON_UNROLLED for (int y = 0; y < kDown; ++y) {
      Vec d[kAcross];
      PINEON_UNROLLED for (int x = 0; x < kAcross; ++x) d[x] =
          load(reinterpret_cast<const Float*>(pixels[y * kAcross + x] + offset));
      Transform<Width, Stride>::input(d, across[y]);
    }
    auto* to = reinterpret_cast<Float*>(call.transformed + offset);
    PINEON_UNROLLED for (int x = 0; x < kAcross; ++x) {
      Vec d[kDown], v[kDown];
      PINEON_UNROLLED for (int y = 0; y < kDown; ++y) d[y] = across[y][x];
      Transform<Height, Stride>::input(d, v);
      PINEON_UNROLLED for (int y = 0; y < kDown; ++y) store(to, v[y]), to = advance(to, stride), pin(to);
    }
  }
}

constexpr float kLargestTrusted = kFloat == DType::f16 ? 65504 : 0x1p30;

template <int Height, int Width, int Stride>
bool output(const WinogradOutputCall& call) {
  constexpr int kDown = points(Height, Stride), kAcross = points(Width, Stride);
  Vec largest = splat(0);
  const Index stride = call.position_stride, bytes = call.channels * sizeof(Float);
  const Vec low = splat(call.range->low), high = splat(call.range->high);
  const bool clamped = call.range->low > -__builtin_inff() || call.range->high < __builtin_inff();
  std::byte* const* pixels = call.pixels;
  const std::byte* const* residuals = call.residuals;
  for (Index offset = 0; offset < bytes; offset += sizeof(Vec)) {
    Vec down[kAcross][Height];
    const auto* from = reinterpret_cast<const Float*>(call.transformed + offset);
    PINEON_UNROLLED for (int x = 0; x < kAcross; ++x) {
      Vec m[kDown];
      PINEON_UNROLLED for (int y = 0; y < kDown; ++y) m[y] = load(from), from = advance(from, stride), pin(from);
      Transform<Height, Stride>::output(m, down[x]);
    }
    PINEON_UNROLLED for (int y = 0; y < Height; ++y) {
      Vec m[kAcross], v[Width];
      PINEON_UNROLLED for (int x = 0; x < kAcross; ++x) m[x] = down[x][y];
      Transform<Width, Stride>::output(m, v);
      // Between them, the corners are made from every position.
      if (y == 0 || y == Height - 1) largest = max(largest, max(abs(v[0]), abs(v[Width - 1])));
      if (residuals) {
        PINEON_UNROLLED for (int x = 0; x < Width; ++x) v[x] =
            add(v[x], load(reinterpret_cast<const Float*>(residuals[y * Width + x] + offset)));
      }
      if (clamped) {
        PINEON_UNROLLED for (int x = 0; x < Width; ++x) v[x] = clamp(v[x], low, high);
      }
      PINEON_UNROLLED for (int x = 0; x < Width; ++x)
          store(reinterpret_cast<Float*>(pixels[y * Width + x] + offset), v[x]);
    }
  }
  const auto trusted = less_equal(largest, splat(kLargestTrusted));
  uint64_t halves[2];
  std::memcpy(halves, &trusted, sizeof halves);
  return !~(halves[0] & halves[1]);
}

// Along one axis, from positions 0, 1, 2 and the last. The middle weight is a difference, which is exactly 0 for a
// weight of 0 unless `noise` says what share of its terms an earlier step may have left in it.
PINEON_INLINE void untransform(const WinogradPoint* points, const Vec (&u)[4], float noise, Vec (&g)[3]) {
  const Vec difference = sub(u[1], u[2]), floor = mul(max(max(abs(u[0]), abs(u[1])), abs(u[3])), splat(noise));
  g[0] = mul(u[0], splat(1 / points[0].weights[0]));
  const float share = points[1].weights[1];  // if it is 1 or 0, position 1 or 2 is the middle weight itself
  g[1] = share == 1 ? u[1]
         : share    ? select(less(abs(difference), floor), splat(0), mul(difference, splat(0.5f / share)))
                    : u[2];
  g[2] = u[3];
}

void direct(const WinogradKernel& self, const WinogradDirectCall& from, const WinogradOutputCall& to) {
  constexpr float kNoise = kFloat == DType::f16 ? 0x1p-9 : 0x1p-20;
  const int height = self.tile_height, width = self.tile_width;
  const auto packed = [&](int y, int x, Index k) {
    return load(reinterpret_cast<const Float*>(from.panels[y][x] + k * from.depth_stride));
  };
  Vec sums[16];
  const Vec bias = mul(packed(1, 1, 0), splat(1 / (self.row_points[1].bias * self.column_points[1].bias)));
  for (Vec& sum : sums) sum = bias;
  for (Index k = 0; k < from.depth; ++k) {
    Vec rows[4][3], g[3][3];  // the weights, column by column
    for (int y = 0; y < 4; ++y) {
      const Vec u[] = {packed(y, 0, 1 + k), packed(y, 1, 1 + k), packed(y, 2, 1 + k), packed(y, 3, 1 + k)};
      untransform(self.column_points, u, 0, rows[y]);
    }
    for (int x = 0; x < 3; ++x)
      untransform(self.row_points, {rows[0][x], rows[1][x], rows[2][x], rows[3][x]}, x == 1 ? kNoise : 0, g[x]);
    for (int y = 0; y < height; ++y) {
      for (int x = 0; x < width; ++x) {
        const std::byte* const* window = from.pixels + (y * self.points_across + x) * self.stride;
        Vec& sum = sums[y * width + x];
        PINEON_UNROLLED for (int tap = 0; tap < 9; ++tap) {
          const auto* pixel = reinterpret_cast<const Float*>(window[tap / 3 * self.points_across + tap % 3]);
          sum = fma(sum, g[tap % 3][tap / 3], load_splat(pixel + k));
        }
      }
    }
  }
  for (int n = 0; n < height * width; ++n) {
    const Vec sum = to.residuals ? add(sums[n], load(reinterpret_cast<const Float*>(to.residuals[n]))) : sums[n];
    store(reinterpret_cast<Float*>(to.pixels[n]), clamp(sum, splat(to.range->low), splat(to.range->high)));
  }
}

template <int Height, int Width, int Stride>
constexpr WinogradKernel row(const char* name) {
  return {{WinogradKernel::kFamily, name, kIsa, kFloat},
          Height,
          Width,
          Stride,
          points(Height, Stride),
          points(Width, Stride),
          kLanes,
          Transform<Height, Stride>::kPoints,
          Transform<Width, Stride>::kPoints,
          input<Height, Width, Stride>,
          output<Height, Width, Stride>,
          direct};
}

constexpr WinogradKernel kRows[] = {row<4, 4, 1>("4x4"), row<2, 4, 1>("2x4"), row<2, 2, 1>("2x2"), row<1, 2, 1>("1x2"),
                                    row<2, 2, 2>("strided")};
PINEON_KERNELS(kRows);

}  // namespace
}  // namespace pineon::PINEON_TARGET
