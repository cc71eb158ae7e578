// Depthwise convolution with one output channel for each input channel.
#include "pineon/kernels/depthwise.hpp"

#include <cstring>
#include <numeric>
#include <utility>

#include "cpu/memory_cost.hpp"
#include "cpu/prefetcher.hpp"
#include "operators/common/epilogue.hpp"
#include "operators/common/scratch.hpp"
#include "operators/convolution/convolution.hpp"

namespace pineon {
namespace {

// With a stride of 1, the outputs that are a dilation apart form an undilated convolution of their own.
class Depthwise final : public Convolution {
 public:
  Depthwise(const Signature& signature, const ConvolutionShape& shape, const Attributes& attributes)
      : Convolution(signature, shape),
        epilogue_(signature, attributes, Epilogue::Kernel::clamps),
        column_step_(shape.x.stride == 1 ? shape.x.dilation : 1),
        row_step_(shape.y.stride == 1 ? shape.y.dilation : 1),
        window_{shape.y.kernel,       shape.x.kernel, shape.y.stride, shape.x.stride, shape.x.dilation / column_step_,
                shape.output_channels} {
    kernel_ = &choose_kernel<DepthwiseKernel>(shape.dtype, [&](const DepthwiseKernel& row) {
      const Filter without_zero_points{nullptr, DType::i8, 0, 0, {}, 0, nullptr};
      return !row.suits || (row.suits(without_zero_points, window_) && attributes.takes(name_of(row.id), [&] {
        return row.suits(filter_of(shape, attributes), window_);
      }));
    });
    panel_bytes_ = kernel_->panel_bytes(window_);
    pack(attributes);
    describe();
  }

  Depthwise(const Depthwise& other, const Signature& signature, const ConvolutionShape& shape)
      : Convolution(signature, shape, other.packed_),
        epilogue_(other.epilogue_),
        column_step_(other.column_step_),
        row_step_(other.row_step_),
        window_(other.window_) {
    kernel_ = other.kernel_, panel_bytes_ = other.panel_bytes_;
    describe();
  }

  std::unique_ptr<Operator> with_shape(const Signature& signature, const ConvolutionShape& shape) const override {
    return std::make_unique<Depthwise>(*this, signature, shape);
  }

  void run(const Tile& tile, const Call& call) const override {
    Epilogue::Batch finished(epilogue_, call, tile.channels);
    const Range columns = tile.columns;
    const View& out = call.outputs[0];
    const bool can_stage =
        !out.ring_rows && tile.channels.size() == shape_.output_channels && out.pixel_stride == output().pixel_bytes();
    std::byte* staging = staged_rows_.in(call);
    if (clashes(call.inputs[0], staging)) staging += kClashBytes / 2;
    Area area{columns, shape_.x.reach(columns, false), tile.channels,
              can_stage && (stages_rows_ || clashes(call.inputs[0], out.base)) ? staging : nullptr};
    const Index call_step = rows_together_ * row_step_;
    for (Index row = tile.rows.begin, end; row < tile.rows.end; row = end) {
      const Index image = row / shape_.y.output;
      end = std::min((image + 1) * shape_.y.output, tile.rows.end);
      for (Index phase = row; phase < std::min(row + row_step_, end); ++phase) {
        fetch_rows(call, area, image, phase, true);
        for (Index first = phase; first < end; first += call_step) {
          if (first + call_step < end) fetch_rows(call, area, image, first + call_step, false);
          const Index rows = std::min(rows_together_, ceil_div(end - first, row_step_));
          run_rows(call, area, image, first, rows);
          for (Index n = 0; n < rows; ++n) finished.add(first + n * row_step_, columns.begin, columns.size());
        }
      }
    }
  }

  void list_state(Lines& lines) const override {
    Operator::list_state(lines);
    lines.add(this, sizeof *this), lines.add(kernel_, sizeof *kernel_), lines.add(packed_.get(), sizeof *packed_);
  }

