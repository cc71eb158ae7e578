#include "ops/winograd_blocking.hpp"

#include <cmath>

#include "runtime/memory_cost.hpp"

namespace pineon {
namespace {

// Computing and waiting for DRAM mostly overlap.
double elapsed(double cycles, double dram_bytes) {
  const double waiting = dram_bytes * dram_cycles_per_byte();
  return std::max(cycles, waiting) + 0.25 * std::min(cycles, waiting);
}

// The tile changes the bits, so it must not depend on the thread count. It is chosen for one thread and for a Pi's
// four together, and the four count double.
constexpr int kTypicalThreads = 4;
double score_of(double alone, double shared) { return alone * shared * shared; }

// The best number of tiles at a time, and its time. A larger block reads the weights less often, and fills more cache.
std::pair<Index, double> best_block(const ConvolutionShape& shape, const WinogradBlocking& b, int threads) {
  const double tiles = double(shape.batch) * b.tiles_down * b.tiles_across, share = std::ceil(tiles / threads);
  const Index inputs = shape.input_channels, outputs = shape.output_channels;
  const double transformed = tiles * b.positions * (inputs * (2.0 + ceil_div(outputs, b.chunk)) + outputs) * b.element;
  std::pair<Index, double> best{0, INFINITY};
  const Index largest = std::min<Index>(kLargestWinogradBlock, b.gemm->tile_pixels);
  for (Index block = kPixelGroup; block <= largest && block < share + kPixelGroup; block += kPixelGroup) {
    const double blocks = std::ceil(share / block);
    const double held = double(threads) * b.positions * std::min<double>(block, share) * (inputs + b.chunk) * b.element;
    const double misses = miss_rate(b.weight_bytes + held);
    // Threads that stream the same weights are often enough in step to share a line.
    const double reads_again =
        threads == 1 ? (blocks - 1) * misses : (blocks == 1 ? 2 : threads * blocks) * std::min(0.65, misses);
    const double traffic = b.weight_bytes * (1 + reads_again) +
                           1.15 * transformed * miss_rate(held + std::min<double>(b.weight_bytes, 2 * held));
    const double time = elapsed(b.cycles * (share + 0.5) / tiles, traffic);
    if (time < best.second) best = {block, time};
  }
  return best;
}

}  // namespace

WinogradBlocking::WinogradBlocking(const ConvolutionShape& shape, const WinogradKernel& transform,
                                   const GemmKernel& gemm)
    : transform(&transform),
      gemm(&gemm),
      positions((transform.tile_height + 2) * (transform.tile_width + 2)),
      tiles_down(ceil_div(shape.y.output, transform.tile_height)),
      tiles_across(ceil_div(shape.x.output, transform.tile_width)),
      element(size_of(shape.dtype)),
      panel_bytes(gemm.panel_bytes(1, shape.input_channels)),
      weight_bytes(positions * ceil_div(shape.output_channels, gemm.tile_channels) * panel_bytes) {
  const Index inputs = shape.input_channels, outputs = round_up(shape.output_channels, gemm.tile_channels);
  chunk = std::min(outputs, round_up(std::max(2 * kCacheLine / element, inputs / 4), gemm.tile_channels));
  const double transforms = (transform.tile_width == 4 ? 6.0 : 4.5) * (inputs + 0.8 * outputs);  // as multiply-adds
  const double position_cycles = (double(inputs + 3) * outputs + transforms) / gemm.multiply_adds_per_cycle + 8;
  cycles = double(shape.batch) * tiles_down * tiles_across * positions * position_cycles;
  const auto alone = best_block(shape, *this, 1), shared = best_block(shape, *this, kTypicalThreads);
  block_alone = alone.first, block_shared = shared.first;
  score = score_of(alone.second, shared.second);
}

std::optional<WinogradBlocking> choose_winograd(const ConvolutionShape& shape, std::string_view forced) {
  const auto suits = [](const ConvolutionAxis& axis) {
    return axis.kernel == 3 && axis.stride == 1 && axis.dilation == 1;
  };
  if (!shape.is_float() || shape.groups != 1 || !suits(shape.y) || !suits(shape.x) || shape.multiply_adds() == 0)
    return {};
  const GemmKernel& gemm = choose_kernel<GemmKernel>(shape.dtype);
  const double direct = shape.multiply_adds() / gemm.multiply_adds_per_cycle;
  const double weights = 9.0 * shape.input_channels * shape.output_channels * size_of(shape.dtype);
  double best = score_of(elapsed(direct, weights), elapsed(direct / kTypicalThreads, 2 * weights));
  std::optional<WinogradBlocking> choice;
  for (const Kernel* kernel : usable_kernels(WinogradKernel::kFamily, shape.dtype)) {
    const auto& transform = reinterpret_cast<const WinogradKernel&>(*kernel);
    if (kernel->isa != gemm.id.isa || shape.input_channels % transform.lanes || shape.output_channels % transform.lanes)
      continue;
    const WinogradBlocking blocking(shape, transform, gemm);
    if (forced.empty() ? blocking.score < best : forced == kernel->variant) best = blocking.score, choice = blocking;
  }
  return choice;
}

}  // namespace pineon
