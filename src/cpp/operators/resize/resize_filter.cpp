// Separable resizing with any number of taps. 8-bit images are filtered in float32 and rounded once.
#include <utility>

#include "operators/resize/resize_tables.hpp"

namespace pineon {
namespace {

constexpr float kOne = 1;

class ResizeFilter final : public Resizing {
 public:
  ResizeFilter(Signature signature, const Attributes& attributes)
      : Resizing(std::move(signature), attributes), channels_(input().channels()) {
    const DType dtype = input().dtype;
    bytes_ = size_of(dtype) == 1;
    const DType work = bytes_ ? DType::f32 : dtype;
    work_pixel_ = channels_ * size_of(work);
    across_ = &choose_kernel<AcrossKernel>(work);
    read_ = &choose_variant<ResizeBlendKernel>(dtype, bytes_ ? "widen" : "same");
    write_ = bytes_ ? &choose_variant<ResizeBlendKernel>(dtype, "narrow") : read_;
    if (channels_ < across_->lanes) plan_lanes(size_of(work));

    // The pass along a row costs more for each pixel, the more so with few channels: give it the fewer rows.
    if (rows_.outputs > height_ && channels_ < 32) {
      for (Index row = 0; row < rows_.outputs; ++row) {
        const auto [low, high] = std::ranges::minmax(std::span(rows_.indices).subspan(row * rows_.count, rows_.count));
        kept_rows_ = std::max<Index>(kept_rows_, high - low + 1);
      }
    }
    header_bytes_ = round_up((rows_.count + kept_rows_) * Index{sizeof(Index)}, kCacheLine);
    in_bytes_ = round_up(input().width() * work_pixel_, kCacheLine);
    out_bytes_ = round_up(columns_.outputs * work_pixel_, kCacheLine);
    traits_.scratch_bytes = header_bytes_ + in_bytes_ + out_bytes_ * std::max<Index>(kept_rows_, 1);
    traits_.strided = true;
    traits_.splits_columns = lane_weights_.empty();
    traits_.tile_cycles = kept_rows_ * out_bytes_ / 8.0;
    traits_.kernels = {&across_->id, &read_->id};
    if (bytes_) traits_.kernels.push_back(&write_->id);
    const double vectors = static_cast<double>(output().rows()) * work_pixel_ / Gather::kBytes;
    traits_.cycles = 1.5 * vectors * (input().width() * rows_.count + columns_.outputs * columns_.count);
  }

  void run(const Tile& tile, const Call& call) const override {
    const Columns columns{columns_read(0, tile.columns), tile.columns};
    kept_rows_ ? across_first(tile.rows, columns, call) : down_first(tile.rows, columns, call);
  }

 private:
  struct Columns {
    Range in, out;
  };

  void plan_lanes(Index element_bytes) {
    std::vector<int32_t> offsets;
    for_each_lane({0, columns_.outputs}, channels_, across_->lanes, columns_.count, [&](Index x, Index c, Index tap) {
      offsets.push_back(static_cast<int32_t>(columns_.index(x, tap) * work_pixel_ + c * element_bytes));
      lane_weights_.push_back(columns_.weights[x * columns_.count + tap]);
    });
    gather_ = GatherTable(offsets, element_bytes, input().width() * work_pixel_);
  }

  const float* row_weights(Index row) const { return &rows_.weights[row % rows_.outputs * rows_.count]; }

  // Blends rows of the input, given at the first of the columns, into a dense row of the working type.
  void read(const std::byte* const* rows, const float* weights, Index taps, Index stride, Range columns,
            std::byte* out) const {
    Blend blend{rows, weights, taps, columns.size(), channels_, stride, work_pixel_};
    if (stride == input().pixel_bytes()) blend.channels *= std::exchange(blend.pixels, 1);
    read_->run(blend, out + columns.begin * work_pixel_);
  }

  void write(const std::byte* const* rows, const float* weights, Index taps, const View& y, Index row,
             Range columns) const {
    Blend blend{rows, weights, taps, columns.size(), channels_, work_pixel_, y.pixel_stride};
    if (y.pixel_stride == input().pixel_bytes()) blend.channels *= std::exchange(blend.pixels, 1);
    write_->run(blend, y.pixel(row, columns.begin));
  }

  // Whether `across` can take a tensor's row as it is.
  bool suits_across(const View& view) const {
    return !bytes_ && (lane_weights_.empty() || view.pixel_stride == work_pixel_);
  }

  // `in` is at column 0, and `out` at the first of the columns.
  void across(const std::byte* in, Index in_stride, Range columns, std::byte* out, Index out_stride) const {
    if (lane_weights_.empty()) {
      const Index first = columns.begin * columns_.count;
      across_->channels({&columns_.indices[first], &columns_.weights[first], columns_.count, columns.size(), channels_,
                         in_stride, out_stride},
                        in, out);
    } else {
      across_->gathered({gather_.view(), lane_weights_.data(), columns_.count, columns_.outputs * channels_}, in, out);
    }
  }

  void down_first(Range rows, Columns columns, const Call& call) const {
    const View &x = call.inputs[0], &y = call.outputs[0];
    auto** taps = reinterpret_cast<const std::byte**>(call.scratch);
    std::byte *blended = call.scratch + header_bytes_, *result = blended + in_bytes_;
    for (Index row = rows.begin; row < rows.end; ++row) {
      for (Index tap = 0; tap < rows_.count; ++tap) taps[tap] = x.pixel(source_row(row, tap), columns.in.begin);
      read(taps, row_weights(row), rows_.count, x.pixel_stride, columns.in, blended);
      if (suits_across(y)) {
        across(blended, work_pixel_, columns.out, y.pixel(row, columns.out.begin), y.pixel_stride);
      } else {
        across(blended, work_pixel_, columns.out, result, work_pixel_);
        write(&result, &kOne, 1, y, row, columns.out);
      }
    }
  }

  // Input row r, once resampled, is kept in slot r % kept_rows_ for the output rows that follow.
  void across_first(Range rows, Columns columns, const Call& call) const {
    const View &x = call.inputs[0], &y = call.outputs[0];
    auto** taps = reinterpret_cast<const std::byte**>(call.scratch);
    Index* held = reinterpret_cast<Index*>(call.scratch) + rows_.count;
    std::byte *converted = call.scratch + header_bytes_, *slots = converted + in_bytes_;
    std::fill_n(held, kept_rows_, -1);
    for (Index row = rows.begin; row < rows.end; ++row) {
      for (Index tap = 0; tap < rows_.count; ++tap) {
        const Index source = source_row(row, tap), slot = source % kept_rows_;
        std::byte* kept = slots + slot * out_bytes_;
        taps[tap] = kept;
        if (std::exchange(held[slot], source) == source) continue;
        if (suits_across(x)) {
          across(x.row(source), x.pixel_stride, columns.out, kept, work_pixel_);
        } else {
          const std::byte* in = x.pixel(source, columns.in.begin);
          read(&in, &kOne, 1, x.pixel_stride, columns.in, converted);
          across(converted, work_pixel_, columns.out, kept, work_pixel_);
        }
      }
      write(taps, row_weights(row), rows_.count, y, row, columns.out);
    }
  }

  Index channels_, work_pixel_, kept_rows_ = 0, header_bytes_, in_bytes_, out_bytes_;
  bool bytes_;
  const AcrossKernel* across_;
  const ResizeBlendKernel *read_, *write_;
  GatherTable gather_;
  std::vector<float> lane_weights_;
};

const Registration registration("resize_filter", construct<ResizeFilter>);

}  // namespace
}  // namespace pineon
