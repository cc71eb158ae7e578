// Winograd's method for an image of one row, at any dilation d.
//
// Each stretch of 4 d outputs is d tiles, whose pixels are d apart. A long kernel is cut into pieces of four weights,
// and a tile's next piece meets the inputs of the tile d further on, so every tile of inputs is transformed once.
// Tiles are anchored at the origin, so the bits do not depend on how the work was shared out.
#include "pineon/kernels/signal_winograd.hpp"

#include "cpu/prefetcher.hpp"
#include "cpu/tuning.hpp"
#include "operators/common/pixel_pointers.hpp"
#include "operators/common/scratch.hpp"
#include "operators/convolution/convolution.hpp"
#include "operators/convolution/unmixing.hpp"
#include "operators/convolution/winograd_layer.hpp"

namespace pineon {
namespace {

class SignalWinograd final : public Convolution {
 public:
  SignalWinograd(const Signature& signature, const ConvolutionShape& shape, const Attributes& attributes)
      : Convolution(signature, shape),
        epilogue_(signature, attributes, Epilogue::Kernel::adds_and_clamps),
        transform_(choose_kernel<SignalWinogradKernel>(
            shape.dtype, [k = shape.x.kernel](const auto& row) { return row.span == (k == 3 || k == 5 ? k : 4); })),
        gemm_(choose_kernel<GemmKernel>(shape.dtype)),
        slope_(attributes.real("input_slope", 1)),
        zeros_(std::make_shared<std::vector<std::byte>>(std::max(input().pixel_bytes(), output().pixel_bytes()))) {
    require(shape.groups == 1 && shape.y.kernel == 1 && shape.x.stride == 1 && shape.x.kernel >= 3 &&
                shape.input_channels % transform_.lanes == 0 && shape.output_channels % transform_.lanes == 0 &&
                shape.input_channels > 0 && shape.output_channels > 0 && slope_ > 0 && slope_ <= 1,
            "this layer does not suit Winograd's method along a signal");
    const Index last = transform_.positions - 1;
    const Index bytes = last * position_bytes(0) + position_bytes(last) + kPanelOverread;
    packed_ = attributes.packed(name_of(transform_.id) + " " + name_of(gemm_.id), bytes,
                                [&](std::byte* to) { pack(filter_of(shape, attributes), to); });
    describe();
  }

  SignalWinograd(const SignalWinograd& other, const Signature& signature, const ConvolutionShape& shape)
      : Convolution(signature, shape, other.packed_),
        epilogue_(other.epilogue_),
        transform_(other.transform_),
        gemm_(other.gemm_),
        slope_(other.slope_),
        zeros_(other.zeros_) {
    describe();
  }

  std::unique_ptr<Operator> with_shape(const Signature& signature, const ConvolutionShape& shape) const override {
    return std::make_unique<SignalWinograd>(*this, signature, shape);
  }

  Recall recall() const override { return Recall::rounded; }

  void unpack(std::string_view, Index channel, std::byte* row) const override {
    const Index depth = shape_.input_channels, span = transform_.span, positions = transform_.positions;
    std::vector<double> mixes, sums(shape_.x.kernel * depth);
    for (const auto& mix : std::span(transform_.mixes, positions)) mixes.insert(mixes.end(), mix, mix + span);
    const std::vector<double> shares = unmixing(mixes, span);
    std::vector<float> mixed(pieces() * depth);
    for (Index position = 0; position < positions; ++position) {
      const Index length = pieces_at(position) * depth;
      gemm_.unpack(panels(position, channel), channel % gemm_.tile_channels, length, {0, length},
                   reinterpret_cast<std::byte*>(mixed.data()));
      for (Index tap = 0; tap < shape_.x.kernel && tap / span < pieces_at(position); ++tap)
        for (Index k = 0; k < depth; ++k)
          sums[tap * depth + k] += shares[tap % span * positions + position] * mixed[tap / span * depth + k];
    }
    std::ranges::copy(sums, reinterpret_cast<float*>(row));
  }

