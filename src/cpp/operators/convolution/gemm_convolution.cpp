// Convolution and transposed convolution as a GEMM that reads its pixels in place, through pointers.
#include <cstring>

#include "cpu/memory_cost.hpp"
#include "cpu/next_weights.hpp"
#include "operators/common/epilogue.hpp"
#include "operators/common/matrix.hpp"
#include "operators/common/pixel_pointers.hpp"
#include "operators/common/scratch.hpp"
#include "operators/convolution/convolution.hpp"
#include "operators/convolution/phases.hpp"

namespace pineon {
namespace {

// The pixels of one output row that are in a tile.
struct Segment {
  Index row, x, pixels;
};

class GemmConvolution final : public Convolution {
 public:
  GemmConvolution(const Signature& signature, const ConvolutionShape& shape, const Attributes& attributes)
      : Convolution(signature, shape),
        epilogue_(signature, attributes, Epilogue::Kernel::is_gemm),
        rows_(shape.y, shape.transposed),
        columns_(shape.x, shape.transposed),
        element_bytes_(size_of(shape.dtype)),
        // A tap of three channels is too short for the inner loop, but a row of the window is contiguous.
        joins_columns_(!shape.transposed && shape.groups == 1 && shape.x.kernel > 1 && shape.x.dilation == 1 &&
                       input().pixel_bytes() < 32),
        depth_(shape.group_inputs() * (joins_columns_ ? shape.x.kernel : 1)),
        pointwise_(is_identity(shape.y) && is_identity(shape.x)),
        zeros_(depth_ * shape.groups * element_bytes_, static_cast<std::byte>(epilogue_.kernel_range().input_zero)) {
    kernel_ = &choose_kernel<GemmKernel>(shape.dtype);
    taps_ = shape.y.kernel * (joins_columns_ ? 1 : shape.x.kernel);
    pack(attributes);
    describe();
  }

  GemmConvolution(const GemmConvolution& other, const Signature& signature, const ConvolutionShape& shape)
      : Convolution(signature, shape, other.packed_),
        epilogue_(other.epilogue_),
        rows_(shape.y, shape.transposed),
        columns_(shape.x, shape.transposed),
        element_bytes_(other.element_bytes_),
        joins_columns_(other.joins_columns_),
        depth_(other.depth_),
        pointwise_(is_identity(shape.y) && is_identity(shape.x)),
        zeros_(other.zeros_),
        kernel_(other.kernel_),
        phase_offsets_(other.phase_offsets_),
        taps_(other.taps_) {
    describe();
  }

  std::unique_ptr<Operator> with_shape(const Signature& signature, const ConvolutionShape& shape) const override {
    return std::make_unique<GemmConvolution>(*this, signature, shape);
  }

  // A transposed layer with very few outputs leaves some of its weights out.
  Recall recall() const override {
    const bool has_all = rows_.count() == shape_.y.kernel && columns_.count() == shape_.x.kernel;
    return !has_all ? Recall::none : shape_.dtype == DType::f16 ? Recall::rounded : Recall::exact;
  }

  void unpack(std::string_view, Index channel, std::byte* row) const override {
    const Index in_group = channel % shape_.group_outputs(), element = size_of(shape_.weights_dtype);
    const Index panel = channel / shape_.group_outputs() * panels_in_group() + in_group / kernel_->tile_channels;
    for (const auto& [py, row_taps] : rows_.reached) {
      for (const auto& [px, column_taps] : columns_.reached) {
        const Index taps = row_taps.size() * separate(column_taps).size();
        const std::byte* from =
            packed_->data() + phase_offsets_.find({py, px})->second + panel * kernel_->panel_bytes(taps, depth_);
        Range wanted{0, depth_};
        for_each_weight_offset(row_taps, column_taps, [&](Index offset) {
          kernel_->unpack(from, in_group % kernel_->tile_channels, taps * depth_, wanted, row + offset * element);
          wanted = {wanted.end, wanted.end + depth_};
        });
      }
    }
    if (shape_.weights_dtype == DType::u8)
      for (std::byte& weight : std::span(row, taps_ * depth_)) weight ^= std::byte{0x80};
  }

