// Each output row is woven from one row of `block width` images. NCHW is that with every plane as an image.
#include "operators/common/border.hpp"
#include "operators/common/copy_rows.hpp"

namespace pineon {
namespace {

class BatchToSpace final : public Operator {
 public:
  BatchToSpace(Signature signature, const Attributes& attributes)
      : Operator(std::move(signature)),
        block_(attributes.integers("block", 2)),
        before_(attributes.integers("before", 2)) {
    require_move(this->signature());
    const TensorType &x = input(), &y = output();
    require(x.rank() == 4 && y.rank() == 4, "batch_to_space takes four axes");
    const bool planar = attributes.text("layout") == "NCHW";
    const int h = planar ? 2 : 1, c = planar ? 1 : 3;
    for (int n : {0, 1}) {
      require(block_[n] > 0 && before_[n] >= 0, "batch_to_space: a negative block or crop");
      require(exact_sum(before_[n], y.shape[h + n]) <= exact_product(block_[n], x.shape[h + n]),
              "batch_to_space: the output is too large");
    }
    require(x.shape[c] == y.shape[c] && x.shape[0] == exact_product(y.shape[0], exact_product(block_)),
            "batch_to_space: the batch or the channels differ");
    images_ = y.shape[0] * (planar ? y.shape[c] : 1);
    pixel_ = planar ? size_of(y.dtype) : y.pixel_bytes();
    x_height_ = x.shape[h], x_width_ = x.shape[h + 1], height_ = y.shape[h], width_ = y.shape[h + 1];
    traits_.rows = images_ * height_;
    traits_.cycles = move_cycles(y.bytes(), traits_.rows * width_);
  }

  void run(const Tile& tile, const Call& call) const override {
    const SourceRows x_rows{call.inputs[0].data(), x_width_ * pixel_};
    const TargetRows y_rows{call.outputs[0].data(), width_ * pixel_};
    for (Index row = tile.rows.begin; row < tile.rows.end; ++row) {
      const Index y = row % height_ + before_[0];
      for (Index phase = 0; phase < block_[1]; ++phase) {
        const Index image = (y % block_[0] * block_[1] + phase) * images_ + row / height_, start = phase - before_[1];
        const Range kept = turns_inside(start, block_[1], x_width_, width_);
        if (kept.empty()) continue;
        copy_rows({x_rows[image * x_height_ + y / block_[0]] + kept.begin * pixel_, pixel_},
                  {y_rows[row] + (start + kept.begin * block_[1]) * pixel_, block_[1] * pixel_}, kept.size(), pixel_);
      }
    }
  }

 private:
  std::vector<Index> block_, before_;
  Index images_, pixel_, x_height_, x_width_, height_, width_;
};

const Registration registration("batch_to_space", construct<BatchToSpace>);

}  // namespace
}  // namespace pineon
