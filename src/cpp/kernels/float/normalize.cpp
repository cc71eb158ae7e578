// Softmax and the other normalisations along an axis. They compute in float32, so the fp16 target adds nothing.
#if !defined(PINEON_TARGET_NEON_FP16)
#include "kernels/maths/along_axis.hpp"

namespace pineon::PINEON_TARGET {
namespace {

constexpr auto kRows = joined(kForFloats<AsFloats<float>>, kForFloats<AsFloats<Float16>>);
PINEON_KERNELS(kRows);

}  // namespace
}  // namespace pineon::PINEON_TARGET
#endif