  void run(const Tile& tile, const Call& call) const override {
    for (Index channel = tile.channels.begin; channel < tile.channels.end;) {
      const Range channels{channel, chunk_end(channel, tile.channels.end)};
      // The phases of a few rows at a time, while their inputs and their outputs' lines are in cache.
      const Index band = shape_.transposed ? band_rows_ : tile.rows.size();
      const Range all = tile.columns;
      Epilogue::Batch finished(epilogue_, call, channels);
      for (Index row = tile.rows.begin; row < tile.rows.end; row += band)
        for (Index column = all.begin; column < all.end; column += band_columns_)
          run_band(call,
                   {{row, std::min(row + band, tile.rows.end)},
                    channels,
                    {column, std::min(column + band_columns_, all.end)}},
                   streams_weights_ && channels.end < tile.channels.end, finished);
      channel = channels.end;
    }
  }

  // Where each pixel stands alone, threads can have equal shares however few the rows are.
  std::vector<std::shared_ptr<const Operator>> passes(int threads) const override {
    if (threads == 1 || !pointwise_ || shape_.transposed || output().rows() == 1 || output().width() == 1) return {};
    Signature one_row = signature();
    for (std::vector<TensorType>* types : {&one_row.inputs, &one_row.outputs})
      for (TensorType& type : *types) type.shape = {1, 1, output_pixels(), type.channels()};
    ConvolutionShape shape = shape_;
    shape.batch = shape.y.input = shape.y.output = 1, shape.x.input = shape.x.output = output_pixels();
    return {std::make_shared<GemmConvolution>(*this, one_row, shape)};
  }

  void list_state(Lines& lines) const override {
    Operator::list_state(lines);
    lines.add(this, sizeof *this), lines.add(kernel_, sizeof *kernel_), lines.add(packed_.get(), sizeof *packed_);
    for (const auto& phase : phase_offsets_) lines.add(&phase, sizeof phase);
    for (const Phases* phases : {&rows_, &columns_})
      for (const auto& phase : phases->reached) lines.add(&phase, sizeof phase), lines.add(phase.second);
  }

 private:
  using Taps = std::span<const Phases::Tap>;
  using Phase = std::pair<Index, Index>;
  static constexpr Phase kBiasOnly{-1, -1};

  void run_band(const Call& call, const Tile& band, bool fetches_next_chunk, Epilogue::Batch& finished) const {
    const Range rows = band.rows, channels = band.channels, columns = band.columns;
    const Index group = channels.begin / shape_.group_outputs();
    // Only the phases that are in the tile: a stride can be far longer than a band.
    const Index row_phases = shape_.transposed ? shape_.y.phases() : 1;
    const bool row_by_row = rows.size() < row_phases;
    for (Index n = 0; n < std::min(rows.size(), row_phases); ++n) {
      const Index py = row_by_row ? (rows.begin + n) % shape_.y.output % rows_.output_step : n;
      for (Index x = columns.begin; x < std::min(columns.begin + columns_.output_step, columns.end); ++x) {
        Pass pass(*this, call, py, x % columns_.output_step, group, channels, columns,
                  shape_.transposed ? nullptr : &finished);
        if (fetches_next_chunk) pass.fetch_next_chunk_during(rows);
        pass.run(row_by_row ? Range{rows.begin + n, rows.begin + n + 1} : rows);
      }
    }
    for (Index done = rows.begin; shape_.transposed && done < rows.end; ++done)
      finished.add(done, columns.begin, columns.size());
  }

  static bool is_identity(const ConvolutionAxis& axis) {
    return axis.kernel == 1 && axis.stride == 1 && axis.before == 0 && axis.input == axis.output;
  }

  Taps separate(Taps columns) const {
    return joins_columns_ ? columns.first(std::min<size_t>(1, columns.size())) : columns;
  }

  template <class Visit>
  void for_each_weight_offset(Taps rows, Taps columns, Visit visit) const {
    for (const Phases::Tap& y : rows)
      for (const Phases::Tap& x : separate(columns))
        visit((y.weight * shape_.x.kernel + x.weight) * shape_.group_inputs());
  }

  // A chunk is part of one group, or several whole ones, which then share the work of finding their pixels.
  Index chunk_end(Index first, Index limit) const {
    const Index size = shape_.group_outputs(), end = std::min(first + chunk_, limit);
    return first % size == 0 && end - first >= size ? end / size * size : std::min(end, (first / size + 1) * size);
  }

