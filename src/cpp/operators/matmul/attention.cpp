// softmax(q k' * scale, masked) v, a block of keys at a time, so that the scores of only a few queries ever exist.
#include "pineon/kernels/attention.hpp"

#include <array>

#include "cpu/prefetcher.hpp"
#include "operators/common/pixel_pointers.hpp"
#include "operators/common/scratch.hpp"

namespace pineon {
namespace {

// A tensor of batches, heads and tokens in any order. It comes as (outer, middle, inner * features).
class Heads {
 public:
  // `layout` is the places of the batch, head and token axes, and then the features.
  Heads(const TensorType& type, std::span<const Index> layout) : features(layout[3]) {
    require(type.dtype == DType::f32 && type.rank() == 3 && features > 0 && type.elements() > 0 &&
                type.channels() % features == 0 && std::ranges::is_permutation(layout.first(3), std::array{0, 1, 2}),
            "attention: a tensor is not float32 heads");
    const Index sizes[] = {type.shape[0], type.shape[1], type.channels() / features};
    std::ranges::copy(layout.first(3), places_.begin());
    batch = sizes[layout[0]], heads = sizes[layout[1]], tokens = sizes[layout[2]];
  }

  // An axis of one entry serves every index.
  Tokens at(const View& view, Index image, Index head, Range range) const {
    const Index strides[] = {view.row_stride, view.pixel_stride, features * Index{sizeof(float)}};
    const Index step = tokens > 1 ? strides[places_[2]] : 0;
    const Index offset = (batch > 1 ? image * strides[places_[0]] : 0) + head * strides[places_[1]];
    return {reinterpret_cast<const float*>(view.base + offset + range.begin * step), step, range.size(), features};
  }

  Index features, batch, heads, tokens;

 private:
  std::array<Index, 3> places_;
};

const float* token_of(const Tokens& tokens, Index n) { return tokens.first + n * (tokens.stride / sizeof(float)); }

// Inputs are q, k, v and masks. A unit of work is a group of queries of one head.
class Attention final : public Operator {
 public:
  Attention(Signature types, const Attributes& attributes)
      : Operator(std::move(types)),
        kernel_(choose_kernel<AttentionKernel>(DType::f32)),
        gemm_(choose_kernel<GemmKernel>(DType::f32)),
        scale_(attributes.real("scale")),
        is_causal_(attributes.has("causal_from")),
        causal_from_(attributes.integer("causal_from", 0)),
        fills_(attributes.integer("fills", 0)),
        zeros_for_blind_(attributes.integer("zeros_for_blind", 0)),
        zeros_for_nan_(attributes.integer("zeros_for_nan", 0)) {
    const size_t inputs = signature().inputs.size();
    require(inputs >= 3 && inputs <= 32 && signature().outputs.size() == 1, "attention: operand count");
    const std::vector<Index> layouts = attributes.integers("layouts", 4 * (inputs + 1));
    for (size_t n = 0; n <= inputs; ++n)
      tensors_.emplace_back(n < inputs ? input(n) : output(), std::span(layouts).subspan(4 * n, 4));
    check_shapes();
    describe();
  }

  void run(const Tile& tile, const Call& call) const override {
    for (Index unit = tile.rows.begin, count; unit < tile.rows.end; unit += count) {
      const Index matrix = unit / groups_, group = unit % groups_;
      const Index left = std::min(groups_ - group, tile.rows.end - unit);
      count = ceil_div(left, ceil_div(left, block_queries_ / group_));
      const Range queries{group * group_, std::min((group + count) * group_, y().tokens)};
      attend({call, matrix / y().heads, matrix % y().heads}, queries);
    }
  }

 private:
  static constexpr Index kFewestToPackFor = 3, kMostKeysUnpacked = 2048;

  struct Head {
    const Call& call;
    Index image, number;
  };

  const Heads& q() const { return tensors_[0]; }
  const Heads& k() const { return tensors_[1]; }
  const Heads& v() const { return tensors_[2]; }
  const Heads& y() const { return tensors_.back(); }

