// The k largest or smallest along the middle axis of (outer, length, inner), in order, and where they were.
#include "operators/common/ranking.hpp"
#include "pineon/operator.hpp"

namespace pineon {
namespace {

class TopK final : public Operator {
 public:
  TopK(Signature signature, const Attributes& attributes)
      : Operator(std::move(signature)), order_(input().dtype), flip_(attributes.integer("largest") ? 0 : ~uint64_t{0}) {
    const TensorType &x = input(), &values = output(0), &indices = output(1);
    require(x.rank() == 3 && values.rank() == 3, "top_k takes three axes");
    length_ = x.shape[1], inner_ = x.shape[2], k_ = values.shape[1];
    require(k_ > 0 && k_ <= length_ && values.shape == std::vector{x.shape[0], k_, inner_} && values.dtype == x.dtype &&
                indices.shape == values.shape && indices.dtype == DType::i64,
            "top_k: wrong outputs");
    capacity_ = std::min(length_ + 1, 2 * k_ + 32);
    traits_.rows = x.shape[0] * inner_;
    traits_.scratch_bytes = capacity_ * sizeof(Ranked);
    traits_.cycles = 5.0 * x.elements() + 200.0 * values.elements();
  }

  void run(const Tile& tile, const Call& call) const override {
    auto* best = reinterpret_cast<Ranked*>(call.scratch);
    with_bits_type(size_of(input().dtype), [&]<class T>(T) {
      for (Index line = tile.rows.begin; line < tile.rows.end; ++line) {
        const Index outer = line / inner_, lane = line % inner_;
        const T* x = call.inputs[0].data<T>() + outer * length_ * inner_ + lane;
        if (!select(x, best, *call.watch)) return;
        for (Index n = 0, at = outer * k_ * inner_ + lane; n < k_; ++n, at += inner_) {
          call.outputs[0].data<T>()[at] = x[best[n].index * inner_];
          call.outputs[1].data<int64_t>()[at] = best[n].index;
        }
      }
    });
  }

 private:
  // Holds whatever beats the kth best so far, and prunes back to k when full, so most elements cost one comparison.
  template <class T>
  bool select(const T* x, Ranked* best, Watch& watch) const {
    const Order order = order_;
    Index held = 0;
    uint64_t least = 0;
    for (Index n = 0, length = length_; n < length; ++n, x += inner_) {
      const uint64_t key = order.key(*x) ^ flip_;
      if (key <= least && held >= k_) continue;
      best[held++] = {key, n};
      if (held < capacity_) continue;
      std::nth_element(best, best + k_ - 1, best + held);
      held = k_, least = best[k_ - 1].key;
      if (watch.should_stop(30.0 * capacity_)) return false;
    }
    if (held > k_) std::nth_element(best, best + k_, best + held);
    return sort(best, k_, watch);
  }

  // In pieces, between which it looks for Ctrl-C.
  static bool sort(Ranked* first, Index count, Watch& watch) {
    constexpr Index kPiece = 1 << 16;
    if (count <= kPiece) return std::sort(first, first + count), !watch.should_stop(200.0 * count);
    const Index half = count / 2;
    std::nth_element(first, first + half, first + count);
    return !watch.should_stop(30.0 * count) && sort(first, half, watch) && sort(first + half, count - half, watch);
  }

  Order order_;
  uint64_t flip_;
  Index length_, inner_, k_, capacity_;
};

const Registration registration("top_k", construct<TopK>);

}  // namespace
}  // namespace pineon