  Index panels_in_group() const { return ceil_div(shape_.group_outputs(), kernel_->tile_channels); }

  using PhaseTaps = std::map<Phase, std::vector<Index>>;  // the offsets of each phase's weights

  // Calls `visit(offsets of the taps, channels, offset of the panel)`, in the order of the channels in each phase.
  template <class Visit>
  void for_each_panel(const PhaseTaps& taps, Visit visit) const {
    for (const auto& [phase, offsets] : taps) {
      Index panel = phase_offsets_.at(phase);
      for (Index group = 0; group < shape_.groups; ++group) {
        const Index end = (group + 1) * shape_.group_outputs();
        for (Index channel = end - shape_.group_outputs(); channel < end; channel += kernel_->tile_channels) {
          visit(offsets, Range{channel, std::min<Index>(channel + kernel_->tile_channels, end)}, panel);
          panel += kernel_->panel_bytes(offsets.size(), depth_);
        }
      }
    }
  }

  void pack_filter(const Attributes& attributes, const PhaseTaps& taps, std::byte* to) const {
    Filter filter = filter_of(shape_, attributes);
    filter.depth = depth_;
    for_each_panel(taps, [&](std::span<const Index> offsets, Range channels, Index panel) {
      filter.taps = offsets;
      kernel_->pack(filter, channels, to + panel);
    });
  }

  void pack_matrix(const Attributes& attributes, const PhaseTaps& taps, std::byte* to) const {
    const auto* bias = static_cast<const float*>(filter_of(shape_, attributes).bias);
    Matrix matrix(attributes, kernel_->tile_channels);
    for_each_panel(taps, [&](std::span<const Index> offsets, Range channels, Index panel) {
      const auto [first, channel_stride, depth_stride] = matrix.part(channels);
      kernel_->pack(
          {first, DType::f32, channel_stride, depth_stride, offsets, depth_, bias ? bias + channels.begin : bias},
          {0, channels.size()}, to + panel);
    });
  }

  void pack(const Attributes& attributes) {
    PhaseTaps taps;
    if (shape_.transposed) taps[kBiasOnly] = {};
    for (const auto& [py, row_taps] : rows_.reached)
      for (const auto& [px, column_taps] : columns_.reached)
        for_each_weight_offset(row_taps, column_taps,
                               [&offsets = taps[{py, px}]](Index offset) { offsets.push_back(offset); });

    Index bytes = 0;
    std::string format = name_of(kernel_->id);
    for (const auto& [phase, offsets] : taps) {
      phase_offsets_[phase] = bytes;
      bytes += round_up(shape_.groups * panels_in_group() * kernel_->panel_bytes(offsets.size(), depth_), kCacheLine);
      format += " " + std::to_string(offsets.size()) + "@" + std::to_string(offsets.empty() ? 0 : offsets[0]);
    }
    packed_ = attributes.packed(format, bytes + kPanelOverread, [&](std::byte* to) {
      attributes.array("weights").type.rank() == 2 ? pack_matrix(attributes, taps, to)
                                                   : pack_filter(attributes, taps, to);
    });
    if (!kernel_->is_sound) return;
    for_each_panel(taps, [&](std::span<const Index>, Range channels, Index panel) {
      require(kernel_->is_sound(packed_->data() + panel, channels.size(), epilogue_.kernel_range().raw),
              "the packed weights are damaged");
    });
  }

  Index output_pixels() const { return output().rows() * output().width(); }
  // The channels that fill whole cache lines of the output, and whole panels.
  Index line_channels() const { return round_up(kCacheLine / size_of(output().dtype), kernel_->tile_channels); }

