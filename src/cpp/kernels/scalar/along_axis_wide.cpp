// The kernels along an axis for float64 and 64-bit integers.
#include "kernels/maths/along_axis.hpp"

namespace pineon::PINEON_TARGET {
namespace {

template <class T>
constexpr auto kNumbers = joined(kReductions<AsOne<T>>, kPositions<AsOne<T>, AsOne<int64_t, T>>);

constexpr auto kRows = joined(kNumbers<double>, kForFloats<AsOne<double>>, kNumbers<int64_t>, kNumbers<uint64_t>);
PINEON_KERNELS(kRows);

}  // namespace
}  // namespace pineon::PINEON_TARGET
