// A layer's keys and values, in float16, and what its two operators have in common.
//
// A cache is pages of kPageTokens, each with every head's keys and then its values. Keys lie in panels of 8 tokens, by
// feature, and values in panels of 8 features, by token. How many tokens it holds is an input, and no size, so a plan
// serves until another page is needed.
#pragma once

#include "pineon/kernels/cache.hpp"
#include "pineon/operator.hpp"

namespace pineon {

constexpr Index kPageTokens = 128;

// Inputs begin with (tokens, heads * features) to rotate, the tokens' cosines and sines, the number of earlier tokens,
// and a cache. With an "epsilon", the last is the gains of an RMS norm for each head.
class CacheOperator : public Operator {
 protected:
  enum Input { kRotated, kCosines, kSines, kEarlier, kCache, kFirstOwn };

  CacheOperator(Signature types, const Attributes& attributes, size_t own_inputs)
      : Operator(std::move(types)),
        kernel_(choose_kernel<CacheKernel>(DType::f32)),
        tokens_(input(kCosines).width()),
        width_(input().channels()),
        features_(input(kCosines).channels()),
        cached_heads_(attributes.integer("cached_heads")),
        has_norm_(attributes.has("epsilon")),
        epsilon_(attributes.real("epsilon", 0)),
        twins_are_neighbours_(attributes.integer("twins_are_neighbours")) {
    const TensorType waves{DType::f32, {tokens_, features_}};
    require(signature().inputs.size() == kFirstOwn + own_inputs + has_norm_ && signature().outputs.size() == 1 &&
                features_ > 0 && features_ % 2 == 0 && input(kCosines) == waves && input(kSines) == waves &&
                input() == TensorType{DType::f32, {tokens_, input().channels()}} && cached_heads_ > 0 &&
                input().channels() > 0 && input().channels() % exact_product(cached_heads_, features_) == 0 &&
                input(kEarlier) == TensorType{DType::i64, {1}} && input(kCache).dtype == DType::f16 &&
                (!has_norm_ || signature().inputs.back() == TensorType{DType::f32, {features_}}),
            "a cache's types do not agree");
    head_halves_ = exact_product(kPageTokens, features_ + round_up(features_, kCachePanel));
    page_halves_ = exact_product(head_halves_, cached_heads_);
    room_ = room_in(input(kCache));
    traits_.kernels = {&kernel_.id};
  }

  Index room_in(const TensorType& cache) const { return cache.elements() / page_halves_ * kPageTokens; }

  // Or -1, once it has reported that there are more than `most`.
  static Index earlier_tokens(const Call& call, Index most) {
    const int64_t count = *call.inputs[kEarlier].data<int64_t>();
    if (count >= 0 && count <= most) return count;
    call.fault->report("a cache has no room for its tokens", count, most);
    return -1;
  }

  uint16_t* keys_of(const View& cache, Index page, Index head) const {
    return cache.data<uint16_t>() + page * page_halves_ + head * head_halves_;
  }
  uint16_t* values_of(const View& cache, Index page, Index head) const {
    return keys_of(cache, page, head) + kPageTokens * features_;
  }

  void rotate(const Call& call, Index token, Index head, float scale, float* to) const {
    const auto wave = [&](Input which) { return call.inputs[which].data<float>() + token * features_; };
    kernel_.rotate(
        {call.inputs[kRotated].data<float>() + token * width_ + head * features_, wave(kCosines), wave(kSines),
         has_norm_ ? call.inputs.back().data<float>() : nullptr, epsilon_, scale, features_, twins_are_neighbours_},
        to);
  }

  const CacheKernel& kernel_;
  const Index tokens_, width_, features_, cached_heads_;
  Index head_halves_, page_halves_, room_;

 private:
  const bool has_norm_;
  const float epsilon_;
  const bool twins_are_neighbours_;
};

}  // namespace pineon