  void describe() {
    // Short calls, where their overhead is nothing, keep the epilogue and the prefetches close to the work.
    constexpr Index kLongCallBytes = 4096;
    const bool calls_are_long = packed_->size() / shape_.groups > kLongCallBytes;
    call_pixels_ = kernel_->groups_stand_alone && calls_are_long ? kPixelGroup : kernel_->tile_pixels;
    // A tile writes a piece of many lines, so they are read first, unless one line after another is filled.
    fetches_outputs_ = !shape_.transposed && output().pixel_bytes() > kCacheLine && output().bytes() > cache_share();
    fetches_residuals_ = !shape_.transposed && output().bytes() > cache_share() / 4;
    // If few pixels pass the weights, DRAM is the limit: each chunk is then fetched while the one before it is in use.
    const Index groups = ceil_div(output_pixels(), kPixelGroup);
    streams_weights_ = !shape_.transposed && groups > 2 && groups <= 32 && packed_->size() > cache_share() / 2 &&
                       kernel_->groups_stand_alone && kernel_->panel_bytes(taps_, depth_) <= cpu().l1_bytes / 3;
    chunk_ = std::max<Index>(kernel_->tile_channels, chunk_channels(groups));
    choose_bands();
    reserve_scratch();
    declare_traits();
  }

  // The weights of a chunk of channels stay in this thread's part of the cache while every pixel passes by.
  Index chunk_channels(Index pixel_groups) const {
    const Index panel_bytes = kernel_->panel_bytes(taps_, depth_), weight_bytes = packed_->size();
    const auto channels_in = [&](Index bytes) { return bytes / panel_bytes * kernel_->tile_channels; };
    const auto in_whole_lines = [&](Index bytes) { return channels_in(bytes) / line_channels() * line_channels(); };
    // One pixel reads its panels in pairs if it is given them so. DRAM is slower for two streams that lie far apart.
    if (output_pixels() == 1 && !shape_.transposed)
      return weight_bytes > cache_share(1) && panel_bytes > 2048 ? kernel_->tile_channels : shape_.output_channels;
    // A second group of pixels follows the first closely, so that DRAM is never idle for long.
    if (pixel_groups == 2 && !shape_.transposed && shape_.groups == 1 && weight_bytes > cache_share())
      return channels_in(cpu().l1_bytes / 2);
    if (streams_weights_) return in_whole_lines(cpu().l1_bytes / 2);
    if (cpu().own_l2_bytes) return in_whole_lines(cache_share() / 3);
    // Threads that share a cache and go by rows read the same weights, so a layer that fits it is one chunk.
    if (weight_bytes <= cache_share(1) / 3) return shape_.output_channels;
    // They go by rows where the input is the larger, and each further chunk then reads that again.
    return in_whole_lines((input().bytes() > weight_bytes ? cache_share(1) : cache_share()) / 3);
  }

  // Of a transposed layer. A signal's one row is cut into stretches that fit the cache.
  void choose_bands() {
    const Index pixels = kernel_->tile_pixels;
    band_rows_ = rows_.output_step * ceil_div(pixels, std::max<Index>(1, shape_.x.input));
    band_columns_ = std::max<Index>(1, shape_.x.output);
    if (!shape_.transposed || shape_.y.output != 1) return;
    const double bytes = input().pixel_bytes() + double(columns_.output_step) * output().pixel_bytes();
    const Index inputs = round_up(cache_share() / 4 / (bytes + 1) + 1, pixels);
    if (inputs < shape_.x.input) band_columns_ = inputs * columns_.output_step;
  }

  void reserve_scratch() {
    const Index pixels = kernel_->tile_pixels;
    inputs_ = {traits_, taps_ * pixels};
    outputs_ = {traits_, pixels};
    residuals_ = {traits_, pixels};
    segments_ = {traits_, pixels};
    input_rows_ = {traits_, shape_.y.kernel};
    patches_ = {traits_, joins_columns_ ? taps_ * pixels * std::ssize(zeros_) : 0};
    kernel_scratch_ = {traits_, kernel_->scratch_bytes ? kernel_->scratch_bytes(taps_, depth_) : 0};
  }

  void declare_traits() {
    const Index panel = kernel_->tile_channels, line = line_channels(), group = shape_.group_outputs();
    traits_.kernels = {&kernel_->id};
    traits_.splits_columns = true;
    traits_.channel_grain = shape_.output_channels >= 8 * line ? line : panel;
    if (shape_.groups > 1) traits_.channel_grain = group;
    traits_.weight_bytes = packed_->size();
    traits_.weights = packed_.get();
    if (output_pixels() == 1 && packed_->size() > cache_share(1) / 2) traits_.most_threads = tuning().streaming_threads;

    const double padding = double(round_up(group, ceil_div(panel, 2))) / std::max<Index>(1, group);
    const double pixel_cycles = (3.0 + taps_) * (0.5 + 0.5 * shape_.groups) + 0.4 * output().pixel_bytes();
    traits_.cycles = shape_.multiply_adds_with_border() * padding / kernel_->rate() +
                     pixel_cycles * output().rows() * output().width();
    traits_.tile_cycles = 150 + traits_.cycles / std::max<Index>(1, output_pixels());  // a ragged last tile
    if (!kernel_->groups_stand_alone)
      traits_.tile_cycles += 80.0 * shape_.groups * panels_in_group() + kCyclesPerCachedByte * packed_->size();
    epilogue_.add_to(traits_, output());
  }

