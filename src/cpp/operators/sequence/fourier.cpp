// The first bins of the Fourier transform of each row of (rows, length, 1 or 2), for lengths with only small factors.
#include "pineon/kernels/fourier.hpp"

#include <cmath>

#include "operators/common/scratch.hpp"

namespace pineon {
namespace {

class Fourier final : public Operator {
 public:
  Fourier(Signature types, const Attributes&)
      : Operator(std::move(types)), kernel_(choose_kernel<FourierKernel>(DType::f32)) {
    require(signature().inputs.size() == 2 && signature().outputs.size() == 1, "fourier: operand count");
    const TensorType &x = input(0), &turns = input(1), &y = output();
    require(x.dtype == DType::f32 && y.dtype == x.dtype && turns.dtype == x.dtype && x.rows() == y.rows() &&
                x.width() > 0 && y.width() <= x.width() && y.channels() == 2 && turns.elements() == 2 * x.width() &&
                (x.channels() == 2 || (x.channels() == 1 && x.width() % 2 == 0)),
            "fourier: the types do not agree");
    const Index count = x.width() * x.channels() / 2;
    Index left = count;
    for (const Index radix : {4, 2, 3, 5, 7, 11, 13})
      for (; left % radix == 0; left /= radix) radices_.push_back(radix);
    require(left == 1, "fourier: the length has a large factor");
    buffers_ = {traits_, 4 * kFourierSignals * (count + 1)};
    traits_.rows = x.rows();
    traits_.row_grain = kFourierSignals;
    traits_.cycles = round_up(x.rows(), kFourierSignals) * double(count) * (6 + 2 * std::log2(count));
    traits_.kernels = {&kernel_.id};
  }

  void run(const Tile& tile, const Call& call) const override {
    FourierCall four{{},
                     {},
                     input().width(),
                     output().width(),
                     input().channels() == 1,
                     radices_,
                     call.inputs[1].data<float>(),
                     buffers_.in(call)};
    for (Index row = tile.rows.begin; row < tile.rows.end; row += kFourierSignals) {
      for (Index n = 0; n < kFourierSignals; ++n) {
        const Index own = std::min(row + n, tile.rows.end - 1);
        four.x[n] = call.inputs[0].row<float>(own), four.y[n] = call.outputs[0].row<float>(own);
      }
      kernel_.run(four);
    }
  }

 private:
  const FourierKernel& kernel_;
  std::vector<Index> radices_;
  Scratch<float> buffers_;
};

const Registration registration("fourier", construct<Fourier>);

}  // namespace
}  // namespace pineon
