// The element-wise kernels that run on vectors.
#include "kernels/maths/functions.hpp"

namespace pineon::PINEON_TARGET {
namespace {

constexpr auto kArithmeticRows = kArithmetic<AsVec>;
PINEON_KERNELS(kArithmeticRows);
constexpr auto kActivationRows = kActivations<AsVec>;
PINEON_KERNELS(kActivationRows);

#if !defined(PINEON_TARGET_NEON_FP16)
constexpr auto kComparisonRows = kComparisons<AsVec>;
PINEON_KERNELS(kComparisonRows);
constexpr auto kWideRows = kWideFunctions<AsVec>;
PINEON_KERNELS(kWideRows);

template <class... T>
constexpr std::array kCasts = {cast_row<AsFloats<float>, AsFloats<float>>(),
                               cast_row<AsFloats<T>, AsFloats<float>>()...,
                               cast_row<AsFloats<float>, AsFloats<T>>()...};
constexpr auto kCastRows = kCasts<Float16, uint8_t, int8_t, int32_t, Bool>;
PINEON_KERNELS(kCastRows);
#endif

}  // namespace
}  // namespace pineon::PINEON_TARGET