 private:
  void pack(const Attributes& attributes) {
    const Index width = kernel_->tile_channels, panels = ceil_div(shape_.output_channels, width);
    const auto channels = [&](Index n) { return Range{n * width, std::min((n + 1) * width, shape_.output_channels)}; };
    packed_ = attributes.packed(name_of(kernel_->id), panels * panel_bytes_, [&](std::byte* to) {
      std::vector<Index> taps(shape_.y.kernel * shape_.x.kernel);
      std::iota(taps.begin(), taps.end(), 0);
      Filter filter = filter_of(shape_, attributes);
      filter.taps = taps;
      for (Index n = 0; n < panels; ++n) kernel_->pack(filter, window_, channels(n), to + n * panel_bytes_);
    });
    for (Index n = 0; kernel_->is_sound && n < panels; ++n)
      require(kernel_->is_sound(packed_->data() + n * panel_bytes_, channels(n).size(), epilogue_.kernel_range().raw),
              "the packed weights are damaged");
  }

  void describe() {
    // Rows share their inputs only if the windows are undilated, and overlap.
    rows_together_ = shape_.y.dilation == row_step_ && shape_.y.stride <= shape_.y.kernel ? kernel_->tile_rows : 1;
    inputs_ = {traits_, (rows_together_ - 1) * shape_.y.stride + shape_.y.kernel};
    outputs_ = {traits_, rows_together_};
    kernel_scratch_ = {traits_, kernel_->scratch_bytes ? kernel_->scratch_bytes(window_, shape_.x.input) : 0};
    traits_.scratch_input_rows = 1;
    // The kernels write a piece of each line at a time, so lines that are not in cache would be read first. Rows that
    // are put together in scratch and then copied in order are not.
    const Index staged_bytes = rows_together_ * shape_.x.output * output().pixel_bytes();
    const bool fits = staged_bytes <= cpu().l1_bytes;
    fetches_ = input().bytes() > cpu().l1_bytes / 8;
    stages_rows_ = fits && miss_rate_between_steps(input().bytes() + output().bytes()) > 0.2;
    may_clash_ = fits && fetches_ && tuning().has_two_way_l1 && output().pixel_bytes() % kClashBytes == 0;
    traits_.spare_scratch_bytes = stages_rows_ || may_clash_ ? staged_bytes + kClashBytes : 0;
    staged_rows_ = {traits_, traits_.spare_scratch_bytes};

    traits_.kernels = {&kernel_->id};
    traits_.channelwise = traits_.splits_columns = true;
    traits_.rows_together = rows_together_ > 1 ? rows_together_ * row_step_ : 1;
    traits_.channel_grain = round_up(kCacheLine / size_of(shape_.dtype), kernel_->tile_channels);
    traits_.weight_bytes = packed_->size();
    traits_.weights = packed_.get();
    traits_.cycles = traits_.multiply_adds / kernel_->multiply_adds_per_cycle;
    traits_.tile_cycles = 150;
    epilogue_.add_to(traits_, output());
  }

  struct Area {
    Range columns, input_columns, channels;
    std::byte* staging;  // or null
    bool padding_filled = false;
  };

  // One vector of channels of pixels this far apart uses a quarter of the sets of the first-level cache. The A72 has
  // only two ways, too few for the input and the output in the same quarter.
  static constexpr Index kClashBytes = 4 * kCacheLine;

  bool clashes(const View& in, const std::byte* out) const {
    const uintptr_t apart = reinterpret_cast<uintptr_t>(out) - reinterpret_cast<uintptr_t>(in.base);
    return may_clash_ && in.pixel_stride % kClashBytes == 0 && (apart + kCacheLine) % kClashBytes < 2 * kCacheLine;
  }

  // The kernels hop from pixel to pixel, which no hardware prefetcher follows for long, so the rows of whole tensors
  // are fetched in order: `all` that the call at row `next` reads, or those that it adds. Rings are in cache already.
  void fetch_rows(const Call& call, const Area& area, Index image, Index next, bool all) const {
    if (!fetches_ || area.channels.size() < shape_.output_channels ||
        (call.inputs[0].ring_rows && call.outputs[0].ring_rows))
      return;
    const auto fetch = [&](const View& view, Index first_row, Index rows, Index y, Range columns, Index pixel_bytes) {
      if (view.ring_rows || y < 1 || y >= rows || view.pixel_stride > 2 * pixel_bytes) return;
      Prefetcher(view.pixel(first_row + y, columns.begin), (columns.size() - 1) * view.pixel_stride + pixel_bytes, 1)
          .step();
    };
    const ConvolutionAxis& y = shape_.y;
    const Index next_y = next - image * y.output, lowest = next_y * y.stride - y.before + (y.kernel - 1) * y.dilation;
    for (Index n = 0; n < rows_together_; ++n) {
      for (Index k = all && n == 0 ? y.kernel : std::min(y.stride, y.kernel); k-- > 0;)
        fetch(call.inputs[0], image * y.input, y.input, lowest + n * row_step_ * y.stride - k * y.dilation,
              area.input_columns, input().pixel_bytes());
      if (!area.staging)
        fetch(call.outputs[0], image * y.output, y.output, next_y + n * row_step_, area.columns,
              output().pixel_bytes());
    }
  }