  // One phase of one chunk of channels: gathers pixels into tiles, across the ends of rows.
  class Pass {
   public:
    Pass(const GemmConvolution& op, const Call& call, Index py, Index px, Index group, Range channels, Range columns,
         Epilogue::Batch* finished)
        : op_(op),
          shape_(op.shape_),
          call_(call),
          py_(py),
          px_(px),
          columns_{ceil_div(columns.begin - px, op.columns_.output_step),
                   ceil_div(columns.end - px, op.columns_.output_step)},
          tile_pixels_(op.kernel_->tile_pixels),
          row_taps_(op.rows_.taps(py)),
          column_taps_(op.separate(op.columns_.taps(px))),
          input_offset_(group * shape_.group_inputs() * op.element_bytes_),
          output_offset_(channels.begin * size_of(op.output().dtype)),
          inputs_(op.inputs_.in(call)),
          outputs_(op.outputs_.in(call)),
          residuals_(op.epilogue_.kernel_adds_residual() ? op.residuals_.in(call) : nullptr),
          segments_(op.segments_.in(call)),
          groups_(ceil_div(channels.size(), shape_.group_outputs())),
          finished_(finished),
          fetches_outputs_(op.fetches_outputs_ && !call.outputs[0].ring_rows &&
                           channels.size() == shape_.output_channels),
          fetches_residuals_(residuals_ && !call.inputs[1].ring_rows && channels.size() == shape_.output_channels &&
                             op.fetches_residuals_ && call.inputs[1].pixel_stride <= 2 * op.output().pixel_bytes()) {
      const Index taps = row_taps_.size() * column_taps_.size();
      const Index panel =
          group * op.panels_in_group() + (channels.begin - group * shape_.group_outputs()) / op.kernel_->tile_channels;
      const std::byte* panels = op.packed_->data() + op.phase_offsets_.find(taps ? Phase{py, px} : kBiasOnly)->second;
      gemm_ = {inputs_,
               taps,
               op.depth_,
               panels + panel * op.kernel_->panel_bytes(taps, op.depth_),
               outputs_,
               residuals_,
               0,
               std::min(channels.size(), shape_.group_outputs()),
               &op.epilogue_.kernel_range(),
               op.kernel_scratch_.in(call),
               op.epilogue_.activation(),
               op.epilogue_.slopes(channels.begin),
               residuals_ ? std::clamp<Index>(channels.end - op.input(1).channels(), 0, channels.size()) : 0};
    }

    void fetch_next_chunk_during(Range rows) {
      const Index bytes = groups_ * group_bytes();
      const Index room = op_.packed_->data() + op_.packed_->size() - (gemm_.panels + bytes);
      next_chunk_ =
          Prefetcher(gemm_.panels + bytes, std::min(bytes, room), rows.size() * columns_.size() / op_.call_pixels_ - 1);
    }

    void run(Range rows) {
      if (op_.pointwise_) {
        run_pointwise(rows);
      } else {
        for (Index row = rows.begin; row < rows.end;) row += run_row(row);
      }
      if (gemm_.pixels) multiply();
    }

   private:
    Index group_bytes() const {
      return ceil_div(gemm_.channels, op_.kernel_->tile_channels) * op_.kernel_->panel_bytes(gemm_.taps, gemm_.depth);
    }