  void check_shapes() const {
    for (size_t n = 0; n + 1 < tensors_.size(); ++n) {
      const Heads& x = tensors_[n];
      require((x.batch == 1 || x.batch == y().batch) && y().heads % x.heads == 0, "attention: the heads do not agree");
      require(n < 3 || (x.features == k().tokens && (x.tokens == 1 || x.tokens == y().tokens)),
              "attention: a mask does not fit the scores");
    }
    require(q().tokens == y().tokens && q().features == k().features && k().tokens == v().tokens &&
                v().features == y().features && causal_from_ >= 0 && causal_from_ <= k().tokens,
            "attention: the tokens or features do not agree");
  }

  void describe() {
    const Index features = q().features + v().features, token_bytes = features * sizeof(float), keys = k().tokens;
    packs_ = y().tokens >= kFewestToPackFor;
    group_ = packs_ ? kPixelGroup : 1;
    groups_ = ceil_div(y().tokens, group_);
    const Index most_keys = packs_ ? std::clamp<Index>(cache_share() / 4 / token_bytes, 32, 512) : kMostKeysUnpacked;
    block_keys_ = round_up(ceil_div(keys, ceil_div(keys, most_keys)), kScoreGroup);
    block_queries_ = std::clamp<Index>(cache_share() * 2 / 5 / token_bytes / group_, 1, groups_) * group_;
    score_stride_ = block_keys_ | kScoreGroup;  // an odd number of lines

    queries_ = {traits_, block_queries_ * q().features};
    sums_ = {traits_, block_queries_ * v().features};
    softmaxes_ = {traits_, block_queries_};
    scores_ = {traits_, group_ * score_stride_};
    if (packs_) {
      const auto room = [&](Index channels, Index depth) {
        return ceil_div(channels, gemm_.tile_channels) * gemm_.panel_bytes(1, depth) + kPanelOverread;
      };
      packed_keys_ = {traits_, room(block_keys_, k().features)};
      packed_values_ = {traits_, room(v().features, block_keys_)};
    }
    traits_.strided = true;
    traits_.rows = y().batch * y().heads * groups_;
    const double scores = double(y().batch) * y().heads * y().tokens * keys;
    traits_.multiply_adds = std::min(scores * features, 0x1p62);
    traits_.cycles = scores * (4 + features / (packs_ ? gemm_.rate() : 1.0)) + 1000.0 * traits_.rows;
    traits_.tile_cycles = groups_ > 1 ? double(keys) * features : 0;
    traits_.kernels = {&kernel_.id};
    if (packs_) traits_.kernels.push_back(&gemm_.id);
  }

  Tokens tokens(size_t n, const Head& head, Range range) const {
    const Heads& x = tensors_[n];
    const View& view = &x == &y() ? head.call.outputs[0] : head.call.inputs[n];
    return x.at(view, head.image, head.number / (y().heads / x.heads), range);
  }

  // How many keys the queries before `end` can see between them.
  Index keys_seen(Index end) const { return is_causal_ ? std::min(causal_from_ + end, k().tokens) : k().tokens; }

  void attend(const Head& head, Range queries) const {
    const Call& call = head.call;
    const Tokens given = tokens(0, head, queries);
    for (Index n = 0; n < given.count; ++n) {
      kernel_.scale(token_of(given, n), scale_, queries_.in(call) + n * given.features, given.features);
      softmaxes_.in(call)[n] = {};
    }
    std::fill_n(sums_.in(call), queries.size() * v().features, 0.0f);
    for (Index key = 0; key < keys_seen(queries.end); key += block_keys_) {
      const Range keys{key, std::min(key + block_keys_, k().tokens)};
      Range ahead{keys.end, std::min(keys.end + block_keys_, keys_seen(queries.end))};
      if (packs_) pack(head, keys);
      for (Index first = queries.begin; first < queries.end; first += group_) {
        const Range group{first, std::min(first + group_, queries.end)};
        if (packs_) fetch(head, ahead, ceil_div(block_keys_ * group_, queries.size()));
        if (key < keys_seen(group.end)) meet(head, group, first - queries.begin, keys);
      }
      if (call.watch && call.watch->should_stop(double(queries.size()) * keys.size() * given.features / 2)) return;
    }
    const Tokens results = tokens(tensors_.size() - 1, head, queries);
    for (Index n = 0; n < results.count; ++n) {
      const float sum = softmaxes_.in(call)[n].sum;
      auto* result = const_cast<float*>(token_of(results, n));
      if ((sum == 0 && zeros_for_blind_) || (sum != sum && zeros_for_nan_)) {
        std::fill_n(result, results.features, 0.0f);
      } else {
        kernel_.scale(sums_.in(call) + n * results.features, 1 / sum, result, results.features);
      }
    }
  }