  Range input_columns(size_t n, Range columns) const override {
    if (n > 0) return columns;
    const Index spare = pieces() * transform_.span - shape_.x.kernel;  // the last piece's weights of 0
    const Index end = round_up(columns.end, stretch()) + spare * shape_.x.dilation;
    return shape_.x.reach({columns.begin - columns.begin % stretch(), end}, false);
  }

  void run(const Tile& tile, const Call& call) const override {
    for (Index row = tile.rows.begin; row < tile.rows.end; ++row)
      Sweep(*this, call, row, tile.columns, {inputs_.in(call), held_, input_stride_}).run(tile.channels, false);
  }

  // Threads that share out large weights would each transform every input.
  std::vector<std::shared_ptr<const Operator>> passes(int threads) const override {
    if (threads == 1 || !traits_.channel_grain) return {};
    return {std::make_shared<Pass>(*this, false), std::make_shared<Pass>(*this, true)};
  }

 private:
  static constexpr Index kTallestBlock = 64;

  // Transformed inputs, position by position. Tile n is in slot n % tiles.
  struct Store {
    std::byte* first;
    Index tiles, position_stride;
  };

  class Sweep;

  class Pass final : public Operator {
   public:
    Pass(const SignalWinograd& op, bool multiplies)
        : Operator(op.signature()),
          op_(op),
          multiplies_(multiplies),
          tiles_(op.tiles() + op.held_ - op.block_),
          position_stride_(odd_lines(tiles_ * input().pixel_bytes())) {
      if (multiplies) {
        traits_ = op.traits();
      } else {
        traits_.rows = op.shape_.batch * tiles_;
        traits_.cycles = 3.0 * traits_.rows * input().pixel_bytes();
      }
      if (__builtin_mul_overflow(op.shape_.batch * op.transform_.positions, position_stride_, &traits_.shared_bytes))
        throw std::bad_alloc();
    }

    Range input_rows(size_t n, Range rows) const override { return op_.input_rows(n, rows); }
    Range input_columns(size_t n, Range columns) const override { return op_.input_columns(n, columns); }

    void run(const Tile& tile, const Call& call) const override {
      const auto sweep = [&](Index row) {
        const Store store{call.shared + row * op_.transform_.positions * position_stride_, tiles_, position_stride_};
        return Sweep(op_, call, row, tile.columns, store);
      };
      for (Index n = tile.rows.begin; n < tile.rows.end; ++n)
        multiplies_ ? sweep(n).run(tile.channels, true) : sweep(n / tiles_).transform_input(n % tiles_);
    }

   private:
    const SignalWinograd& op_;
    const bool multiplies_;
    const Index tiles_, position_stride_;
  };

  Index tiles() const { return ceil_div(shape_.x.output, stretch()) * shape_.x.dilation; }
  Index stretch() const { return kSignalOutputs * shape_.x.dilation; }
  Index pieces() const { return ceil_div(shape_.x.kernel, transform_.span); }
  // The last position of a piece that lacks its last weight is 0.
  Index pieces_at(Index position) const {
    return position + 1 < transform_.positions ? pieces() : shape_.x.kernel / transform_.span;
  }
  Index position_bytes(Index position) const {
    return ceil_div(shape_.output_channels, gemm_.tile_channels) *
           gemm_.panel_bytes(pieces_at(position), shape_.input_channels);
  }
  const std::byte* panels(Index position, Index channel) const {
    return packed_->data() + position * position_bytes(0) +
           channel / gemm_.tile_channels * gemm_.panel_bytes(pieces_at(position), shape_.input_channels);
  }

