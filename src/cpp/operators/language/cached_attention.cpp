// Rotates queries, and gives each its attention over the cache's tokens up to its own, or the last "window" of those.
//
// Every query takes in the pages one by one, by the same kernels, so its bits do not depend on the queries beside it.
#include "operators/common/pixel_pointers.hpp"
#include "operators/common/scratch.hpp"
#include "operators/language/cache_layout.hpp"
#include "pineon/kernels/attention.hpp"

namespace pineon {
namespace {

// The queries that share a cached head are numbered by token, and then by head. A unit of work is a group of those.
class CachedAttention final : public CacheOperator {
 public:
  CachedAttention(Signature types, const Attributes& attributes)
      : CacheOperator(std::move(types), attributes, 0),
        softmax_(choose_kernel<AttentionKernel>(DType::f32)),
        gemm_(choose_kernel<GemmKernel>(DType::f32)),
        scale_(attributes.real("scale")),
        sharing_(input().channels() / features_ / cached_heads_),
        queries_(tokens_ * sharing_),
        padded_(round_up(features_, kCachePanel)) {
    const int64_t window = attributes.integer("window");
    require(output() == input() && window >= 0 && gemm_.tile_channels == kCachePanel,
            "cached_attention: the types do not agree");
    window_ = window && window < room_ ? window : room_;
    describe();
  }

  void run(const Tile& tile, const Call& call) const override {
    const Index earlier = earlier_tokens(call, room_ - tokens_);
    for (Index unit = tile.rows.begin, count; earlier >= 0 && unit < tile.rows.end; unit += count) {
      const Index group = unit % groups_, left = std::min(groups_ - group, tile.rows.end - unit);
      count = ceil_div(left, ceil_div(left, groups_at_once_));
      attend({call, unit / groups_, earlier, {group * group_, std::min((group + count) * group_, queries_)}});
    }
  }

 private:
  static constexpr Index kScoreStride = kPageTokens + kScoreGroup;  // an odd number of lines

  struct Work {
    const Call& call;
    Index head, earlier;
    Range queries;
  };

  void describe() {
    group_ = std::clamp<Index>(std::min(ceil_div(queries_ * cached_heads_, kTypicalThreads), queries_), 1, kPixelGroup);
    groups_ = ceil_div(queries_, group_);
    groups_at_once_ = std::max<Index>(std::min(cache_share() / 4 / (8 * features_ * group_), groups_), 1);
    const Index queries = groups_at_once_ * group_;
    rotated_ = {traits_, queries * features_};
    sums_ = {traits_, queries * padded_};
    softmaxes_ = {traits_, queries};
    scores_ = {traits_, group_ * kScoreStride};
    keys_ = {traits_, (1 + features_) * kPageTokens + kPanelOverread};
    values_ = {traits_, (1 + kPageTokens) * padded_ + kPanelOverread};
    traits_.rows = cached_heads_ * groups_;
    const double keys = std::min(room_, window_ + tokens_), scores = keys * queries_ * cached_heads_;
    traits_.multiply_adds = std::min(2 * scores * features_, 0x1p62);
    traits_.cycles = scores * (4 + 2 * features_ / gemm_.rate()) + keys * features_ * cached_heads_;
    traits_.tile_cycles = groups_ > 1 ? 2 * keys * features_ : 0;
    traits_.kernels.insert(traits_.kernels.end(), {&softmax_.id, &gemm_.id});
  }

  // The positions that any of some queries sees.
  Range seen(const Work& work, Range queries) const {
    return {std::max<Index>(work.earlier + queries.begin / sharing_ + 1 - window_, 0),
            work.earlier + (queries.end - 1) / sharing_ + 1};
  }

