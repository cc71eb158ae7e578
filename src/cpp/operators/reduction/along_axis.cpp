// A kernel applied to every sequence along one axis: reductions, softmax, running sums and layer normalisation.
#include "pineon/kernels/axis.hpp"
#include "pineon/operator.hpp"

namespace pineon {
namespace {

constexpr Index kSequencesAtOnce = 16;
constexpr Index kFewestRows = 4;
constexpr Index kExactFloat = Index{1} << 24;  // the float kernels count positions in float32

// The input is (outer, extent, inner). With no inner axes the sequences are lines, and otherwise columns.
class AlongAxis : public Operator {
 public:
  AlongAxis(Signature given, const Attributes& attributes)
      : Operator(std::move(given)), kernel_(choose_variant<AxisKernel>(input().dtype, attributes.text("function"))) {
    const TensorType& x = input();
    const Index axis = attributes.integer("axis");
    require(axis >= 0 && axis < x.rank(), "along_axis: the axis is out of range");
    extent_ = x.shape[axis];
    for (Index other = 0; other < x.rank(); ++other)
      if (other != axis) (other < axis ? outer_ : inner_) *= x.shape[other];
    check_signature(axis);
    if (attributes.has("parameters")) {
      const std::vector<double> parameters = attributes.reals("parameters");
      require(parameters.size() <= kMostAxisParameters, "along_axis: too many parameters");
      std::ranges::copy(parameters, parameters_);
    }

    const bool along_channels = axis == 3, along_rows = axis == 2 && inner_ > 1;
    traits_.banded = traits_.strided = x.rank() == 4 && x.rows() >= kFewestRows && (along_channels || along_rows);
    traits_.rows = traits_.banded ? x.rows() : outer_;
    traits_.channels = traits_.banded ? output().channels() : inner_;
    if (inner_ > 1) {
      traits_.channel_grain = kSequencesAtOnce;
      traits_.channelwise = true;
    }
    traits_.cycles = kernel_.cycles * x.elements() + 12.0 * outer_;
    traits_.kernels = {&kernel_.id};
  }

  Range input_rows(size_t n, Range rows) const override {
    return traits_.banded && n == 0 ? rows : Operator::input_rows(n, rows);
  }

  void run(const Tile& tile, const Call& call) const override {
    Slab slab{};
    slab.extent = extent_;
    std::ranges::copy(parameters_, slab.parameters);
    if (kernel_.weighted) slab.scale = call.inputs[1].base, slab.bias = call.inputs[2].base;

    const Index x_size = size_of(input().dtype), y_size = size_of(output().dtype);
    const View x = traits_.banded ? call.inputs[0] : dense(call.inputs[0], extent_, x_size);
    const View y = traits_.banded ? call.outputs[0] : dense(call.outputs[0], kernel_.reduces ? 1 : extent_, y_size);
    slab.x_stride = x.pixel_stride;
    slab.y_stride = y.pixel_stride;
    for (Range rows = tile.rows; !rows.empty();) {
      slab.x = x.row(rows.begin);
      slab.y = y.row(rows.begin);
      if (inner_ == 1) {
        const Index adjacent = std::min(x.adjacent_rows(rows), y.adjacent_rows(rows));
        slab.count = adjacent * (traits_.banded ? input().width() : 1);
        kernel_.lines(slab);
        rows.begin += adjacent;
      } else {
        slab.x += tile.channels.begin * x_size;
        slab.y += tile.channels.begin * y_size;
        slab.count = tile.channels.size();
        kernel_.columns(slab);
        ++rows.begin;
      }
    }
  }

 private:
  void check_signature(Index axis) const {
    std::vector<Index> shape = input().shape;
    if (kernel_.reduces) shape[axis] = 1;
    require(signature().outputs.size() == 1 && output().shape == shape && output().dtype == kernel_.result,
            "along_axis: wrong output");
    require(extent_ > 0 || output().elements() == 0, "along_axis: there is nothing to reduce");
    require(kernel_.result != DType::i64 || size_of(input().dtype) == 8 || extent_ <= kExactFloat,
            "along_axis: the axis is too long for this dtype");
    require(signature().inputs.size() == (kernel_.weighted ? 3u : 1u), "along_axis: wrong number of inputs");
    for (const TensorType& weights : std::span(signature().inputs).subspan(1))
      require(weights.shape == std::vector{extent_} &&
                  weights.dtype == (input().dtype == DType::f64 ? DType::f64 : DType::f32),
              "along_axis: wrong weights");
  }

  // A row is one outer position: a single line, or `extent` pixels of columns.
  View dense(const View& tensor, Index extent, Index size) const {
    const Index row_stride = extent * inner_ * size;
    return {tensor.base, row_stride, inner_ == 1 ? row_stride : inner_ * size};
  }

  const AxisKernel& kernel_;
  Index outer_ = 1, extent_ = 1, inner_ = 1;
  double parameters_[kMostAxisParameters] = {};
};

const Registration registration("along_axis", construct<AlongAxis>);

}  // namespace
}  // namespace pineon
