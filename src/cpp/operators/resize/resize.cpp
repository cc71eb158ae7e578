// Resizes NHWC images: works out the taps from the sizes, unless it is given them, and picks the operator for them.
//
// The attributes are those of ONNX's Resize, with "area" as a further mode. Each of "rows" and "columns" may have a
// "_scale", where that is not exactly outputs / inputs, and a "_roi". A "margin" of the input lies outside the picture.
#include <cmath>

#include "operators/resize/taps.hpp"

namespace pineon {
namespace {

// From here on a pixel fills a vector of bytes by itself.
constexpr Index kManyChannels = 8;

class Axis {
 public:
  Axis(const Attributes& attributes, const std::string& name, Index inputs, Index outputs)
      : attributes_(attributes),
        mode_(attributes.text("mode")),
        coordinates_(attributes.text("coordinates")),
        margin_(int8_t(attributes.integer("margin", 0))),
        inputs_(inputs - 2 * margin_),
        outputs_(outputs),
        scale_(attributes.real(name + "_scale", 0)),
        roi_(attributes.has(name + "_roi") ? attributes.reals(name + "_roi", 2) : std::vector<double>{0, 1}) {
    require(margin_ >= 0 && inputs_ > 0 && outputs > 0 && std::max(inputs, outputs) <= INT32_MAX && scale_ >= 0,
            "resize: a size or a scale is out of range");
  }

  Taps taps(bool either_enlarges) const {
    if (mode_ == "area") return area_taps(inputs_, outputs_, either_enlarges);
    const bool changes = inputs_ != outputs_ || (scale_ != 0 && scale_ != 1) || roi_ != std::vector<double>{0, 1};
    const Index inputs = inputs_ + 2 * margin_;
    std::vector<double> at = changes ? positions() : spread([](double n) { return n; });
    for (double& position : at) position += margin_;
    if (!changes) return picked_taps(inputs, at);
    if (mode_ == "nearest") return picked_taps(inputs, rounded(std::move(at)));
    const double scale = scale_ ? scale_ : double(outputs_) / inputs_;
    const double widening = attributes_.integer("antialias", 0) ? std::max(1 / scale, 1.0) : 1;
    if (mode_ == "linear" && widening == 1) return linear_taps(inputs, at);
    if (crops())  // what lies outside is replaced afterwards
      for (double& position : at) position = std::clamp<double>(position, 0, inputs - 1);
    return filtered_taps(inputs, at,
                         {mode_ == "linear" ? 1 : 2, attributes_.real("cubic_a", -0.75), widening,
                          attributes_.integer("exclude_outside", 0) != 0});
  }

 private:
  bool crops() const { return coordinates_ == "tf_crop_and_resize"; }

  template <class Position>
  std::vector<double> spread(Position position) const {
    std::vector<double> at(outputs_);
    for (Index n = 0; n < outputs_; ++n) at[n] = position(n);
    return at;
  }

  // Where it can be, a position is one division of exact integers, so that ties come out as exact halves.
  std::vector<double> positions() const {
    const double inputs = inputs_, outputs = outputs_, start = roi_[0], length = roi_[1] - roi_[0];
    if (crops()) {
      return spread([&](double n) {
        return (outputs > 1 ? n * length * (inputs - 1) / (outputs - 1) : length * (inputs - 1) / 2) +
               start * (inputs - 1);
      });
    }
    if (coordinates_ == "align_corners" || (coordinates_ == "pytorch_half_pixel" && outputs == 1))
      return spread([&](double n) { return n * (inputs - 1) / std::max(outputs - 1, 1.0); });
    const double half = coordinates_ == "asymmetric" ? 0 : 0.5, last = coordinates_ == "tf_half_pixel_for_nn" ? 0.5 : 0;
    if (!scale_)
      return spread(
          [&](double n) { return (n * (2 * inputs) + 2 * half * (inputs - outputs)) / (2 * outputs) + last; });
    const double centring = coordinates_ == "half_pixel_symmetric" ? (inputs - outputs / scale_) / 2 : 0;
    // Nearest divides in float32, as ONNX Runtime does: a scale such as 0.6 then meets its ties as was meant.
    const bool is_single = mode_ == "nearest";
    return spread([&](double n) {
      return (is_single ? double(float(n + half) / float(scale_)) : (n + half) / scale_) - half + centring + last;
    });
  }

  std::vector<double> rounded(std::vector<double> at) const {
    const std::string rule = attributes_.text("rounding");
    const double shift = rule == "round_prefer_floor" ? -0.5 : rule == "round_prefer_ceil" ? 0.5 : 0;
    const bool goes_up = rule == "round_prefer_floor" || rule == "ceil";
    for (double& position : at) position = goes_up ? std::ceil(position + shift) : std::floor(position + shift);
    return at;
  }

  const Attributes& attributes_;
  const std::string mode_, coordinates_;
  const Index margin_, inputs_, outputs_;
  const double scale_;
  const std::vector<double> roi_;
};

Taps taps_of(const Signature& types, const Attributes& attributes, const std::string& name, Index axis) {
  const std::vector<Index>&x = types.inputs[0].shape, &y = types.outputs[0].shape;
  if (attributes.has(name)) return Taps(attributes, name, x[axis]);
  return Axis(attributes, name, x[axis], y[axis]).taps(y[1] > x[1] || y[2] > x[2]);
}

void set_table(Attributes& attributes, const std::string& name, const Taps& taps) {
  attributes.set(name, ArrayRef{{DType::i32, {taps.outputs, taps.count}}, taps.indices.data()});
  attributes.set(name + "_weights", ArrayRef{{DType::f32, {taps.outputs, taps.count}}, taps.weights.data()});
}

std::unique_ptr<Operator> make(Signature types, const Attributes& attributes) {
  require(types.inputs.size() == 1 && types.outputs.size() == 1 && types.inputs[0].rank() == 4 &&
              types.outputs[0].rank() == 4,
          "resize takes one image and gives one");
  Taps rows = taps_of(types, attributes, "rows", 1), columns = taps_of(types, attributes, "columns", 2);
  const TensorType& x = types.inputs[0];
  const char* name = "resize_filter";
  if (rows.count == 1 && columns.count == 1) {
    name = "resize_nearest";
  } else if (size_of(x.dtype) == 1 && rows.is_bilinear() && columns.is_bilinear()) {
    const bool is_direct = x.dtype == DType::u8 && x.channels() < kManyChannels && rows.outputs < x.shape[1];
    name = is_direct ? "resize_bytes_direct" : "resize_bytes_in_passes";
    rows = rows.paired(), columns = columns.paired();
  }
  Attributes tables;
  set_table(tables, "rows", rows), set_table(tables, "columns", columns);
  return factory_named(name)(std::move(types), tables);
}

const Registration registration("resize", make);

}  // namespace
}  // namespace pineon
