// Concatenation along any axis. The work is cut anywhere in the output's elements.
#include "operators/common/copy_rows.hpp"

namespace pineon {
namespace {

class Concat final : public Operator {
 public:
  Concat(Signature signature, const Attributes& attributes) : Operator(std::move(signature)) {
    require_move(this->signature(), this->signature().inputs.size());
    const TensorType& y = output();
    const int64_t axis = attributes.integer("axis");
    require(axis >= 0 && axis < y.rank(), "concat: no such axis");
    const Index slices = exact_product(std::span(y.shape).first(axis));
    for (const TensorType& x : this->signature().inputs) {
      require(x.dtype == y.dtype && x.rank() == y.rank(), "concat: the inputs differ");
      require(std::equal(y.shape.begin(), y.shape.begin() + axis, x.shape.begin()), "concat: the inputs differ");
      starts_.push_back(exact_sum(starts_.back(), slices ? x.bytes() / slices : 0));
    }
    require(exact_product(slices, starts_.back()) == y.bytes(), "concat: the inputs do not cover the output");
    traits_.rows = y.elements();
    traits_.row_grain = kCacheLine;
    traits_.cycles = move_cycles(y.bytes(), slices * std::ssize(starts_));
  }

  void run(const Tile& tile, const Call& call) const override {
    const Index element = size_of(output().dtype), slice = starts_.back(), end = tile.rows.end * element;
    const Index block = std::max<Index>(1, 8192 / slice);  // short slices go many at a time
    for (Index at = tile.rows.begin * element; at < end;) {
      const Index first = at / slice;
      const Range part{at % slice, std::min(slice, end - first * slice)};
      const Index count = part.size() == slice ? std::min(block, (end - at) / slice) : 1;
      for (size_t n = 0; n < call.inputs.size(); ++n) {
        const Index from = std::max(part.begin, starts_[n]), to = std::min(part.end, starts_[n + 1]);
        if (from >= to) continue;
        const Index own = starts_[n + 1] - starts_[n];
        copy_rows({call.inputs[n].data() + first * own + from - starts_[n], own},
                  {call.outputs[0].data() + first * slice + from, slice}, count, to - from);
      }
      at += count * part.size();
    }
  }

 private:
  std::vector<Index> starts_ = {0};  // of each input within one slice of the output, in bytes
};

const Registration registration("concat", construct<Concat>);

}  // namespace
}  // namespace pineon
