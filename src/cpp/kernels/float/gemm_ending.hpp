// What a GEMM tile does to its sums before it stores them.
#pragma once
#include "kernels/simd/activations.hpp"
#include "kernels/simd/scheduled.hpp"
#include "pineon/kernels/gemm.hpp"

namespace pineon::PINEON_TARGET {
namespace {

class Ending {
 public:
  // A clamp costs as much as a step of the depth, so a bound that is infinite is skipped.
  explicit Ending(const GemmCall& call)
      : low_(splat(call.range->low)),
        high_(splat(call.range->high)),
        has_low_(call.range->low > -__builtin_inff()),
        has_high_(call.range->high < __builtin_inff()),
        activation_(call.activation) {}

  template <int Pixels, int Vectors>
  PINEON_INLINE void finish(Vec (&sums)[Pixels][Vectors], std::byte* const* outputs, const std::byte* const* residuals,
                            Index channel, const float* slopes) const {
    const auto each = [&](auto change) PINEON_INLINE_LAMBDA {
      PINEON_UNROLLED for (int n = 0; n < Pixels; ++n) {
        PINEON_UNROLLED for (int v = 0; v < Vectors; ++v) sums[n][v] = change(sums[n][v], n, v);
      }
    };
    const auto add_residual = [&](Vec sum, int n, int v) PINEON_INLINE_LAMBDA {
      return add(sum, load(reinterpret_cast<const Float*>(residuals[n]) + channel + v * kLanes));
    };
    if (activation_) {
      if (residuals && activation_->residual_first) each(add_residual), residuals = nullptr;
      activate(each, slopes, channel);
    }
    if (residuals) each(add_residual);
    Float* out[Pixels];
    pin(outputs);
    PINEON_UNROLLED for (int n = 0; n < Pixels; ++n) out[n] = reinterpret_cast<Float*>(outputs[n]);
    if (has_low_) each([bound = low_](Vec sum, int, int) PINEON_INLINE_LAMBDA { return max(sum, bound); });
    if (has_high_) each([bound = high_](Vec sum, int, int) PINEON_INLINE_LAMBDA { return min(sum, bound); });
    each([&](Vec sum, int n, int v) PINEON_INLINE_LAMBDA { return store(out[n] + channel + v * kLanes, sum), sum; });
  }

 private:
  template <class Each>
  PINEON_INLINE void activate(Each each, const float* slopes, Index channel) const {
    using Function = GemmActivation::Function;
    const GemmActivation* own = activation_;
    pin(own);  // or its constants would hold registers during the sums
    if (own->function == Function::prelu) {
      each([&](Vec sum, int, int v)
               PINEON_INLINE_LAMBDA { return prelu(sum, load_floats(slopes + channel + v * kLanes)); });
    } else if (own->function == Function::hard_swish) {
      each([](Vec sum, int, int) PINEON_INLINE_LAMBDA { return hard_swish(sum); });
    } else if (own->function == Function::relu) {
      each([](Vec sum, int, int) PINEON_INLINE_LAMBDA { return max(sum, splat(0)); });
    }
    if (!own->is_scaled) return;
    each([scale = splat(own->scale), shift = splat(own->shift)](Vec sum, int, int)
             PINEON_INLINE_LAMBDA { return add(mul(sum, scale), shift); });
  }

  Vec low_, high_;
  bool has_low_, has_high_;
  const GemmActivation* activation_;
};

}  // namespace
}  // namespace pineon::PINEON_TARGET
