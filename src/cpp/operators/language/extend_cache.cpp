// Rotates new keys, and writes them and their values after a cache's earlier tokens, in place if it is given the room.
#include <cstring>

#include "operators/common/scratch.hpp"
#include "operators/language/cache_layout.hpp"

namespace pineon {
namespace {

// Its own input is the values. A unit of work is one head.
class ExtendCache final : public CacheOperator {
 public:
  ExtendCache(Signature types, const Attributes& attributes) : CacheOperator(std::move(types), attributes, 1) {
    require(
        input(kFirstOwn) == input() && input().channels() == cached_heads_ * features_ && output().dtype == DType::f16,
        "extend_cache: the types do not agree");
    most_earlier_ = std::min(room_, room_in(output()) - tokens_);
    rotated_ = {traits_, features_};
    halves_ = {traits_, round_up(features_, kCachePanel)};
    traits_.rows = cached_heads_;
    traits_.cycles = 5.0 * input().elements();
  }

  void run(const Tile& tile, const Call& call) const override {
    const View &old = call.inputs[kCache], &cache = call.outputs[0];
    const Index earlier = earlier_tokens(call, most_earlier_);
    if (earlier < 0) return;
    for (Index head = tile.rows.begin; head < tile.rows.end; ++head) {
      for (Index page = 0; old.base != cache.base && page * kPageTokens < earlier; ++page)
        std::memcpy(keys_of(cache, page, head), keys_of(old, page, head), head_halves_ * sizeof(uint16_t));
      for (Index token = 0; token < tokens_; ++token) append(call, token, head, earlier + token);
    }
  }

 private:
  void append(const Call& call, Index token, Index head, Index position) const {
    const Index page = position / kPageTokens, slot = position % kPageTokens, lane = slot % kCachePanel;
    uint16_t* halves = halves_.in(call);
    rotate(call, token, head, 1, rotated_.in(call));
    kernel_.narrow(rotated_.in(call), features_, halves);
    uint16_t* keys = keys_of(call.outputs[0], page, head) + (slot - lane) * features_;
    // A panel is multiplied whole, and some machines are slow over stray numbers.
    if (lane == 0) std::memset(keys, 0, features_ * kCachePanel * sizeof(uint16_t));
    for (Index n = 0; n < features_; ++n) keys[n * kCachePanel + lane] = halves[n];

    kernel_.narrow(call.inputs[kFirstOwn].data<float>() + (token * cached_heads_ + head) * features_, features_,
                   halves);
    std::fill(halves + features_, halves + round_up(features_, kCachePanel), 0);
    uint16_t* values = values_of(call.outputs[0], page, head) + slot * kCachePanel;
    for (Index n = 0; n < features_; n += kCachePanel)
      std::memcpy(values + n * kPageTokens, halves + n, kCachePanel * sizeof(uint16_t));
  }

  Index most_earlier_;
  Scratch<float> rotated_;
  Scratch<uint16_t> halves_;
};

const Registration registration("extend_cache", construct<ExtendCache>);

}  // namespace
}  // namespace pineon
