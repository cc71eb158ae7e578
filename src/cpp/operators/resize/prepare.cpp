// A camera frame to a tensor. The unit of work is a line: a row of the frame's orientation, which is a row of the
// tensor, or a column of it after a quarter turn. A line is sampled, converted and normalised while it is in L1.
#include <cstring>
#include <optional>

#include "operators/resize/camera_frames.hpp"
#include "operators/resize/row_samplers.hpp"

namespace pineon {
namespace {

class Prepare final : public Operator {
 public:
  Prepare(Signature signature, const Attributes& attributes)
      : Operator(std::move(signature)),
        format_(attributes, input()),
        values_(attributes, output(), format_.channels.size()),
        rows_(attributes, "rows", format_.height, BilinearTaps::Step::first),
        transposed_(attributes.integer("transposed")) {
    require(this->signature().inputs.size() == 1 && this->signature().outputs.size() == 1, "prepare takes one frame");
    const BilinearTaps columns(attributes, "columns", format_.width, BilinearTaps::Step::second);
    plan_tensor(attributes, columns.outputs);
    plan_sampler(columns);
    plan_fill(attributes);
    values_.list_kernels(traits_.kernels);
    sampled_bytes_ = round_up(3 * picture_.size(), kCacheLine);
    traits_.scratch_bytes = 2 * sampled_bytes_ + length_ * pixel_bytes_;
    traits_.row_grain = transposed_ ? 16 : 1;  // so that threads rarely share a cache line of the tensor
    traits_.cycles = 10.0 * rows_.outputs * picture_.size() + output().bytes() / 8.0;
  }

  void run(const Tile& tile, const Call& call) const override {
    auto* sampled = reinterpret_cast<uint8_t*>(call.scratch);
    std::byte* column = call.scratch + 2 * sampled_bytes_;
    const Index line_bytes = length_ * pixel_bytes_, before = picture_.begin * pixel_bytes_;
    const Index after = picture_.end * pixel_bytes_;
    for (Index line = tile.rows.begin; line < tile.rows.end; ++line) {
      const Index row = line - first_line_;
      const bool has_picture = row >= 0 && row < rows_.outputs, direct = values_.are_the_bytes();
      if (!has_picture && fill_.empty()) continue;
      const uint8_t* bytes = nullptr;
      if (has_picture && !direct) {
        sample(call.inputs[0].data<uint8_t>(), row, sampled);
        bytes = values_.arranged(sampled, picture_.size(), sampled + sampled_bytes_);
      }
      for (Index plane = 0; plane < planes_; ++plane) {
        std::byte* first = call.outputs[0].data() + plane * traits_.rows * line_bytes;
        std::byte* out = transposed_ ? column : first + line * line_bytes;
        if (!has_picture) {
          draw_border(plane, out, line_bytes);
        } else {
          draw_border(plane, out, before);
          if (direct) {
            sample(call.inputs[0].data<uint8_t>(), row, reinterpret_cast<uint8_t*>(out + before));
          } else {
            values_.write(plane, bytes, picture_.size(), out + before);
          }
          draw_border(plane, out + after, line_bytes - after);
        }
        if (transposed_) {
          const Range made = fill_.empty() ? picture_ : Range{0, length_};
          const Index stride = traits_.rows * pixel_bytes_;
          copy_pixels(out + made.begin * pixel_bytes_, pixel_bytes_, nullptr, made.size(), pixel_bytes_,
                      first + line * pixel_bytes_ + made.begin * stride, stride);
        }
      }
    }
  }

 private:
  void plan_tensor(const Attributes& attributes, Index picture_length) {
    const TensorType& y = output();
    planes_ = y.shape[0], channels_ = planes_ * y.channels(), pixel_bytes_ = y.pixel_bytes();
    traits_.rows = y.shape[transposed_ ? 2 : 1], length_ = y.shape[transposed_ ? 1 : 2];
    const std::vector<Index> corner = attributes.integers("corner", 2);
    first_line_ = corner[transposed_];
    const Index start = corner[!transposed_];
    require(first_line_ >= 0 && first_line_ <= traits_.rows - rows_.outputs, "the picture is outside the tensor");
    require(start >= 0 && start <= length_ - picture_length, "the picture is outside the tensor");
    picture_ = {start, start + picture_length};
  }

  void plan_sampler(const BilinearTaps& columns) {
    const auto& [y, u, v] = format_.planes;
    const Range reach = columns.reach();
    used_[0] = {reach.begin * y.step, (reach.end - 1) * y.step + 1};
    used_[1] = used_[2] = {reach.begin / 2 * u.step, (reach.end - 1) / 2 * u.step + 1};
    if (format_.matrix) {
      yuv_.emplace(columns, format_.width, y.step, u.step, *format_.matrix, format_.channels[0] == 2);
      separate_planes_ = u.step == 1 ? 3 : y.step == 1 ? 2 : 1;
      traits_.kernels = {yuv_->kernel()};
    } else {
      traits_.kernels = packed_.emplace(columns, format_.width, y.step, format_.channels).kernels();
    }
  }

  void plan_fill(const Attributes& attributes) {
    if (!attributes.has("fill")) return;
    const auto* fill = static_cast<const std::byte*>(attributes.elements("fill", output().dtype, channels_));
    for (Index plane = 0; plane < planes_; ++plane, fill += pixel_bytes_)
      for (Index n = 0; n < length_; ++n) fill_.insert(fill_.end(), fill, fill + pixel_bytes_);
    zero_fill_ = std::ranges::all_of(fill_, [](std::byte value) { return value == std::byte{0}; });
  }

  void draw_border(Index plane, std::byte* out, Index bytes) const {
    if (fill_.empty() || bytes == 0) return;
    if (zero_fill_) {
      std::memset(out, 0, bytes);  // clears whole cache lines without reading them
    } else {
      std::memcpy(out, &fill_[plane * length_ * pixel_bytes_], bytes);
    }
  }

  void sample(const uint8_t* frame, Index row, uint8_t* out) const {
    const Index top = rows_.index(row, 0), bottom = rows_.index(row, 1);
    Upcoming upcoming;
    if (row + 1 < rows_.outputs) {
      for (size_t n = 0; n < separate_planes_; ++n) {
        const Plane& plane = format_.planes[n];
        expect_rows(upcoming, used_[n], plane.row(frame, bottom), plane.row(frame, rows_.index(row + 1, 0)),
                    plane.row(frame, rows_.index(row + 1, 1)));
      }
    }
    const Plane &y = format_.planes[0], &u = format_.planes[1], &v = format_.planes[2];
    if (packed_) return packed_->sample({y.row(frame, top), y.row(frame, bottom), rows_.shares[row], &upcoming}, out);
    const auto yuv_row = [&](Index n) { return YuvRow{y.row(frame, n), u.row(frame, n), v.row(frame, n)}; };
    yuv_->sample(yuv_row(top), yuv_row(bottom), rows_.shares[row], upcoming, out);
  }

  const FrameFormat format_;
  const TensorValues values_;
  BilinearTaps rows_;
  bool transposed_;
  Index planes_, channels_, pixel_bytes_, length_, first_line_, sampled_bytes_;
  Range picture_;               // along a line
  Range used_[3];               // of each plane's rows
  size_t separate_planes_ = 1;  // the first ones; any others lie between their samples
  std::optional<PackedSampler> packed_;
  std::optional<YuvSampler> yuv_;
  std::vector<std::byte> fill_;  // a line of it for each plane; empty leaves the border as it is
  bool zero_fill_ = false;
};

const Registration registration("prepare", construct<Prepare>);

}  // namespace
}  // namespace pineon