  void pack(const Filter& filter, std::byte* to) const {
    const Index depth = shape_.input_channels, last = transform_.positions - 1, panel = gemm_.tile_channels;
    std::vector<float> mixed(panel * pieces() * depth);
    std::vector<Index> taps;
    for (Index piece = 0; piece < pieces(); ++piece) taps.push_back(piece * depth);
    for (Index position = 0; position <= last; ++position) {
      for (Index first = 0; first < shape_.output_channels; first += panel) {
        const Index count = std::min(panel, shape_.output_channels - first);
        std::ranges::fill(mixed, 0.0f);
        for (Index o = 0; o < count; ++o)
          for (Index tap = 0; tap < shape_.x.kernel; ++tap)
            add_scaled(static_cast<const float*>(filter.weights) + (first + o) * filter.channel_stride + tap * depth,
                       transform_.mixes[position][tap % transform_.span],
                       &mixed[(o * pieces() + tap / transform_.span) * depth], depth);
        const void* bias = position || !filter.bias ? nullptr : static_cast<const float*>(filter.bias) + first;
        gemm_.pack(
            {mixed.data(), DType::f32, pieces() * depth, 1, std::span(taps).first(pieces_at(position)), depth, bias},
            {0, count}, to);
        to += gemm_.panel_bytes(pieces_at(position), depth);
      }
    }
  }

  // Channels come in fours, which get vectorised.
  static void add_scaled(const float* __restrict from, float factor, float* __restrict to, Index count) {
    for (Index k = 0; k < count; k += 4)
      for (Index lane = 0; lane < 4; ++lane) to[k + lane] += factor * from[k + lane];
  }

  void describe() {
    require(shape_.y.input == 1 && shape_.y.output == 1 && shape_.y.before == 0 && shape_.x.input > 0,
            "a signal has one row");
    const Index positions = transform_.positions, inputs = shape_.input_channels, outputs = shape_.output_channels;
    // Small weights come from the cache for every block, so the block is what fits the first level. Large ones come
    // from DRAM: the block is then tall, and threads share them out.
    const bool is_large = packed_->size() > cache_share(1) / 2;
    const Index tile_bytes = positions * (input().pixel_bytes() + output().pixel_bytes());
    block_ = std::clamp<Index>(cpu().l1_bytes / 2 / tile_bytes / kPixelGroup, 1, 4) * kPixelGroup;
    if (is_large) block_ = tiles() <= kTallestBlock ? round_up(tiles(), kPixelGroup) : kTallestBlock / 2;
    const Index panel_bytes = gemm_.panel_bytes(pieces(), inputs);
    chunk_ = is_large ? std::max<Index>(1, cpu().l1_bytes / 4 / panel_bytes) * gemm_.tile_channels : outputs;
    held_ = block_ + (pieces() - 1) * shape_.x.dilation;
    input_stride_ = odd_lines(held_ * input().pixel_bytes());
    product_stride_ = odd_lines(block_ * output().pixel_bytes());
    inputs_ = {traits_, positions * input_stride_};
    products_ = {traits_, positions * product_stride_};
    discarded_ = {traits_, output().pixel_bytes()};
    pointers_ = {traits_, pieces() * (kTallestBlock + transform_.span) + kSignalOutputs};

    traits_.kernels = {&transform_.id, &gemm_.id};
    traits_.splits_columns = true;
    traits_.channel_grain = is_large ? 2 * gemm_.tile_channels : 0;
    traits_.weight_bytes = packed_->size();
    const double tile_cycles = double(packed_->size()) / size_of(shape_.dtype) / gemm_.rate() +
                               (40.0 * inputs + 28.0 * outputs) / gemm_.rate() + 150;
    traits_.cycles = tile_cycles * shape_.batch * tiles();
    traits_.tile_cycles = tile_cycles * shape_.x.dilation + 300;
    if (is_large) traits_.tile_cycles += kCyclesPerStreamedByte * packed_->size();
    epilogue_.add_to(traits_, output());
  }

  // Some columns of one signal.
  class Sweep {
   public:
    Sweep(const SignalWinograd& op, const Call& call, Index row, Range columns, Store store)
        : op_(op),
          call_(call),
          x_(op.shape_.x),
          row_(row),
          columns_(columns),
          store_(store),
          positions_(op.transform_.positions),
          element_(size_of(op.shape_.dtype)),
          in_(call.inputs[0].row(row)),
          in_stride_(call.inputs[0].pixel_stride) {}

