// Adds overlapping patches back into an image, one line of it at a time, so that threads never share an element.
#include "operators/common/border.hpp"
#include "operators/common/combine.hpp"
#include "operators/common/copy_rows.hpp"

namespace pineon {
namespace {

constexpr size_t kMostAxes = 64;
constexpr double kCyclesPerTapTried = 10;  // a division

// Tap t of position p lands on `p * stride + t * dilation - before`. Pitches are in bytes.
struct Axis {
  Index size, image_pitch, positions, position_pitch, taps, tap_pitch, stride, dilation, before;
};

class Fold final : public Operator {
 public:
  Fold(Signature signature, const Attributes& attributes) : Operator(std::move(signature)) {
    require_move(this->signature());
    const auto numbers = attributes.integers("axes");
    require(!numbers.empty() && numbers.size() % 9 == 0 && numbers.size() <= 9 * kMostAxes, "fold: malformed axes");
    require(*std::min_element(numbers.begin(), numbers.end()) >= 0, "fold: a size is negative");
    lanes_ = attributes.integer("lanes"), element_ = size_of(output().dtype);
    require(lanes_ > 0 && lanes_ <= output().elements(), "fold: bad lanes");
    Index x_end = lanes_ * element_, y_end = x_end, elements = lanes_;
    for (const Index* n = numbers.data(); n < numbers.data() + numbers.size(); n += 9) {
      const auto bytes = [&](Index pitch) { return exact_product(pitch, element_); };
      const Axis a{n[0], bytes(n[1]), n[2], bytes(n[3]), n[4], bytes(n[5]), n[6], n[7], n[8]};
      require(a.size > 0 && a.positions > 0 && a.taps > 0 && a.stride > 0, "fold: an axis is empty");
      exact_sum(exact_sum(a.size, a.before), exact_product(a.taps, a.dilation));
      y_end = exact_sum(y_end, exact_product(a.size - 1, a.image_pitch));
      x_end = exact_sum(x_end, exact_product(a.positions - 1, a.position_pitch));
      x_end = exact_sum(x_end, exact_product(a.taps - 1, a.tap_pitch));
      elements = exact_product(elements, a.size);
      outer_.push_back(a);
    }
    require(x_end <= input().bytes() && y_end == output().bytes() && elements == output().elements(),
            "fold: the axes do not match the tensors");
    line_ = outer_.back();
    outer_.pop_back();
    add_ = choose_combine(output().dtype, "add", traits_);
    traits_.rows = elements / (line_.size * lanes_);
    traits_.cycles = input().elements() * (0.5 + 3.0 / lanes_) + move_cycles(output().bytes(), traits_.rows) +
                     kCyclesPerTapTried * taps_tried();
  }

  void run(const Tile& tile, const Call& call) const override {
    for (Index row = tile.rows.begin; row < tile.rows.end; ++row) {
      Index at[kMostAxes];
      std::byte* y = call.outputs[0].data();
      Index rest = row;
      for (size_t n = outer_.size(); n-- > 0; rest /= outer_[n].size) {
        at[n] = rest % outer_[n].size;
        y += at[n] * outer_[n].image_pitch;
      }
      fill_rows({}, {y, line_.image_pitch}, line_.size, lanes_ * element_);
      add_taps(0, at, call.inputs[0].data(), y);
    }
  }

 private:
  // By `add_taps`, over all lines. With a long stride, few of them land.
  double taps_tried() const {
    double tried = 0, visits = traits_.rows;
    for (const Axis& axis : outer_) {
      tried += visits * axis.taps;
      visits *= double(axis.taps) * std::min(axis.positions, axis.size) / axis.size;
    }
    return tried;
  }

  // Follows every tap, along the outer axes from `n` on, that lands on the line at `at`.
  void add_taps(size_t n, const Index* at, const std::byte* x, std::byte* y) const {
    if (n == outer_.size()) return add_line(x, y);
    const Axis& axis = outer_[n];
    for (Index tap = 0, reach = at[n] + axis.before; tap < axis.taps && reach >= 0; ++tap, reach -= axis.dilation) {
      if (reach % axis.stride != 0 || reach / axis.stride >= axis.positions) continue;
      add_taps(n + 1, at, x + tap * axis.tap_pitch + reach / axis.stride * axis.position_pitch, y);
    }
  }

  void add_line(const std::byte* x, std::byte* y) const {
    const Index y_stride = std::min(line_.stride, line_.size) * line_.image_pitch;  // a longer step is never taken
    const bool dense = y_stride == lanes_ * element_ && line_.position_pitch == y_stride;
    for (Index tap = 0; tap < line_.taps; ++tap) {
      const Index start = tap * line_.dilation - line_.before;
      const Range in = turns_inside(start, line_.stride, line_.positions, line_.size);
      if (in.empty()) continue;
      add_({x + tap * line_.tap_pitch + in.begin * line_.position_pitch, line_.position_pitch},
           {y + (start + in.begin * line_.stride) * line_.image_pitch, y_stride}, dense ? 1 : in.size(),
           dense ? in.size() * lanes_ : lanes_);
    }
  }

  std::vector<Axis> outer_;
  Axis line_;
  Index lanes_, element_;  // `lanes_` neighbouring elements move together
  CombineRows add_;
};

const Registration registration("fold", construct<Fold>);

}  // namespace
}  // namespace pineon