    // Rows that follow one another in memory are one long row.
    void run_pointwise(Range rows) {
      for (Index adjacent; !rows.empty(); rows.begin += adjacent) {
        adjacent = columns_.size() == shape_.x.output ? call_.outputs[0].adjacent_rows(rows) : 1;
        for (const View& view : call_.inputs) adjacent = std::min(adjacent, view.adjacent_rows(rows));
        const std::byte* in = call_.inputs[0].row(rows.begin) + input_offset_;
        const Index stride = call_.inputs[0].pixel_stride;
        add_pixels(rows.begin, (adjacent - 1) * shape_.x.output + columns_.end, [&](Index first, Index count) {
          point(inputs_ + gemm_.pixels, in + first * stride, stride, count);
        });
      }
    }

    // Returns how many rows on the next one of this phase may be.
    Index run_row(Index row) {
      const Index image = row / shape_.y.output, y = row - image * shape_.y.output, step = op_.rows_.output_step;
      if (step > 1 && y % step != py_) return std::min((py_ - y % step + step) % step, shape_.y.output - y);
      const std::byte** input_rows = op_.input_rows_.in(call_);
      for (size_t n = 0; n < row_taps_.size(); ++n) {
        const Index input_y = (step > 1 ? y / step : y * op_.rows_.input_step) + row_taps_[n].offset;
        const bool inside = input_y >= 0 && input_y < shape_.y.input;
        input_rows[n] = inside ? call_.inputs[0].row(image * shape_.y.input + input_y) + input_offset_ : nullptr;
      }
      add_pixels(row, columns_.end, [&](Index first, Index count) {
        const std::byte** to = inputs_ + gemm_.pixels;
        for (size_t n = 0; n < row_taps_.size(); ++n)
          for (const Phases::Tap& tap : column_taps_) {
            point_at_tap(to, input_rows[n], first * op_.columns_.input_step + tap.offset, count);
            to += tile_pixels_;
          }
      });
      return 1;
    }

    template <class PointAtInputs>
    void add_pixels(Index row, Index end, PointAtInputs point_at_inputs) {
      const Index step = op_.columns_.output_step, out_stride = call_.outputs[0].pixel_stride * step;
      const Index residual_stride = residuals_ ? call_.inputs[1].pixel_stride * step : 0;
      std::byte* out = call_.outputs[0].pixel(row, px_) + output_offset_;
      const std::byte* residual = residuals_ ? call_.inputs[1].pixel(row, px_) + output_offset_ : nullptr;
      for (Index first = columns_.begin, count; first < end; first += count) {
        count = std::min(end - first, op_.call_pixels_ - gemm_.pixels);
        point_at_inputs(first, count);
        point(outputs_ + gemm_.pixels, out + first * out_stride, out_stride, count);
        if (residuals_) point(residuals_ + gemm_.pixels, residual + first * residual_stride, residual_stride, count);
        segments_[segment_count_++] = {row, px_ + first * step, count};
        if ((gemm_.pixels += count) != op_.call_pixels_) continue;
        multiply();
        const Index next = first + count, ahead = std::min(end - next, op_.call_pixels_);
        const auto fetch = [&](const std::byte* pixels, Index stride) {
          if (ahead > 0) Prefetcher(pixels + next * stride, ahead * stride, 1).step();
        };
        if (fetches_outputs_) fetch(out, out_stride);
        if (fetches_residuals_) fetch(residual, residual_stride);
      }
    }

    template <class Byte>
    [[gnu::always_inline]] static void point(Byte** to, Byte* first, Index stride, Index count) {
      for (; count >= 8; count -= 8, to += 8, first += 8 * stride) {
#pragma GCC unroll 8
        for (int n = 0; n < 8; ++n) to[n] = first + n * stride;
      }
      for (Index n = 0; n < count; ++n) to[n] = first + n * stride;
    }

    [[gnu::always_inline]] void point_at_tap(const std::byte** to, const std::byte* row, Index column, Index count) {
      const Index stride = call_.inputs[0].pixel_stride, step = op_.columns_.input_step, width = shape_.x.input;
      const Index span = op_.joins_columns_ ? shape_.x.kernel : 1;
      const bool in_place = row && (span == 1 || stride == shape_.input_channels * op_.element_bytes_);
      const auto point_outside = [&](Index n) {
        to[n] = row && span > 1 ? copy_window_row(to + n - inputs_, row, column + n * step) : op_.zeros_.data();
      };
      Index first = 0;
      while (first < count && (!in_place || column + first * step < 0)) point_outside(first++);
      while (first < count && column + (count - 1) * step + span > width) point_outside(--count);
      if (first < count) point(to + first, row + (column + first * step) * stride, step * stride, count - first);
    }