    void run(Range channels, bool has_inputs) {
      const Index d = x_.dilation, first = columns_.begin / op_.stretch() * d;
      const Index end = ceil_div(columns_.end, op_.stretch()) * d, ahead = op_.held_ - op_.block_;
      Epilogue::Batch finished(op_.epilogue_, call_, channels);
      for (Index tile = first, transformed = first, done = columns_.begin; tile < end;) {
        const Range tiles{tile, std::min(tile + op_.block_, end)};
        for (; !has_inputs && transformed < tiles.end + ahead; ++transformed) transform_input(transformed);
        multiply(tiles, channels, !has_inputs);
        for (; tile < tiles.end; ++tile) transform_output(tile, tile - tiles.begin, channels);
        const Index whole = std::min(tile / d * op_.stretch(), columns_.end);
        if (whole > done) finished.add(row_, done, whole - done), done = whole;
      }
    }

    void transform_input(Index tile) const {
      const std::byte* pixels[kMostSignalPositions];
      list_inputs(tile, positions_, pixels);
      op_.transform_.input({pixels, slot_of(tile), store_.position_stride, op_.shape_.input_channels}, op_.slope_);
    }

   private:
    Index first_column(Index tile) const { return tile / x_.dilation * op_.stretch() + tile % x_.dilation; }

    void list_inputs(Index tile, Index count, const std::byte** pixels) const {
      Index column = first_column(tile) - x_.before;
      for (Index n = 0; n < count; ++n, column += x_.dilation)
        pixels[n] = size_t(column) < size_t(x_.input) ? in_ + column * in_stride_ : op_.zeros_->data();
    }

    std::byte* slot_of(Index tile) const {
      return store_.first + tile % store_.tiles * op_.shape_.input_channels * element_;
    }

    // The pixels from `first` on that a block is as long as, unless they are in a ring, and so in the cache.
    Prefetcher fetcher(const View& view, Index first, Index end) const {
      const Index count = std::min(kSignalOutputs * op_.block_, end - 1 - first);
      if (view.ring_rows || first < 1 || count < 1) return {};
      return {view.pixel(row_, first) + 1, count * view.pixel_stride, positions_};
    }

    // The pointers are laid out for calls of `step` tiles each.
    void multiply(Range tiles, Range channels, bool fetches) const {
      const Index step = op_.gemm_.tile_pixels, count = round_up(tiles.size(), kPixelGroup), pieces = op_.pieces();
      const Index pixel_bytes = channels.size() * element_;
      const std::byte** from = op_.pointers_.in(call_);
      std::byte* to[kTallestBlock];
      for (Index first = 0; first < count; first += step) {
        for (Index n = first; n < std::min(first + step, count); ++n) {
          const Index own = std::min(n, tiles.size() - 1);
          for (Index piece = 0; piece < pieces; ++piece)
            from[first * pieces + piece * step + n - first] = slot_of(tiles.begin + own + piece * x_.dilation);
          to[n] = op_.products_.in(call_) + own * pixel_bytes;
        }
      }
      Prefetcher fetchers[3];
      if (const Index next = kSignalOutputs * tiles.end + op_.stretch(); fetches && !op_.traits_.channel_grain) {
        fetchers[0] = fetcher(call_.inputs[0], next + (x_.kernel - 1) * x_.dilation - x_.before, x_.input);
        fetchers[1] = fetcher(call_.outputs[0], next, columns_.end);
        if (call_.inputs.back().base != call_.inputs[0].base)
          fetchers[2] = fetcher(call_.inputs[1], next, columns_.end);
      }
      const Index position_bytes = op_.position_bytes(0);
      for (Index position = 0; position < positions_; ++position) {
        for (Prefetcher& each : fetchers) each.step();
        const Index taps = op_.pieces_at(position), depth = op_.shape_.input_channels;
        const Index channel_bytes = op_.gemm_.panel_bytes(taps, depth) / op_.gemm_.tile_channels;
        for (Index channel = channels.begin, size; channel < channels.end; channel += size) {
          size = std::min(op_.chunk_, channels.end - channel);
          const std::byte* panels = op_.packed_->data() + position * position_bytes + channel * channel_bytes;
          for (Index first = 0; first < tiles.size(); first += step)
            op_.gemm_.run({from + first * pieces, taps, depth, panels, to + first, nullptr,
                           std::min(step, tiles.size() - first), size, &kUnclamped, nullptr});
          advance_pointers(to, count,
                           size * element_ + (channel + size == channels.end ? op_.product_stride_ - pixel_bytes : 0));
        }
        for (Index first = 0; first < count; first += step)
          for (Index piece = 0; piece < pieces; ++piece)
            advance_pointers(from + first * pieces + piece * step, std::min(step, count - first),
                             store_.position_stride);
      }
    }

