// Greedy non-maximum suppression, in an operator's scratch memory.
#pragma once
#include "operators/common/ranking.hpp"
#include "pineon/kernels/boxes.hpp"
#include "pineon/operator.hpp"

namespace pineon {

// From any two opposite corners.
inline Box box_between(float a0, float a1, float b0, float b1) {
  return {{std::min(a0, b0), std::min(a1, b1)}, {std::max(a0, b0), std::max(a1, b1)}};
}

struct Member {
  Box box;
  uint32_t group = 0;  // only boxes of one group suppress each other
};

class Suppressor {
 public:
  // For `boxes` boxes, of which at most `limit` are kept.
  Suppressor(Index boxes, Index limit, double iou)
      : boxes_(boxes), limit_(std::min(limit, boxes)), iou_(static_cast<float>(iou)) {}

  const SuppressionKernel& kernel() const { return *kernel_; }
  Index scratch_bytes() const { return boxes_ * sizeof(Ranked) + ceil_div(limit_, 4) * sizeof(FourBoxes); }
  double cycles() const { return boxes_ * (30.0 + limit_); }

  // Calls `keep(index)` for each box that stays, best first. Scores lie `stride` apart, and those that are not at least
  // `min_score` are left out. `member(index)` is asked only for boxes that are reached, so it may decode them.
  template <class GetMember, class Keep>
  void run(const Call& call, const float* scores, Index stride, float min_score, GetMember member, Keep keep) const {
    auto *heap = reinterpret_cast<Ranked*>(call.scratch), *end = heap;
    auto* kept = reinterpret_cast<FourBoxes*>(heap + boxes_);
    if (call.watch->should_stop(10.0 * boxes_)) return;
    for (Index n = 0; n < boxes_; ++n) {
      if (scores[n * stride] >= min_score) *end++ = Ranked::of(scores[n * stride], n);
    }
    std::make_heap(heap, end, worse);
    for (Index count = 0; count < limit_ && end > heap;) {
      if (call.watch->should_stop(100.0 + 4.0 * count)) return;
      std::pop_heap(heap, end--, worse);
      const auto [box, group] = member(end->index);
      if (kernel_->overlaps(box, group, kept, ceil_div(count, 4), iou_)) continue;
      FourBoxes& four = kept[count / 4];
      const Index lane = count++ % 4;
      if (lane == 0) four = {};
      for (int axis : {0, 1}) four.low[axis][lane] = box.low[axis], four.high[axis][lane] = box.high[axis];
      four.area[lane] = box.area(), four.group[lane] = group;
      keep(end->index);
    }
  }

 private:
  static constexpr auto worse = [](const Ranked& a, const Ranked& b) { return b < a; };

  Index boxes_, limit_;
  float iou_;
  const SuppressionKernel* kernel_ = &choose_kernel<SuppressionKernel>(DType::f32);
};

}  // namespace pineon