  // At the area's first input column and channel.
  const std::byte* padding_row(const Call& call, Area& area) const {
    std::byte* row = call.scratch + traits_.scratch_bytes;
    if (std::exchange(area.padding_filled, true)) return row;
    const Index stride = call.inputs[0].pixel_stride, bytes = area.channels.size() * size_of(shape_.dtype);
    const Index pixels = area.input_columns.size(), runs = bytes == stride ? 1 : pixels;
    for (Index n = 0; n < runs; ++n)
      std::memset(row + n * stride, epilogue_.kernel_range().input_zero, bytes * (pixels / runs));
    return row;
  }

  void run_rows(const Call& call, Area& area, Index image, Index first, Index rows) const {
    const View &in = call.inputs[0], &out = call.outputs[0];
    const View staged{area.staging, out.row_stride, out.pixel_stride};
    const std::byte** inputs = inputs_.in(call);
    std::byte** outputs = outputs_.in(call);
    const Index top = (first - image * shape_.y.output) * shape_.y.stride - shape_.y.before, step = column_step_;
    const Index channel = area.channels.begin, origin = area.input_columns.begin;
    for (Index x = area.columns.begin; x < std::min(area.columns.begin + step, area.columns.end); ++x) {
      const Index first_tap = x * shape_.x.stride - shape_.x.before - origin;
      const Index column = step == 1 ? 0 : (first_tap % step + step) % step;
      const Index width = std::max<Index>(0, ceil_div(area.input_columns.size() - column, step));
      for (Index n = 0; n < (rows - 1) * shape_.y.stride + shape_.y.kernel; ++n) {
        const Index y = top + n * shape_.y.dilation;
        const bool inside = y >= 0 && y < shape_.y.input;
        inputs[n] = inside ? in.pixel(image * shape_.y.input + y, origin) + channel * size_of(shape_.dtype)
                           : padding_row(call, area);
        if (width) inputs[n] += column * in.pixel_stride;
      }
      for (Index n = 0; n < rows; ++n)
        outputs[n] = (area.staging ? staged.pixel(n, x) : out.pixel(first + n * row_step_, x)) +
                     channel * size_of(output().dtype);
      kernel_->run({&window_, inputs, outputs, in.pixel_stride * step, out.pixel_stride * step, width,
                    ceil_div(area.columns.end - x, step), (column - first_tap) / step, rows, area.channels.size(),
                    packed_->data() + channel / kernel_->tile_channels * panel_bytes_, &epilogue_.kernel_range(),
                    kernel_scratch_.in(call)});
    }
    for (Index n = 0; area.staging && n < rows; ++n)
      std::memcpy(out.pixel(first + n * row_step_, area.columns.begin), staged.pixel(n, area.columns.begin),
                  area.columns.size() * out.pixel_stride);
  }

  const Epilogue epilogue_;
  const Index column_step_, row_step_;
  const DepthwiseShape window_;
  const DepthwiseKernel* kernel_;
  Index panel_bytes_, rows_together_;
  Scratch<const std::byte*> inputs_;
  Scratch<std::byte*> outputs_;
  Scratch<std::byte> kernel_scratch_, staged_rows_;
  bool fetches_, stages_rows_, may_clash_;
};

}  // namespace

std::unique_ptr<Operator> try_depthwise(const Signature& signature, const ConvolutionShape& shape,
                                        const Attributes& attributes) {
  return shape.is_depthwise() ? std::make_unique<Depthwise>(signature, shape, attributes) : nullptr;
}

}  // namespace pineon