    void transform_output(Index tile, Index slot, Range channels) const {
      const bool adds = op_.epilogue_.kernel_adds_residual();
      const Index offset = channels.begin * element_;
      std::byte *pixels[kSignalOutputs], *out = call_.outputs[0].row(row_) + offset;
      const std::byte *residuals[kSignalOutputs] = {}, *added = adds ? call_.inputs[1].row(row_) + offset : nullptr;
      for (Index n = 0, column = first_column(tile); n < kSignalOutputs; ++n, column += x_.dilation) {
        const bool inside = column >= columns_.begin && column < columns_.end;
        pixels[n] = inside ? out + column * call_.outputs[0].pixel_stride : op_.discarded_.in(call_);
        if (adds) residuals[n] = inside ? added + column * call_.inputs[1].pixel_stride : op_.zeros_->data();
      }
      WinogradOutputCall output{op_.products_.in(call_) + slot * channels.size() * element_,
                                op_.product_stride_,
                                channels.size(),
                                pixels,
                                adds ? residuals : nullptr,
                                &op_.epilogue_.kernel_range()};
      if (op_.transform_.output(output)) [[likely]]
        return;
      // Each vector of channels is judged alone, so that the bits do not depend on how the channels were grouped.
      output.channels = op_.transform_.lanes;
      const Index step = output.channels * element_;
      for (Index channel = channels.begin; channel < channels.end; channel += output.channels) {
        if (!op_.transform_.output(output)) compute_directly(tile, channel, output);
        output.transformed += step;
        for (Index n = 0; n < kSignalOutputs; ++n) pixels[n] += step, residuals[n] += adds ? step : 0;
      }
    }

    [[gnu::noinline]] void compute_directly(Index tile, Index channel, const WinogradOutputCall& output) const {
      const Index panel = op_.gemm_.tile_channels;
      const std::byte** pixels = op_.pointers_.in(call_);
      list_inputs(tile, x_.kernel + kSignalOutputs - 1, pixels);
      SignalDirectCall from{pixels, x_.kernel, op_.shape_.input_channels, op_.slope_, {}, panel * element_};
      for (Index n = 0; n < positions_; ++n) from.panels[n] = op_.panels(n, channel) + channel % panel * element_;
      op_.transform_.direct(from, output);
    }

    const SignalWinograd& op_;
    const Call& call_;
    const ConvolutionAxis& x_;
    const Index row_;
    const Range columns_;
    const Store store_;
    const Index positions_, element_;
    const std::byte* const in_;
    const Index in_stride_;
  };

  const Epilogue epilogue_;
  const SignalWinogradKernel& transform_;
  const GemmKernel& gemm_;
  const float slope_;
  const std::shared_ptr<const std::vector<std::byte>> zeros_;
  Index block_, held_, chunk_, input_stride_, product_stride_;  // the first two count tiles
  Scratch<std::byte> inputs_, products_, discarded_;
  Scratch<const std::byte*> pointers_;
};

std::unique_ptr<Operator> make(Signature signature, const Attributes& attributes) {
  return std::make_unique<SignalWinograd>(signature, ConvolutionShape(signature, attributes, false), attributes);
}

const Registration registration("signal_winograd", make);

}  // namespace
}  // namespace pineon
