// A camera frame to a tensor. The unit of work is a line: a row of the frame's orientation, which is a row of the
// tensor, or a column of it after a quarter turn. A line is sampled, converted and normalised while it is in L1.
#include <cstring>
#include <optional>

#include "operators/resize/row_samplers.hpp"

namespace pineon {
namespace {

// Where the samples of one component are, in bytes. A subsampled one has a row for each `1 << row_shift`.
struct Plane {
  Index offset, row_stride, step, row_shift;
  Range used = {};  // of each row

  const uint8_t* row(const uint8_t* frame, Index y) const { return frame + offset + (y >> row_shift) * row_stride; }
};

class Prepare final : public Operator {
 public:
  Prepare(Signature signature, const Attributes& attributes)
      : Operator(std::move(signature)),
        height_(attributes.integer("height")),
        rows_(attributes, "rows", height_, BilinearTaps::Step::first),
        transposed_(attributes.integer("transposed")) {
    require(this->signature().inputs.size() == 1 && this->signature().outputs.size() == 1, "prepare takes one frame");
    const BilinearTaps columns(attributes, "columns", attributes.integer("width"), BilinearTaps::Step::second);
    plan_tensor(attributes, columns.outputs);
    plan_sampler(attributes, columns);
    plan_values(attributes);
    sampled_bytes_ = round_up(3 * picture_.size(), kCacheLine);
    traits_.scratch_bytes = 2 * sampled_bytes_ + length_ * pixel_bytes_;
    traits_.row_grain = transposed_ ? 16 : 1;  // so that threads rarely share a cache line of the tensor
    traits_.cycles = 10.0 * rows_.outputs * picture_.size() + output().bytes() / 8.0;
  }

