// A product of two tensors that are both known only at run time, such as attention's. The right one is packed as it is
// needed.
#include "operators/common/scratch.hpp"
#include "pineon/kernels/gemm.hpp"

namespace pineon {
namespace {

class MatMul final : public Operator {
 public:
  MatMul(Signature signature, const Attributes& attributes)
      : Operator(std::move(signature)), transposed_(attributes.integer("transpose_b", 0)) {
    const TensorType &a = input(0), &b = input(1), &y = output();
    require(a.rank() >= 2 && b.rank() == a.rank() && y.rank() == a.rank(), "matmul: the ranks differ");
    require((a.dtype == DType::f32 || a.dtype == DType::f16) && b.dtype == a.dtype && y.dtype == a.dtype,
            "matmul: wrong dtypes");
    depth_ = a.channels();
    require((transposed_ ? b.channels() : b.width()) == depth_ &&
                (transposed_ ? b.width() : b.channels()) == y.channels() && a.width() == y.width(),
            "matmul: the matrices do not fit");
    for (Index axis = 0; axis + 2 < y.rank(); ++axis)
      for (const TensorType* side : {&a, &b})
        require(side->shape[axis] == 1 || side->shape[axis] == y.shape[axis],
                "matmul: the batch axes do not broadcast");

    kernel_ = &choose_kernel<GemmKernel>(a.dtype);
    const Index panel = kernel_->tile_channels;
    panel_bytes_ = kernel_->panel_bytes(1, depth_);
    chunk_ = std::max<Index>(1, std::min(cache_share() / 3 / panel_bytes_, ceil_div(y.channels(), panel))) * panel;
    panels_ = {traits_, chunk_ / panel * panel_bytes_ + kPanelOverread};
    inputs_ = {traits_, kernel_->tile_pixels};
    outputs_ = {traits_, kernel_->tile_pixels};

    traits_.kernels = {&kernel_->id};
    traits_.rows = y.rows() * y.width();
    traits_.channels = y.channels();
    traits_.channel_grain = 2 * panel;
    traits_.multiply_adds = std::min(double(y.elements()) * depth_, 0x1p62);
    const double packing = 2.0 * depth_ * y.channels();
    traits_.tile_cycles = y.rows() < 4 ? packing : 0;
    traits_.cycles = traits_.multiply_adds / kernel_->rate() + y.elements() + packing * y.rows();
  }

  void run(const Tile& tile, const Call& call) const override {
    const Index height = output().width();
    for (Index row = tile.rows.begin, end; row < tile.rows.end; row = end) {
      const Index matrix = row / height;
      end = std::min((matrix + 1) * height, tile.rows.end);
      for (Index channel = tile.channels.begin; channel < tile.channels.end; channel += chunk_) {
        const Range channels{channel, std::min(channel + chunk_, tile.channels.end)};
        pack(call, matrix, channels);
        multiply(call, matrix, {row - matrix * height, end - matrix * height}, channels);
      }
    }
  }

 private:
  Index matrix_of(const TensorType& side, Index matrix) const {
    Index own = 0, step = 1;
    for (Index axis = side.rank() - 3; axis >= 0; --axis) {
      if (side.shape[axis] > 1) own += matrix % side.shape[axis] * step;
      matrix /= output().shape[axis];
      step *= side.shape[axis];
    }
    return own;
  }

  void pack(const Call& call, Index matrix, Range channels) const {
    const Index tap = 0, panel = kernel_->tile_channels;
    const Filter filter{call.inputs[1].row(matrix_of(input(1), matrix)),
                        input(1).dtype,
                        transposed_ ? depth_ : 1,
                        transposed_ ? 1 : output().channels(),
                        {&tap, 1},
                        depth_,
                        nullptr};
    std::byte* to = panels_.in(call);
    for (Index c = channels.begin; c < channels.end; c += panel, to += panel_bytes_)
      kernel_->pack(filter, {c, std::min(c + panel, channels.end)}, to);
  }

  void multiply(const Call& call, Index matrix, Range rows, Range channels) const {
    const View &a = call.inputs[0], &y = call.outputs[0];
    const Index own = matrix_of(input(0), matrix), pixels = kernel_->tile_pixels;
    for (Index row = rows.begin; row < rows.end; row += pixels) {
      const Index count = std::min(pixels, rows.end - row);
      for (Index n = 0; n < pixels; ++n) {
        inputs_.in(call)[n] = a.pixel(own, row + std::min(n, count - 1));
        outputs_.in(call)[n] = y.pixel(matrix, row + std::min(n, count - 1)) + channels.begin * size_of(output().dtype);
      }
      kernel_->run({inputs_.in(call), 1, depth_, panels_.in(call), outputs_.in(call), nullptr, count, channels.size(),
                    &kUnclamped, nullptr});
    }
  }

  const bool transposed_;
  const GemmKernel* kernel_;
  Index depth_, panel_bytes_, chunk_;
  Scratch<std::byte> panels_;
  Scratch<const std::byte*> inputs_;
  Scratch<std::byte*> outputs_;
};

const Registration registration("matmul", construct<MatMul>);

}  // namespace
}  // namespace pineon