    const std::byte* copy_window_row(Index slot, const std::byte* row, Index column) {
      const Index bytes = shape_.input_channels * op_.element_bytes_, stride = call_.inputs[0].pixel_stride;
      std::byte* patch = op_.patches_.in(call_) + slot * op_.zeros_.size();
      std::memcpy(patch, op_.zeros_.data(), op_.zeros_.size());
      const Range inside{std::max<Index>(0, -column), std::min(shape_.x.kernel, shape_.x.input - column)};
      const Index together = stride == bytes ? inside.size() : 1;
      for (Index k = inside.begin; k < inside.end; k += together)
        std::memcpy(patch + k * bytes, row + (column + k) * stride, together * bytes);
      return patch;
    }

    void multiply() {
      if (const Index used = gemm_.pixels; used % kPixelGroup) {
        const auto repeat_last = [&](auto* pointers) {
          std::fill(pointers + used, pointers + round_up(used, kPixelGroup), pointers[used - 1]);
        };
        for (Index tap = 0; tap < gemm_.taps; ++tap) repeat_last(inputs_ + tap * tile_pixels_);
        repeat_last(outputs_);
        if (residuals_) repeat_last(residuals_);
      }
      op_.kernel_->run(gemm_);
      if (groups_ > 1) multiply_later_groups();
      next_chunk_.step();
      if (call_.next_weights)
        call_.next_weights->after(float(gemm_.pixels) * gemm_.channels * gemm_.taps * gemm_.depth);
      for (const Segment& segment : std::span(segments_, finished_ ? segment_count_ : 0))
        finished_->add(segment.row, segment.x, segment.pixels);
      gemm_.pixels = segment_count_ = 0;
    }

    [[gnu::noinline]] void multiply_later_groups() {
      const Index pixels = round_up(gemm_.pixels, kPixelGroup);
      const Index input_bytes = gemm_.depth * op_.element_bytes_, weight_bytes = group_bytes();
      const Index output_bytes = gemm_.channels * size_of(op_.output().dtype);
      GemmCall gemm = gemm_;
      for (Index group = 1; group < groups_; ++group) {
        for (Index tap = 0; tap < gemm.taps; ++tap) advance_pointers(inputs_ + tap * tile_pixels_, pixels, input_bytes);
        advance_pointers(outputs_, pixels, output_bytes);
        if (residuals_) advance_pointers(residuals_, pixels, output_bytes);
        gemm.panels += weight_bytes;
        if (gemm.slopes) gemm.slopes += gemm.channels;
        op_.kernel_->run(gemm);
      }
    }

    const GemmConvolution& op_;
    const ConvolutionShape& shape_;
    const Call& call_;
    const Index py_, px_;
    const Range columns_;  // counted within the phase
    const Index tile_pixels_;
    const Taps row_taps_, column_taps_;
    const Index input_offset_, output_offset_;
    const std::byte** const inputs_;
    std::byte** const outputs_;
    const std::byte** const residuals_;
    Segment* const segments_;
    Index segment_count_ = 0;
    GemmCall gemm_;
    Prefetcher next_chunk_;
    const Index groups_;
    Epilogue::Batch* const finished_;
    const bool fetches_outputs_, fetches_residuals_;
  };

  const Epilogue epilogue_;
  const Phases rows_, columns_;
  const Index element_bytes_;
  const bool joins_columns_;
  const Index depth_;
  const bool pointwise_;
  const std::vector<std::byte> zeros_;
  const GemmKernel* kernel_;
  std::map<Phase, Index> phase_offsets_;
  Index taps_, chunk_, band_rows_, band_columns_, call_pixels_;
  bool streams_weights_, fetches_outputs_, fetches_residuals_;
  Scratch<const std::byte*> inputs_, residuals_, input_rows_;
  Scratch<std::byte*> outputs_;
  Scratch<Segment> segments_;
  Scratch<std::byte> patches_, kernel_scratch_;
};

}  // namespace

std::unique_ptr<Operator> make_gemm_convolution(const Signature& signature, const ConvolutionShape& shape,
                                                const Attributes& attributes) {
  return std::make_unique<GemmConvolution>(signature, shape, attributes);
}

}  // namespace pineon