  // Takes some tokens off the front of `left`. Those of a head lie too far apart for the hardware to fetch in time.
  void fetch(const Head& head, Range& left, Index count) const {
    const Range range{left.begin, std::min(left.begin + count, left.end)};
    for (size_t n = 1; n <= 2 && !range.empty(); ++n) {
      const Tokens some = tokens(n, head, range);
      for (Index token = 0; token < some.count; ++token)
        Prefetcher(reinterpret_cast<const std::byte*>(token_of(some, token)) + 1, some.features * sizeof(float), 1)
            .step();
    }
    left.begin = std::max(left.begin, range.end);
  }

  void pack(const Head& head, Range range) const {
    const Tokens keys = tokens(1, head, range), values = tokens(2, head, range);
    const Index tap = 0, panel = gemm_.tile_channels;
    const auto panels = [&](const Filter& filter, Index channels, std::byte* to) {
      for (Index c = 0; c < channels; c += panel, to += gemm_.panel_bytes(1, filter.depth))
        gemm_.pack(filter, {c, std::min(c + panel, channels)}, to);
    };
    panels({keys.first, DType::f32, keys.stride / 4, 1, {&tap, 1}, keys.features, nullptr}, keys.count,
           packed_keys_.in(head.call));
    panels({values.first, DType::f32, 1, values.stride / 4, {&tap, 1}, values.count, nullptr}, values.features,
           packed_values_.in(head.call));
  }

  // Takes a block of keys into the sums of a group of queries, which are held from `slot` on.
  void meet(const Head& head, Range group, Index slot, Range keys) const {
    const Call& call = head.call;
    float *own = queries_.in(call) + slot * q().features, *sums = sums_.in(call) + slot * v().features;
    float* scores = scores_.in(call);
    if (packs_) {
      multiply_rows(gemm_, {source(own, q().features), target(scores, score_stride_), group.size(), q().features,
                            keys.size(), packed_keys_.in(call)});
    } else {
      kernel_.score(own, tokens(1, head, keys), scores);
    }
    for (Index n = 0; n < group.size(); ++n) {
      float *row = scores + n * score_stride_, *row_sums = sums + n * v().features;
      const Index query = group.begin + n, whole = round_up(keys.size(), kScoreGroup);
      for (size_t m = 3; m + 1 < tensors_.size(); ++m)
        kernel_.mask(row, tokens(m, head, {query, query + 1}).first + keys.begin, keys.size(), fills_ >> (m - 3) & 1);
      std::fill(row + std::clamp<Index>(keys_seen(query + 1) - keys.begin, 0, keys.size()), row + whole, -INFINITY);
      const float shrinking = kernel_.weigh(row, whole, softmaxes_.in(call)[slot + n]);
      if (keys.begin && shrinking != 1) kernel_.scale(row_sums, shrinking, row_sums, v().features);
    }
    if (packs_) {
      multiply_rows(gemm_, {source(scores, score_stride_), target(sums, v().features), group.size(), keys.size(),
                            v().features, packed_values_.in(call), keys.begin > 0});
    } else {
      kernel_.blend(scores, tokens(2, head, keys), sums);
    }
  }

  // The stride is in elements.
  static SourceRows source(const float* x, Index stride) {
    return {reinterpret_cast<const std::byte*>(x), stride * Index{sizeof(float)}};
  }
  static TargetRows target(float* y, Index stride) {
    return {reinterpret_cast<std::byte*>(y), stride * Index{sizeof(float)}};
  }

  const AttentionKernel& kernel_;
  const GemmKernel& gemm_;
  const float scale_;
  const bool is_causal_;
  const Index causal_from_;  // the key that is the first query's own
  const uint32_t fills_;     // a bit for each mask
  const bool zeros_for_blind_, zeros_for_nan_;
  std::vector<Heads> tensors_;  // the inputs, and then the output
  bool packs_;
  Index group_, groups_, block_keys_, block_queries_, score_stride_;
  Scratch<float> queries_, sums_, scores_;
  Scratch<RunningSoftmax> softmaxes_;
  Scratch<std::byte> packed_keys_, packed_values_;
};

const Registration registration("attention", construct<Attention>);

}  // namespace
}  // namespace pineon
