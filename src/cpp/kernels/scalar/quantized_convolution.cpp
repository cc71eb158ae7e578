// 8-bit GEMM and depthwise in plain C++. Sums are unsigned so that they wrap as NEON's do.
#include "kernels/bytes/patches.hpp"
#include "kernels/bytes/taps.hpp"

namespace pineon::PINEON_TARGET {
namespace {

constexpr int kChannels = 16;
using Head = PanelHead<kChannels>;
using Matrix = WideWeights<kChannels>;
using Taps = TapWeights<kChannels>;

void finish(const Head& head, const uint32_t* sums, Index first, Index count, ByteRange range, std::byte* pixel) {
  for (Index lane = 0; lane < count; ++lane) {
    const auto sum = static_cast<int32_t>(sums[lane] + head.bias[lane]);
    if (head.raw) {
      reinterpret_cast<int32_t*>(pixel)[first + lane] = sum;
    } else {
      pixel[first + lane] = static_cast<std::byte>(requantize(sum, {head.multiplier[lane], head.shift[lane]}, range));
    }
  }
}

template <class T>
[[gnu::flatten]] void gemm(const GemmCall& call) {
  const Index length = padded_depth<16>(call.taps, call.depth);
  const Patches patches(call, length, T{});
  const ByteRange range = byte_range(*call.range);
  const auto panel = [&](const Head& head, Index first, Index count) {
    for (Index pixel = 0; pixel < call.pixels; ++pixel) {
      uint32_t sums[kChannels];
      for (Index lane = 0; lane < count; ++lane) {
        const int8_t* x = patches[pixel];
        const int16_t* weights = head.weights<int16_t>() + lane * length;
        uint32_t sum = 0;
        for (Index k = 0; k < (length & -16); ++k) sum += x[k] * weights[k];  // the mask tells the vectoriser so
        sums[lane] = sum;
      }
      finish(head, sums, first, count, range, call.outputs[pixel]);
    }
  };
  for_panels<kChannels>(call.panels, Matrix::panel_bytes(call.taps, call.depth), call.channels, panel);
}

template <class T>
[[gnu::flatten]] void depthwise(const DepthwiseCall& call) {
  const DepthwiseShape& shape = *call.shape;
  const ByteRange range = byte_range(*call.range);
  const auto panel = [&](const Head& head, Index first, Index count) {
    for (Index ox = 0; ox < call.output_width; ++ox) {
      uint32_t sums[kChannels] = {};
      const int16_t* weights = head.weights<int16_t>();
      for (Index ky = 0; ky < shape.kernel_height; ++ky) {
        for (Index kx = 0; kx < shape.kernel_width; ++kx, weights += kChannels) {
          const Index ix = ox * shape.stride_x + kx * shape.dilation_x - call.left;
          T x[kChannels];
          std::memset(x, call.range->input_zero, kChannels);
          if (ix >= 0 && ix < call.input_width)
            copy_few(x, call.inputs[ky] + ix * call.input_pixel_stride + first, count);
          for (Index lane = 0; lane < kChannels; ++lane) sums[lane] += x[lane] * weights[lane];
        }
      }
      finish(head, sums, first, count, range, call.outputs[0] + ox * call.output_pixel_stride);
    }
  };
  for_panels<kChannels>(call.panels, Taps::panel_bytes(shape), call.channels, panel);
}

template <class T>
constexpr GemmKernel kGemm = {{GemmKernel::kFamily, "plain", Isa::scalar, kByteType<T>},
                              kPatches,
                              kChannels,
                              3,
                              Matrix::panel_bytes,
                              Matrix::pack<T>,
                              Matrix::unpack,
                              gemm<T>,
                              patch_scratch_bytes<16>,
                              false,
                              is_sound_panel<kChannels>};
template <class T>
constexpr DepthwiseKernel kDepthwise = {{DepthwiseKernel::kFamily, "plain", Isa::scalar, kByteType<T>},
                                        1,
                                        kChannels,
                                        1,
                                        Taps::panel_bytes,
                                        Taps::pack<T, false>,
                                        depthwise<T>,
                                        nullptr,
                                        nullptr,
                                        is_sound_panel<kChannels>};

constexpr GemmKernel kGemms[] = {kGemm<int8_t>, kGemm<uint8_t>};
constexpr DepthwiseKernel kDepthwises[] = {kDepthwise<int8_t>, kDepthwise<uint8_t>};
PINEON_KERNELS(kGemms);
PINEON_KERNELS(kDepthwises);

}  // namespace
}  // namespace pineon::PINEON_TARGET
