// Resizing that only picks pixels, of any dtype.
#include <cstring>

#include "operators/resize/resize_tables.hpp"

namespace pineon {
namespace {

class ResizeNearest final : public Resizing {
 public:
  ResizeNearest(Signature signature, const Attributes& attributes)
      : Resizing(std::move(signature), attributes), pixel_bytes_(input().pixel_bytes()) {
    require(rows_.count == 1 && columns_.count == 1, "nearest takes one tap");
    if (pixel_bytes_ < 8) plan_gather();
    traits_.strided = true;
    traits_.splits_columns = !kernel_;
    traits_.cycles = output().bytes() / 8.0 + 2.0 * output().rows() * output().width();
  }

  void run(const Tile& tile, const Call& call) const override {
    const View &x = call.inputs[0], &y = call.outputs[0];
    const Range columns = tile.columns;
    const bool dense = y.pixel_stride == pixel_bytes_;
    for (Index row = tile.rows.begin, previous = -1; row < tile.rows.end; ++row) {
      const Index source = source_row(row, 0);
      if (source == previous && dense && pixel_bytes_ < kCacheLine) {
        if (y.ring_rows != 1)
          std::memcpy(y.pixel(row, columns.begin), y.pixel(row - 1, columns.begin), columns.size() * pixel_bytes_);
      } else if (kernel_ && dense && x.pixel_stride == pixel_bytes_) {
        kernel_->run(gather_.view(), x.row(source), y.row_stride, y.row(row));
      } else {
        copy_pixels(x.row(source), x.pixel_stride, &columns_.indices[columns.begin], columns.size(), pixel_bytes_,
                    y.pixel(row, columns.begin), y.pixel_stride);
      }
      previous = source;
    }
  }

 private:
  void plan_gather() {
    std::vector<int32_t> offsets;
    for_each_lane({0, columns_.outputs}, pixel_bytes_, Gather::kBytes, 1, [&](Index pixel, Index byte, Index) {
      offsets.push_back(static_cast<int32_t>(columns_.indices[pixel] * pixel_bytes_ + byte));
    });
    gather_ = GatherTable(offsets, 1, input().width() * pixel_bytes_);
    if (gather_.view().registers == 0) return;
    kernel_ = &choose_kernel<GatherKernel>(DType::u8);
    traits_.kernels = {&kernel_->id};
  }

  Index pixel_bytes_;
  const GatherKernel* kernel_ = nullptr;
  GatherTable gather_;
};

const Registration registration("resize_nearest", construct<ResizeNearest>);

}  // namespace
}  // namespace pineon
