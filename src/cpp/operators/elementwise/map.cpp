// An element-wise function of tensors that broadcast to the output.
#include <array>

#include "operators/elementwise/mapping.hpp"
#include "pineon/operator.hpp"

namespace pineon {
namespace {

constexpr Index kFewestRows = 4, kFewestColumns = 4;  // of an image that is worth running in bands
constexpr Index kShortestSignal = 48, kFewestSignalChannels = 8;
constexpr Index kLongLine = 2048, kLineGrain = 512, kImageGrain = 32;

// The output is pixels of channels. An image keeps its own; any other tensor is dense, and its channels are as many of
// the last axes as broadcast alike.
class Map : public Operator {
 public:
  Map(Signature given, const Attributes& attributes)
      : Operator(std::move(given)),
        mapping_(attributes.text("function", ""), signature().inputs, output().dtype),
        inputs_(signature().inputs.size()) {
    require(signature().outputs.size() == 1, "map: there is one output");
    if (attributes.has("parameters")) {
      const std::vector<double> parameters = attributes.reals("parameters");
      require(parameters.size() <= kMostMapParameters, "map: too many parameters");
      std::ranges::copy(parameters, parameters_);
    }
    const TensorType& y = output();
    const bool is_image = y.rank() == 4 && y.rows() >= kFewestRows && y.width() >= kFewestColumns;
    const bool is_signal = y.rank() >= 3 && y.rows() == 1 && y.width() >= kShortestSignal &&
                           y.channels() >= kFewestSignalChannels && y.channels() < kLongLine;
    traits_.banded = traits_.strided = traits_.splits_columns = is_image || is_signal;
    fold_axes();

    traits_.channels = channels_.size;
    traits_.rows = traits_.banded ? y.rows() : y.elements() / std::max<Index>(1, channels_.size);
    traits_.channel_grain = traits_.banded ? kImageGrain : channels_.size >= kLongLine ? kLineGrain : 0;
    traits_.channelwise =
        std::ranges::all_of(channels_.moves.begin(), channels_.moves.begin() + inputs_, std::identity());
    traits_.scratch_bytes = traits_.spare_scratch_bytes = Mapping::scratch_bytes();
    traits_.cycles = mapping_.cycles_per_element() * y.elements();
    traits_.kernels = mapping_.kernels();
  }

  Range input_rows(size_t n, Range rows) const override {
    return traits_.banded && input(n).rows() == output().rows() ? rows : Operator::input_rows(n, rows);
  }

  Range input_columns(size_t n, Range columns) const override { return input(n).width() == 1 ? Range{0, 1} : columns; }

  void run(const Tile& tile, const Call& call) const override {
    const Index width = traits_.banded ? output().width() : 1;
    if (tile.columns.size() == output().width())
      return run_pixels({tile.rows.begin * width, tile.rows.end * width}, tile.channels, call);
    for (Index row = tile.rows.begin; row < tile.rows.end; ++row)
      run_pixels({row * width + tile.columns.begin, row * width + tile.columns.end}, tile.channels, call);
  }

 private:
  // One or more of the output's axes, and for each input whether it has them or is broadcast.
  struct Axis {
    Index size = 1;
    std::array<bool, kMostMapInputs> moves{};
  };
  struct Place {
    std::byte* data;
    Index stride, adjacent;  // pixels, before a ring wraps
  };

  void run_pixels(Range range, Range channels, const Call& call) const {
    const Axis& innermost = pixel_axes_.front();
    MapBlock block{};
    block.length = channels.size();
    block.parameters = parameters_;
    for (Index pixel = range.begin; pixel < range.end; pixel += block.lines) {
      block.lines = std::min(range.end - pixel, innermost.size - pixel % innermost.size);
      const std::array<Index, kMostMapInputs> pixels = input_pixels(pixel);
      for (size_t n = 0; n < inputs_; ++n) {
        const bool repeated = !channels_.moves[n];
        const Place place = find(call.inputs[n], input(n), repeated, pixels[n], channels.begin);
        block.inputs[n] = {place.data, innermost.moves[n] ? place.stride : 0, repeated};
        if (innermost.moves[n]) block.lines = std::min(block.lines, place.adjacent);
      }
      const Place place = find(call.outputs[0], output(), false, pixel, channels.begin);
      block.output = place.data;
      block.output_stride = place.stride;
      block.lines = std::min(block.lines, place.adjacent);
      mapping_.run(block, call.scratch);
    }
  }

  Axis axis_from_end(Index back) const {
    const auto size = [&](const TensorType& type) { return back < type.rank() ? type.shape.rbegin()[back] : 1; };
    Axis axis{size(output())};
    for (size_t n = 0; n < inputs_; ++n) {
      axis.moves[n] = size(input(n)) == axis.size;
      require(input(n).rank() <= output().rank() && (axis.moves[n] || size(input(n)) == 1),
              "map: an input does not broadcast to the output");
    }
    return axis;
  }

  void fold_axes() {
    channels_ = axis_from_end(0);
    for (Index back = 1; back < output().rank(); ++back) {
      const Axis axis = axis_from_end(back);
      if (axis.size == 1) continue;
      Axis* inner = !pixel_axes_.empty() ? &pixel_axes_.back() : traits_.banded ? nullptr : &channels_;
      if (inner && (inner->moves == axis.moves || inner->size == 1)) {
        *inner = {inner->size * axis.size, axis.moves};
      } else {
        pixel_axes_.push_back(axis);
      }
    }
    if (pixel_axes_.empty()) pixel_axes_.emplace_back();
  }

  std::array<Index, kMostMapInputs> input_pixels(Index pixel) const {
    std::array<Index, kMostMapInputs> pixels{}, strides{1, 1, 1, 1};
    for (const Axis& axis : pixel_axes_) {
      const Index at = pixel % axis.size;
      pixel /= axis.size;
      for (size_t n = 0; n < inputs_; ++n)
        if (axis.moves[n]) pixels[n] += at * strides[n], strides[n] *= axis.size;
    }
    return pixels;
  }

  Place find(const View& view, const TensorType& type, bool repeated, Index pixel, Index channel) const {
    const Index size = size_of(type.dtype), offset = repeated ? 0 : channel * size;
    const Index stride = traits_.strided ? view.pixel_stride : repeated ? size : channels_.size * size;
    if (!view.ring_rows) return {view.base + pixel * stride + offset, stride, PTRDIFF_MAX};
    const Index width = type.width(), slot = pixel / width % view.ring_rows, column = pixel % width;
    return {view.base + slot * view.row_stride + column * stride + offset, stride,
            (view.ring_rows - slot) * width - column};
  }

  Mapping mapping_;
  size_t inputs_;
  double parameters_[kMostMapParameters] = {};
  Axis channels_;
  std::vector<Axis> pixel_axes_;  // the innermost first
};

const Registration registration("map", construct<Map>);

}  // namespace
}  // namespace pineon
