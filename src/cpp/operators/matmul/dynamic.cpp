// Quantisation at run time: the grid that spans a tensor, and rows of 8 bits on such a grid.
#include "pineon/kernels/dynamic.hpp"

#include <cmath>

#include "pineon/operator.hpp"

namespace pineon {
namespace {

struct Grid {
  float scale;
  uint8_t zero;
};

Grid grid_over(const DynamicKernel& kernel, const float* x, Index count) {
  float low, high;
  kernel.extremes(x, count, low, high);
  const float scale = low == high ? 1 : (high - low) / 255, zero = std::nearbyint(-low / scale);
  return {scale, static_cast<uint8_t>(zero > 0 ? std::min(zero, 255.0f) : 0)};
}

// A pass in which threads find the extremes of a tensor's parts, for the next pass to take its grid over.
class Survey final : public Operator {
 public:
  static constexpr Index kParts = 48;

  explicit Survey(Signature types) : Operator(std::move(types)), kernel_(choose_kernel<DynamicKernel>(DType::f32)) {
    traits_.rows = kParts;
    traits_.cycles = 0.6 * input().elements();
    traits_.shared_bytes = 2 * kParts * sizeof(float);
  }

  static bool pays(const Operator& op, int threads) {
    constexpr double kWorthSharing = 20000;
    return threads > 1 && op.traits().cycles >= kWorthSharing;
  }

  static Grid grid_after(const DynamicKernel& kernel, const Call& call) {
    return grid_over(kernel, reinterpret_cast<const float*>(call.shared), 2 * kParts);
  }

  void run(const Tile& tile, const Call& call) const override {
    const float* x = call.inputs[0].data<float>();
    auto* extremes = reinterpret_cast<float*>(call.shared);
    const auto edge = [count = int64_t{input().elements()}](Index part) { return Index(count * part / kParts); };
    for (Index part = tile.rows.begin; part < tile.rows.end; ++part)
      kernel_.extremes(x + edge(part), edge(part + 1) - edge(part), extremes[2 * part], extremes[2 * part + 1]);
  }

 private:
  const DynamicKernel& kernel_;
};

class DynamicGrid final : public Operator {
 public:
  DynamicGrid(Signature types, const Attributes&) : DynamicGrid(std::move(types), false) {}

  DynamicGrid(Signature types, bool follows_survey)
      : Operator(std::move(types)), kernel_(choose_kernel<DynamicKernel>(DType::f32)), follows_survey_(follows_survey) {
    const auto holds_one = [](const TensorType& type, DType dtype) {
      return type.dtype == dtype && type.elements() == 1;
    };
    require(signature().inputs.size() == 1 && signature().outputs.size() == 2 && input().dtype == DType::f32 &&
                holds_one(output(0), DType::f32) && holds_one(output(1), DType::u8),
            "dynamic_grid takes float32, and gives a scale and a zero point");
    traits_.cycles = follows_survey ? 0 : 0.5 * input().elements();
    traits_.kernels = {&kernel_.id};
  }

  std::vector<std::shared_ptr<const Operator>> passes(int threads) const override {
    if (!Survey::pays(*this, threads)) return {};
    return {std::make_shared<Survey>(signature()), std::make_shared<DynamicGrid>(signature(), true)};
  }

  void run(const Tile&, const Call& call) const override {
    const Grid grid = follows_survey_ ? Survey::grid_after(kernel_, call)
                                      : grid_over(kernel_, call.inputs[0].data<float>(), input().elements());
    *call.outputs[0].data<float>() = grid.scale;
    *call.outputs[1].data<uint8_t>() = grid.zero;
  }

 private:
  const DynamicKernel& kernel_;
  const bool follows_survey_;
};

// Each row gets its own grid, or all get the whole tensor's.
class QuantizeRows final : public Operator {
 public:
  enum class Job { by_row, whole, after_survey };

  QuantizeRows(Signature types, const Attributes& attributes)
      : QuantizeRows(std::move(types), attributes.integer("by_row") ? Job::by_row : Job::whole) {}

  QuantizeRows(Signature types, Job job)
      : Operator(std::move(types)), kernel_(choose_kernel<DynamicKernel>(DType::f32)), job_(job) {
    require(signature().inputs.size() == 1 && signature().outputs.size() == 1, "quantize_rows: operand count");
    rows_ = input().rows() * input().width(), depth_ = input().channels();
    require(input().dtype == DType::f32 && output().dtype == DType::i32 && depth_ > 0 && depth_ <= kDeepestDynamic &&
                output().rows() * output().width() == rows_ &&
                output().pixel_bytes() == Index{sizeof(RowGrid)} + round_up(depth_, kDynamicStep),
            "quantize_rows: the types do not agree");
    traits_.rows = job == Job::whole ? 1 : rows_;
    traits_.cycles = (job == Job::after_survey ? 1.7 : 2.3) * input().elements();
    traits_.kernels = {&kernel_.id};
  }

  std::vector<std::shared_ptr<const Operator>> passes(int threads) const override {
    if (job_ != Job::whole || !Survey::pays(*this, threads)) return {};
    return {std::make_shared<Survey>(signature()), std::make_shared<QuantizeRows>(signature(), Job::after_survey)};
  }

  void run(const Tile& tile, const Call& call) const override {
    const float* x = call.inputs[0].data<float>();
    Grid grid{};
    if (job_ == Job::whole) grid = grid_over(kernel_, x, rows_ * depth_);
    if (job_ == Job::after_survey) grid = Survey::grid_after(kernel_, call);
    const Range rows = job_ == Job::whole ? Range{0, rows_} : tile.rows;
    for (Index row = rows.begin; row < rows.end; ++row) {
      if (job_ == Job::by_row) grid = grid_over(kernel_, x + row * depth_, depth_);
      kernel_.quantize(x + row * depth_, depth_, grid.scale, grid.zero,
                       call.outputs[0].base + row * output().pixel_bytes());
    }
  }

 private:
  const DynamicKernel& kernel_;
  const Job job_;
  Index rows_, depth_;
};

const Registration grid("dynamic_grid", construct<DynamicGrid>), rows("quantize_rows", construct<QuantizeRows>);

}  // namespace
}  // namespace pineon
