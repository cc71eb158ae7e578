// Rounded rows times the block matrices "matrix0" and on, as one step.
//
// Each gives (rows, outputs) floats. With a "gate" there are two, and the result is the first's activation times the
// second, rounded for the next product. The rows are followed by a bias for each bit of "biases", and any "residual".
#include "cpu/prefetcher.hpp"
#include "cpu/tuning.hpp"
#include "operators/language/block_matrix.hpp"
#include "operators/language/rounded_rows.hpp"

namespace pineon {
namespace {

class BlockProduct final : public Operator {
 public:
  BlockProduct(Signature types, const Attributes& attributes)
      : Operator(std::move(types)),
        rounding_(choose_kernel<RoundingKernel>(DType::f32)),
        rows_(input().width()),
        row_bytes_(input().pixel_bytes()) {
    if (attributes.has("gate")) {
      const std::string gate = attributes.text("gate");
      require(gate == "silu" || gate == "gelu_tanh", "block_product: no such gate");
      gate_ = gate == "silu" ? rounding_.silu : rounding_.gelu_tanh;
    }
    Signature expected{{input()}, {}};
    for (const char* name : {"matrix0", "matrix1", "matrix2"})
      if (attributes.has(name)) add_part(attributes.op(name), attributes.integer("biases", 0), expected);
    require(!parts_.empty(), "block_product: there is no matrix");
    if (attributes.integer("residual", 0)) {
      require(parts_.size() == 1, "block_product: only one matrix can have a residual");
      residual_ = expected.inputs.size(), expected.inputs.push_back(expected.outputs[0]);
    }
    if (gate_) {
      const Index inner = parts_[0].matrix.outputs;
      require(parts_.size() == 2 && parts_[1].matrix.outputs == inner && inner % kBlockDepth == 0,
              "block_product: a gate needs two matrices of as many whole blocks");
      expected.outputs = {rounded_rows(rows_, inner / kBlockDepth)};
      traits_.channels = inner;
    }
    require(signature().inputs == expected.inputs && signature().outputs == expected.outputs,
            "block_product: the types do not agree");
    describe();
  }

  void run(const Tile& tile, const Call& call) const override {
    for (Index row = tile.rows.begin; row < tile.rows.end; row += kRowsAtOnce) {
      const Range rows{row, std::min(row + kRowsAtOnce, tile.rows.end)};
      if (gate_) {
        run_gated(call, rows, tile.channels);
      } else {
        for (size_t n = 0; n < parts_.size(); ++n) run_plain(call, n, rows, channels_of(parts_[n], tile));
      }
    }
  }

 private:
  // They use each staged weight often enough, and stay in the second-level cache.
  static constexpr Index kRowsAtOnce = 64;
  static constexpr Index kLineChannels = kCacheLine / sizeof(float);

  struct Part {
    BlockPanels matrix;
    SharedEntry packed;
    Index first_channel;  // among those of all the matrices
    size_t bias;          // the input's number, or 0
    Index runs_staged;    // at a time
  };

  void add_part(const std::shared_ptr<const Operator>& given, int64_t biases, Signature& expected) {
    const auto* owner = dynamic_cast<const BlockMatrix*>(given.get());
    require(owner && input() == rounded_rows(rows_, owner->panels().blocks()), "block_product: a matrix does not fit");
    const BlockPanels& matrix = owner->panels();
    const bool has_bias = biases >> parts_.size() & 1;
    const Index first = parts_.empty() ? 0 : traits_.channels;
    // Most of the first-level cache, in equal stretches of the depth.
    const Index most_runs = std::max<Index>(cpu().l1_bytes * 2 / 3 / staged_strip_bytes(matrix), 1);
    const Index runs = ceil_div(matrix.runs, ceil_div(matrix.runs, most_runs));
    all_parts_[parts_.size()] = {matrix, owner->packed(), first, has_bias ? expected.inputs.size() : 0, runs};
    parts_ = {all_parts_, parts_.size() + 1};
    traits_.channels = first + round_up(matrix.outputs, kLineChannels);
    if (has_bias) expected.inputs.push_back({DType::f32, {matrix.outputs}});
    expected.outputs.push_back({DType::f32, {rows_, matrix.outputs}});
  }

  // For each run.
  static Index staged_strip_bytes(const BlockPanels& matrix) {
    const BlockFormat& format = matrix.kernel->format;
    return kStripChannels / kPanelChannels * format.blocks() * format.staged_bytes();
  }

  void describe() {
    Index staged = 0;
    double multiply_adds = 0;
    for (const Part& part : parts_) {
      const BlockKernel& kernel = *part.matrix.kernel;
      const double weights = double(part.matrix.outputs) * part.matrix.blocks() * kBlockDepth;
      staged = std::max(staged, part.runs_staged * staged_strip_bytes(part.matrix));
      multiply_adds += weights * rows_;
      traits_.cycles += weights * (rows_ + 2) / kernel.multiply_adds_per_cycle;
      traits_.weight_bytes += part.packed->size();
      traits_.kernels.push_back(&kernel.id);
    }
    traits_.kernels.push_back(&rounding_.id);
    staged_ = {traits_, rows_ < kGroupRows ? 0 : staged};
    for (Scratch<float>& totals : totals_) totals = {traits_, std::min(rows_, kRowsAtOnce) * kStripChannels};
    traits_.rows = rows_;
    traits_.row_grain = kRowsAtOnce;
    traits_.channel_grain = gate_ ? kBlockDepth : kLineChannels;
    traits_.multiply_adds = std::min(multiply_adds, 0x1p62);
    traits_.cycles += kCyclesPerStreamedByte * traits_.weight_bytes;
    if (rows_ == 1) traits_.most_threads = tuning().streaming_threads;
  }

