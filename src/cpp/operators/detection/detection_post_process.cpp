// TFLite_Detection_PostProcess: decodes boxes against their anchors and suppresses overlaps, for one image.
#include <cmath>

#include "operators/detection/suppressor.hpp"

namespace pineon {
namespace {

class DetectionPostProcess final : public Operator {
 public:
  DetectionPostProcess(Signature signature, const Attributes& attributes)
      : Operator(std::move(signature)),
        anchors_(input(0).width()),
        classes_(attributes.integer("num_classes")),
        most_(attributes.integer("max_detections")),
        labels_(attributes.integer("max_classes_per_detection")),
        regular_(attributes.integer("use_regular_nms")),
        limit_(std::min<int64_t>(most_, regular_ ? attributes.integer("detections_per_class") : most_)),
        suppressor_(anchors_, limit_, attributes.real("nms_iou_threshold")),
        min_score_(static_cast<float>(attributes.real("nms_score_threshold"))),
        scales_{attributes.real("y_scale"), attributes.real("x_scale"), attributes.real("h_scale"),
                attributes.real("w_scale")} {
    for (const auto* types : {&this->signature().inputs, &this->signature().outputs}) {
      for (const TensorType& type : *types) require(type.dtype == DType::f32, "post-process: tensors must be float32");
    }
    require(limit_ > 0 && labels_ > 0 && classes_ > 0 && classes_ <= input(1).channels(), "post-process: bad counts");
    require(input(0).rows() == 1 && input(0).channels() >= 4 && input(1).rows() == 1 && input(1).width() == anchors_ &&
                input(2).elements() == 4 * anchors_,
            "post-process: wrong inputs");
    const Index rows = exact_product(most_, labels_);
    require(output(1).elements() == rows && output(2).elements() == rows && output(0).elements() == 4 * rows &&
                output(3).elements() == 1,
            "post-process: wrong outputs");
    ranked_ = regular_ ? 2 * most_ : classes_;
    traits_.scratch_bytes = suppressor_.scratch_bytes() + ranked_ * sizeof(Ranked) + anchors_ * sizeof(float);
    traits_.cycles = input(1).elements() + suppressor_.cycles() * (regular_ ? classes_ : 1);
    traits_.kernels = {&suppressor_.kernel().id};
  }

  void run(const Tile&, const Call& call) const override {
    for (size_t n = 0; n < 3; ++n) std::fill_n(call.outputs[n].data<float>(), output(n).elements(), 0.0f);
    auto* ranked = reinterpret_cast<Ranked*>(call.scratch + suppressor_.scratch_bytes());
    *call.outputs[3].data<float>() = regular_ ? suppress_each_class(call, ranked) : suppress_once(call, ranked);
  }

 private:
  // Any columns before the classes are background.
  const float* scores_of(const Call& call, Index anchor) const {
    return call.inputs[1].data<float>() + (anchor + 1) * input(1).channels() - classes_;
  }

  Box decode(const Call& call, Index anchor) const {
    const float* code = call.inputs[0].data<float>() + anchor * input(0).channels();
    const float* prior = call.inputs[2].data<float>() + anchor * 4;
    Box box;
    for (int axis : {0, 1}) {
      const auto centre = static_cast<float>(code[axis] / scales_[axis] * prior[axis + 2] + prior[axis]);
      const auto half = static_cast<float>(0.5 * std::exp(code[axis + 2] / scales_[axis + 2]) * prior[axis + 2]);
      box.low[axis] = centre - half, box.high[axis] = centre + half;
    }
    return box;
  }

  void write(const Call& call, Index row, Index anchor, Index label) const {
    const Box box = decode(call, anchor);
    float* corners = call.outputs[0].data<float>() + 4 * row;
    for (int axis : {0, 1}) corners[axis] = box.low[axis], corners[axis + 2] = box.high[axis];
    call.outputs[1].data<float>()[row] = label;
    call.outputs[2].data<float>()[row] = scores_of(call, anchor)[label];
  }

  template <class Keep>
  void suppress(const Call& call, const float* scores, Index stride, Keep keep) const {
    suppressor_.run(call, scores, stride, min_score_, [&](Index n) { return Member{decode(call, n)}; }, keep);
  }

  // Each anchor competes with its best score, and a survivor is written once for each of its best labels.
  Index suppress_once(const Call& call, Ranked* ranked) const {
    auto* peaks = reinterpret_cast<float*>(ranked + ranked_);
    suppressor_.kernel().peaks(scores_of(call, 0), input(1).channels(), anchors_, classes_, peaks);
    const Index labels = std::min(labels_, classes_);
    Index kept = 0;
    suppress(call, peaks, 1, [&](Index anchor) {
      const float* scores = scores_of(call, anchor);
      for (Index c = 0; c < classes_; ++c) ranked[c] = Ranked::of(std::isnan(scores[c]) ? -INFINITY : scores[c], c);
      std::partial_sort(ranked, ranked + labels, ranked + classes_);
      for (Index n = 0; n < labels; ++n) write(call, kept * labels_ + n, anchor, ranked[n].index);
      ++kept;
    });
    return kept;
  }

  // Of equal scores, the earlier class comes first.
  Index suppress_each_class(const Call& call, Ranked* best) const {
    Index held = 0;
    for (Index c = 0; c < classes_; ++c) {
      const Index before = held;
      suppress(call, scores_of(call, 0) + c, input(1).channels(),
               [&](Index anchor) { best[held++] = Ranked::of(scores_of(call, anchor)[c], c * anchors_ + anchor); });
      if (held > before) std::sort(best, best + held);
      held = std::min(held, most_);
    }
    for (Index n = 0; n < held; ++n) write(call, n, best[n].index % anchors_, best[n].index / anchors_);
    return held;
  }

  Index anchors_, classes_, most_, labels_;
  bool regular_;
  Index limit_;
  Suppressor suppressor_;
  float min_score_;
  double scales_[4];
  Index ranked_;
};

const Registration registration("detection_post_process", construct<DetectionPostProcess>);

}  // namespace
}  // namespace pineon
