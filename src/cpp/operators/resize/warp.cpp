// Any four-sided part of a camera frame to a tensor, a row at a time. The part is an input, so a new one needs no plan.
#include "operators/common/scratch.hpp"
#include "operators/resize/camera_frames.hpp"

namespace pineon {
namespace {

// In float32, and in the tensor's pixels.
struct Geometry {
  float to_frame[3][3];            // a projection of x, y and 1
  float top, left, height, width;  // of the picture, around which is fill
};

class Warp final : public Operator {
 public:
  Warp(Signature signature, const Attributes& attributes)
      : Operator(std::move(signature)),
        format_(attributes, input()),
        values_(attributes, output(), 3),
        kernel_(choose_kernel<WarpKernel>(DType::u8, [&](const WarpKernel& row) {
          const auto& [y, u, v] = format_.planes;
          return std::max({format_.height, format_.width, y.row_stride, u.row_stride}) <= row.longest;
        })) {
    require(this->signature().inputs.size() == 2 && this->signature().outputs.size() == 1 &&
                input(1).dtype == DType::f32 && input(1).bytes() == sizeof(Geometry),
            "warp takes a frame and a geometry");
    require(std::max({format_.height, format_.width, output().width()}) <= WarpKernel::kLongestSide &&
                input().bytes() <= INT32_MAX,
            "the frame or the tensor is too large to warp");
    describe_source(attributes);
    line_ = {traits_, 3 * round_up(output().width(), WarpKernel::kGroup)};
    spare_line_ = {traits_, 3 * output().width()};
    traits_.rows = output().shape[1];
    traits_.cycles = 20.0 * traits_.rows * output().width() + output().bytes() / 8.0;
    traits_.kernels = {&kernel_.id};
    values_.list_kernels(traits_.kernels);
  }

  void run(const Tile& tile, const Call& call) const override {
    const Geometry& geometry = *call.inputs[1].data<Geometry>();
    WarpSource source = source_;
    for (int n = 0; n < 3; ++n) source.components[n] = call.inputs[0].data<uint8_t>() + offsets_[n];
    source.end = call.inputs[0].data<uint8_t>() + input().bytes();
    const Index width = output().width(), line_bytes = width * output().pixel_bytes();
    for (Index row = tile.rows.begin; row < tile.rows.end; ++row) {
      const bool has_picture = row >= geometry.top && row < geometry.top + geometry.height;
      WarpLine line{{}, {}, geometry.left, geometry.left + has_picture * geometry.width, width};
      for (int n = 0; n < 3; ++n) {  // in 256ths, which for a parallelogram spares the kernel its divisions
        const auto& [across, down, origin] = geometry.to_frame[n];
        line.start[n] = 256 * (0.5 * across + (row + 0.5) * down + origin), line.step[n] = 256 * across;
      }
      kernel_.run(source, line, line_.in(call));
      const uint8_t* bytes = values_.arranged(line_.in(call), width, spare_line_.in(call));
      for (Index plane = 0; plane < output().shape[0]; ++plane)
        values_.write(plane, bytes, width, call.outputs[0].data() + (plane * traits_.rows + row) * line_bytes);
    }
  }

 private:
  void describe_source(const Attributes& attributes) {
    require(format_.channels.size() == 3, "warp picks three channels");
    source_.width = format_.width, source_.height = format_.height;
    source_.repeats_edges = attributes.integer("repeats_edges");
    source_.is_yuv = format_.matrix.has_value();
    source_.matrix = format_.matrix.value_or(YuvMatrix{});
    source_.bgr = source_.is_yuv && format_.channels[0] == 2;
    const auto* fill = static_cast<const uint8_t*>(attributes.elements("fill", DType::u8, 3));
    for (int n = 0; n < 3; ++n) {
      const Plane& plane = format_.planes[source_.is_yuv ? n : 0];
      offsets_[n] = plane.offset + (source_.is_yuv ? 0 : format_.channels[n]);
      source_.grids[n > 0] = {uint32_t(plane.row_stride), uint32_t(plane.step), int32_t(plane.row_shift)};
      source_.fill[n] = fill[source_.bgr ? 2 - n : n];
    }
  }

  const FrameFormat format_;
  const TensorValues values_;
  const WarpKernel& kernel_;
  WarpSource source_{};
  Index offsets_[3];
  Scratch<uint8_t> line_, spare_line_;
};

const Registration registration("warp", construct<Warp>);

}  // namespace
}  // namespace pineon