  void run(const Tile& tile, const Call& call) const override {
    auto* sampled = reinterpret_cast<uint8_t*>(call.scratch);
    uint8_t* converted = sampled + sampled_bytes_;
    std::byte* column = call.scratch + 2 * sampled_bytes_;
    const Index line_bytes = length_ * pixel_bytes_, before = picture_.begin * pixel_bytes_;
    const Index after = picture_.end * pixel_bytes_, values = picture_.size() * channels_ / planes_;
    for (Index line = tile.rows.begin; line < tile.rows.end; ++line) {
      const Index row = line - first_line_;
      const bool has_picture = row >= 0 && row < rows_.outputs, direct = !convert_ && !normalize_;
      if (!has_picture && fill_.empty()) continue;
      if (has_picture && !direct) {
        sample(call.inputs[0].data<uint8_t>(), row, sampled);
        if (convert_) convert_->run(sampled, picture_.size(), converted);
      }
      for (Index plane = 0; plane < planes_; ++plane) {
        std::byte* first = call.outputs[0].data() + plane * traits_.rows * line_bytes;
        std::byte* out = transposed_ ? column : first + line * line_bytes;
        if (!has_picture) {
          draw_border(plane, out, line_bytes);
        } else {
          const uint8_t* bytes = (convert_ ? converted : sampled) + plane * values;
          draw_border(plane, out, before);
          if (direct) {
            sample(call.inputs[0].data<uint8_t>(), row, reinterpret_cast<uint8_t*>(out + before));
          } else if (normalize_) {
            normalize_->run(affine_[plane], bytes, values, out + before);
          } else {
            std::memcpy(out + before, bytes, values);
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
  // The output is (planes, height, width, channels of a plane).
  void plan_tensor(const Attributes& attributes, Index picture_length) {
    const TensorType& y = output();
    require(y.rank() == 4 && y.elements() > 0, "the tensor has four axes");
    planes_ = y.shape[0], channels_ = planes_ * y.channels(), pixel_bytes_ = y.pixel_bytes();
    require(channels_ == 1 || channels_ == 3, "the tensor has one channel or three");
    traits_.rows = y.shape[transposed_ ? 2 : 1], length_ = y.shape[transposed_ ? 1 : 2];
    const std::vector<Index> corner = attributes.integers("corner", 2);
    first_line_ = corner[transposed_];
    const Index start = corner[!transposed_];
    require(first_line_ >= 0 && first_line_ <= traits_.rows - rows_.outputs, "the picture is outside the tensor");
    require(start >= 0 && start <= length_ - picture_length, "the picture is outside the tensor");
    picture_ = {start, start + picture_length};
  }

  void plan_sampler(const Attributes& attributes, const BilinearTaps& columns) {
    const Index width = attributes.integer("width");
    const bool yuv = attributes.has("matrix");
    const std::vector<Index> numbers = attributes.integers("planes", yuv ? 12 : 4);
    require(input().dtype == DType::u8 && height_ <= INT32_MAX && width <= INT32_MAX, "a frame is bytes");
    for (size_t n = 0; n < numbers.size() / 4; ++n) {
      Plane& plane = sources_[n] = {numbers[4 * n], numbers[4 * n + 1], numbers[4 * n + 2], numbers[4 * n + 3]};
      require(plane.offset >= 0 && plane.offset < input().bytes() && plane.row_stride >= 0 &&
                  plane.row_stride <= INT32_MAX && plane.step > 0 && plane.step <= 4 && (plane.row_shift | 1) == 1,
              "a plane is malformed");
      const int64_t last_row = int64_t{(height_ - 1) >> plane.row_shift} * plane.row_stride;
      const int64_t last_sample = int64_t{(width - 1) / (n ? 2 : 1)} * plane.step;
      require(plane.offset + last_row + last_sample + (yuv ? 1 : plane.step) <= input().bytes(),
              "a plane reaches outside the frame");
      const Range reach = columns.reach();
      plane.used = {reach.begin / (n ? 2 : 1) * plane.step, (reach.end - 1) / (n ? 2 : 1) * plane.step + 1};
    }
    const std::vector<Index> channels = attributes.integers("channels");
    require(channels.size() == 3 || (!yuv && channels.size() == 1 && channels_ == 1), "wrong number of channels");
    if (yuv) {
      require(sources_[1].step == sources_[2].step, "U and V are laid out alike");
      const auto* m = static_cast<const uint8_t*>(attributes.elements("matrix", DType::u8, 6));
      yuv_.emplace(columns, width, sources_[0].step, sources_[1].step, YuvMatrix{m[0], m[1], m[2], m[3], m[4], m[5]},
                   channels[0] == 2);
      separate_planes_ = sources_[1].step == 1 ? 3 : sources_[0].step == 1 ? 2 : 1;
      traits_.kernels = {yuv_->kernel()};
    } else {
      traits_.kernels = packed_.emplace(columns, width, sources_[0].step, channels).kernels();
    }
    if (channels.size() == 3 && output().channels() == 1) {
      convert_ = &choose_variant<PixelsKernel>(DType::u8, planes_ == 3 ? "split" : "grey");
      traits_.kernels.push_back(&convert_->id);
    }
  }

  void plan_values(const Attributes& attributes) {
    if (attributes.has("fill")) {
      const auto* fill = static_cast<const std::byte*>(attributes.elements("fill", output().dtype, channels_));
      for (Index plane = 0; plane < planes_; ++plane, fill += pixel_bytes_)
        for (Index n = 0; n < length_; ++n) fill_.insert(fill_.end(), fill, fill + pixel_bytes_);
      zero_fill_ = std::ranges::all_of(fill_, [](std::byte value) { return value == std::byte{0}; });
    }

    const std::string variant = attributes.text("normalize");
    if (variant == "none") return require(output().dtype == DType::u8, "only uint8 needs no normalising");
    normalize_ = &choose_variant<NormalizeKernel>(output().dtype, variant);
    traits_.kernels.push_back(&normalize_->id);
    const auto* terms = static_cast<const float*>(attributes.elements("affine", DType::f32, 3 * channels_));
    for (Index plane = 0; plane < planes_; ++plane) {
      Affine& affine = affine_[plane];
      for (Index lane = 0; lane < Affine::kPeriod; ++lane) {
        const float* channel = terms + 3 * (plane + lane % output().channels());
        affine.pivot[lane] = channel[0], affine.scale[lane] = channel[1], affine.bias[lane] = channel[2];
        affine.biased |= channel[2] != 0;
      }
    }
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
      for (const Plane& plane : std::span(sources_, separate_planes_)) {
        expect_rows(upcoming, plane.used, plane.row(frame, bottom), plane.row(frame, rows_.index(row + 1, 0)),
                    plane.row(frame, rows_.index(row + 1, 1)));
      }
    }
    const Plane &y = sources_[0], &u = sources_[1], &v = sources_[2];
    if (packed_) return packed_->sample({y.row(frame, top), y.row(frame, bottom), rows_.shares[row], &upcoming}, out);
    const auto yuv_row = [&](Index n) { return YuvRow{y.row(frame, n), u.row(frame, n), v.row(frame, n)}; };
    yuv_->sample(yuv_row(top), yuv_row(bottom), rows_.shares[row], upcoming, out);
  }

  Index height_;
  BilinearTaps rows_;
  bool transposed_;
  Index planes_, channels_, pixel_bytes_, length_, first_line_, sampled_bytes_;
  Range picture_;  // along a line
  Plane sources_[3] = {};
  size_t separate_planes_ = 1;  // the first ones; any others lie between their samples
  std::optional<PackedSampler> packed_;
  std::optional<YuvSampler> yuv_;
  const PixelsKernel* convert_ = nullptr;
  const NormalizeKernel* normalize_ = nullptr;
  Affine affine_[3] = {};
  std::vector<std::byte> fill_;  // a line of it for each plane; empty leaves the border as it is
  bool zero_fill_ = false;
};

const Registration registration("prepare", construct<Prepare>);

}  // namespace
}  // namespace pineon
