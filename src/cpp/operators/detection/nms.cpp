// Non-maximum suppression of one list of boxes, and ONNX's, of every class of every image.
#include <cmath>

#include "operators/detection/suppressor.hpp"
#include "pineon/operator.hpp"

namespace pineon {
namespace {

bool is(const TensorType& type, DType dtype, const std::vector<Index>& shape) {
  return type.dtype == dtype && type.shape == shape;
}

class Nms final : public Operator {
 public:
  Nms(Signature signature, const Attributes& attributes)
      : Operator(std::move(signature)),
        count_(input(1).elements()),
        suppressor_(count_, output().elements(), attributes.real("iou")),
        min_score_(static_cast<float>(attributes.real("min_score"))),
        by_class_(this->signature().inputs.size() > 2) {
    require(is(input(0), DType::f32, {count_, 4}) && is(input(1), DType::f32, {count_}) &&
                (!by_class_ || is(input(2), DType::i64, {count_})),
            "nms: wrong inputs");
    require(output(0).dtype == DType::i64 && is(output(1), DType::i64, {1}), "nms: wrong outputs");
    traits_.scratch_bytes = suppressor_.scratch_bytes() + (by_class_ ? count_ * sizeof(int64_t) : 0);
    traits_.cycles = suppressor_.cycles();
    traits_.kernels = {&suppressor_.kernel().id};
  }

  void run(const Tile&, const Call& call) const override {
    // Classes may be any numbers, so each gets a small one when it is first met.
    auto* classes = reinterpret_cast<int64_t*>(call.scratch + suppressor_.scratch_bytes());
    Index distinct = 0, kept = 0;
    const auto member = [&](Index n) {
      const float* b = call.inputs[0].data<float>() + 4 * n;
      Index group = 0;
      if (by_class_) {
        const int64_t label = call.inputs[2].data<int64_t>()[n];
        group = std::find(classes, classes + distinct, label) - classes;
        if (group == distinct) classes[distinct++] = label;
      }
      return Member{box_between(b[0], b[1], b[2], b[3]), static_cast<uint32_t>(group)};
    };
    int64_t* y = call.outputs[0].data<int64_t>();
    suppressor_.run(call, call.inputs[1].data<float>(), 1, min_score_, member, [&](Index n) { y[kept++] = n; });
    std::fill(y + kept, y + output().elements(), 0);
    *call.outputs[1].data<int64_t>() = kept;
  }

 private:
  Index count_;
  Suppressor suppressor_;
  float min_score_;
  bool by_class_;
};

class BatchedNms final : public Operator {
 public:
  BatchedNms(Signature signature, const Attributes& attributes)
      : Operator(std::move(signature)),
        count_(input(1).channels()),
        suppressor_(count_, attributes.integer("limit"), attributes.real("iou")),
        centred_(attributes.integer("centred")) {
    const Index images = input(1).rows(), classes = input(1).width(), limit = attributes.integer("limit");
    require(is(input(0), DType::f32, {images, count_, 4}) && is(input(1), DType::f32, {images, classes, count_}),
            "batched_nms: wrong inputs");
    require(limit >= 0 && limit <= count_ && is(output(0), DType::i64, {images * classes * limit, 3}) &&
                is(output(1), DType::i64, {1}),
            "batched_nms: wrong outputs");
    if (attributes.has("threshold")) {
      const auto threshold = static_cast<float>(attributes.real("threshold"));
      min_score_ = threshold < INFINITY ? std::nextafter(threshold, INFINITY) : NAN;
    }
    traits_.scratch_bytes = suppressor_.scratch_bytes();
    traits_.cycles = images * classes * suppressor_.cycles();
    traits_.kernels = {&suppressor_.kernel().id};
  }

  void run(const Tile&, const Call& call) const override {
    int64_t *first = call.outputs[0].data<int64_t>(), *y = first;
    const Index classes = input(1).width();
    for (Index list = 0; list < input(1).rows() * classes; ++list) {
      const auto member = [&](Index n) {
        const float* b = call.inputs[0].data<float>() + 4 * (list / classes * count_ + n);
        if (!centred_) return Member{box_between(b[0], b[1], b[2], b[3])};
        return Member{{{b[0] - b[2] / 2, b[1] - b[3] / 2}, {b[0] + b[2] / 2, b[1] + b[3] / 2}}};
      };
      const auto keep = [&](Index n) { *y++ = list / classes, *y++ = list % classes, *y++ = n; };
      suppressor_.run(call, call.inputs[1].data<float>() + list * count_, 1, min_score_, member, keep);
    }
    *call.outputs[1].data<int64_t>() = (y - first) / 3;
    std::fill(y, first + output().elements(), 0);
  }

 private:
  Index count_;
  Suppressor suppressor_;
  bool centred_;
  float min_score_ = -INFINITY;
};

const Registration single("nms", construct<Nms>);
const Registration batched("batched_nms", construct<BatchedNms>);

}  // namespace
}  // namespace pineon