  static Range channels_of(const Part& part, const Tile& tile) {
    return {std::max<Index>(tile.channels.begin - part.first_channel, 0),
            std::min(tile.channels.end - part.first_channel, part.matrix.outputs)};
  }

  static Range strip_at(Index channel, Range all) {
    return {std::min(channel, all.end), std::min(channel + kStripChannels, all.end)};
  }

  const float* bias_of(const Call& call, const Part& part, Index channel) const {
    return part.bias ? call.inputs[part.bias].data<float>() + channel : nullptr;
  }

  void run_plain(const Call& call, size_t number, Range rows, Range channels) const {
    const Part& part = parts_[number];
    const Index stride = part.matrix.outputs;
    for (Index channel = channels.begin; channel < channels.end; channel += kStripChannels) {
      const Range strip = strip_at(channel, channels);
      const Index at = rows.begin * stride + channel;
      multiply(call, part, rows, strip, part.matrix.of(strip_at(strip.end, channels)), totals_[0].in(call));
      rounding_.finish({totals_[0].in(call), bias_of(call, part, channel),
                        residual_ ? call.inputs[residual_].data<float>() + at : nullptr,
                        call.outputs[number].data<float>() + at, rows.size(), strip.size(), stride});
    }
  }

  void run_gated(const Call& call, Range rows, Range channels) const {
    const Index row_bytes = traits_.channels / kBlockDepth * kRoundedBytes;
    for (Index channel = channels.begin; channel < channels.end; channel += kStripChannels) {
      const Range strip = strip_at(channel, channels);
      for (int n : {0, 1}) {
        float* totals = totals_[n].in(call);
        const auto next = parts_[1 - n].matrix.of(n ? strip_at(strip.end, channels) : strip);
        multiply(call, parts_[n], rows, strip, next, totals);
        if (const float* biases = bias_of(call, parts_[n], channel))
          rounding_.finish({totals, biases, nullptr, totals, rows.size(), kStripChannels, kStripChannels});
      }
      gate_(totals_[0].in(call), totals_[1].in(call), rows.size() * kStripChannels);
      round_rows(rounding_,
                 {totals_[0].in(call), kStripChannels, rows.size(), 1, nullptr, 0,
                  call.outputs[0].data() + rows.begin * row_bytes, row_bytes},
                 channel / kBlockDepth);
    }
  }

  // The `next` weights are fetched meanwhile.
  void multiply(const Call& call, const Part& part, Range rows, Range strip, std::span<const std::byte> next,
                float* totals) const {
    const BlockPanels& matrix = part.matrix;
    const BlockKernel& kernel = *matrix.kernel;
    const std::byte *x = call.inputs[0].data() + rows.begin * row_bytes_, *weights = matrix.of(strip).data();
    const Index groups = rows.size() / kGroupRows, panels = ceil_div(strip.size(), kPanelChannels);
    if (groups) {
      Prefetcher ahead(next.data(), next.size(), groups * ceil_div(matrix.runs, part.runs_staged));
      for (Index run = 0; run < matrix.runs; run += part.runs_staged) {
        const Index runs = std::min(part.runs_staged, matrix.runs - run), blocks = runs * kernel.format.blocks();
        for (Index panel = 0; panel < panels; ++panel)
          kernel.stage(weights + panel * matrix.panel_bytes() + run * kernel.format.run_bytes(), runs,
                       staged_.in(call) + panel * blocks * kernel.format.staged_bytes());
        const std::byte* first = x + run * kernel.format.blocks() * kGroupRows * kRoundedBytes;
        for (Index row = 0; row < groups * kGroupRows; row += kGroupRows) {
          kernel.multiply_group(
              {staged_.in(call), first + row * row_bytes_, panels, blocks, totals + row * kStripChannels, run > 0});
          ahead.step();
        }
      }
    }
    for (Index row = groups * kGroupRows; row < rows.size(); ++row)
      kernel.multiply_row(weights, panels, matrix.runs, x + row * row_bytes_, totals + row * kStripChannels);
  }

  const RoundingKernel& rounding_;
  const Index rows_, row_bytes_;
  RoundingKernel::Gate gate_ = nullptr;
  Part all_parts_[3];
  std::span<const Part> parts_;
  size_t residual_ = 0;  // the input's number, or 0
  Scratch<std::byte> staged_;
  Scratch<float> totals_[2];
};

const Registration registration("block_product", construct<BlockProduct>);

}  // namespace
}  // namespace pineon