  void attend(const Work& work) const {
    const Call& call = work.call;
    const Range queries = work.queries, all = seen(work, queries);
    const auto head_of = [&](Index query) { return work.head * sharing_ + query % sharing_; };
    for (Index n = 0, query = queries.begin; query < queries.end; ++n, ++query) {
      rotate(call, query / sharing_, head_of(query), scale_, rotated_.in(call) + n * features_);
      softmaxes_.in(call)[n] = {};
    }
    std::fill_n(sums_.in(call), queries.size() * padded_, 0.0f);
    for (Index page = all.begin / kPageTokens; page * kPageTokens < all.end; ++page) {
      take_in(work, page, std::min(kPageTokens, all.end - page * kPageTokens));
      if (call.watch && call.watch->should_stop(double(queries.size()) * kPageTokens * features_ / 2)) return;
    }
    for (Index n = 0, query = queries.begin; query < queries.end; ++n, ++query) {
      float* to = call.outputs[0].data<float>() + query / sharing_ * width_ + head_of(query) * features_;
      softmax_.scale(sums_.in(call) + n * padded_, 1 / softmaxes_.in(call)[n].sum, to, features_);
    }
  }

  void take_in(const Work& work, Index page, Index tokens) const {
    const Call& call = work.call;
    const View& cache = call.inputs[kCache];
    HalfPanels keys{keys_of(cache, page, work.head), features_ * kCachePanel, ceil_div(tokens, kCachePanel), features_};
    const HalfPanels values{values_of(cache, page, work.head), kPageTokens * kCachePanel, padded_ / kCachePanel,
                            tokens};
    const bool widens = work.queries.size() > kFewQueries;
    if (widens) kernel_.widen(keys, keys_.in(call)), kernel_.widen(values, values_.in(call));
    for (Index first = work.queries.begin; first < work.queries.end; first += group_) {
      const Range group{first, std::min(first + group_, work.queries.end)}, own = seen(work, group);
      const Index start = page * kPageTokens, slot = first - work.queries.begin;
      if (own.end <= start || own.begin >= start + tokens) continue;
      keys.panels = ceil_div(std::min(own.end - start, tokens), kCachePanel);
      float *scores = scores_.in(call), *sums = sums_.in(call) + slot * padded_;
      multiply({rotated_.in(call) + slot * features_, features_}, group.size(), keys, widens ? keys_.in(call) : nullptr,
               {scores, kScoreStride});
      for (Index n = 0; n < group.size(); ++n) {
        const Range sees = seen(work, {first + n, first + n + 1});
        const float shrinking = weigh(scores + n * kScoreStride, {sees.begin - start, sees.end - start}, tokens,
                                      softmaxes_.in(call)[slot + n]);
        if (shrinking != 1) softmax_.scale(sums + n * padded_, shrinking, sums + n * padded_, features_);
      }
      multiply({scores, kScoreStride}, group.size(), values, widens ? values_.in(call) : nullptr,
               {sums, padded_, true});
    }
  }

  float weigh(float* scores, Range sees, Index tokens, RunningSoftmax& softmax) const {
    const Index whole = round_up(tokens, kScoreGroup);
    std::fill(scores, scores + std::clamp<Index>(sees.begin, 0, whole), -INFINITY);
    std::fill(scores + std::clamp<Index>(sees.end, 0, whole), scores + whole, -INFINITY);
    return softmax_.weigh(scores, whole, softmax);
  }

  void multiply(FloatRows x, Index rows, const HalfPanels& weights, const float* widened, FloatRows y) const {
    if (!widened) return kernel_.multiply(x, rows, weights, y);
    constexpr Index kSize = sizeof(float);
    multiply_rows(gemm_, {{reinterpret_cast<std::byte*>(x.first), x.stride * kSize},
                          {reinterpret_cast<std::byte*>(y.first), y.stride * kSize},
                          rows,
                          weights.depth,
                          weights.panels * kCachePanel,
                          reinterpret_cast<const std::byte*>(widened),
                          y.adds});
  }

  const AttentionKernel& softmax_;
  const GemmKernel& gemm_;
  const float scale_;
  const Index sharing_, queries_, padded_;
  Index window_, group_, groups_, groups_at_once_;
  Scratch<float> rotated_, sums_, scores_, keys_, values_;
  Scratch<RunningSoftmax> softmaxes_;
};

const Registration registration("cached_attention", construct<CachedAttention>);

}  // namespace
}  // namespace pineon
