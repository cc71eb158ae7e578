// Transposes and channel shuffles for any CPU.
#include "kernels/elementary_moves.hpp"

namespace pineon::PINEON_TARGET {
namespace {

template <Index kBytes>
constexpr TransposeKernel kTranspose = {{TransposeKernel::kFamily, "blocked", Isa::scalar, unsigned_of(kBytes)},
                                        transpose_elements<kBytes>};
template <Index kBytes>
constexpr ShuffleKernel kInterleave = {{ShuffleKernel::kFamily, "interleave", Isa::scalar, unsigned_of(kBytes)},
                                       interleave_elements<kBytes>};
template <Index kBytes>
constexpr ShuffleKernel kEveryOther = {{ShuffleKernel::kFamily, "every_other", Isa::scalar, unsigned_of(kBytes)},
                                       every_other_element<kBytes>};

constexpr TransposeKernel kTransposes[] = {kTranspose<1>, kTranspose<2>, kTranspose<4>, kTranspose<8>};
constexpr ShuffleKernel kShuffles[] = {kInterleave<1>, kInterleave<2>, kInterleave<4>, kInterleave<8>,
                                       kEveryOther<1>, kEveryOther<2>, kEveryOther<4>, kEveryOther<8>};
PINEON_KERNELS(kTransposes);
PINEON_KERNELS(kShuffles);

}  // namespace
}  // namespace pineon::PINEON_TARGET
