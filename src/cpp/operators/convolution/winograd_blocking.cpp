#include "operators/convolution/winograd_blocking.hpp"

#include <cmath>

#include "cpu/memory_cost.hpp"

namespace pineon {
namespace {

// Computing and waiting for DRAM mostly overlap.
double elapsed(double cycles, double dram_bytes) {
  const double waiting = dram_bytes * tuning().dram_cycles_per_byte;
  return std::max(cycles, waiting) + 0.25 * std::min(cycles, waiting);
}

// The tile changes the bits, so it must not depend on the thread count. It is chosen for one thread and for a Pi's
// four together, and the four count double.
double score_of(double alone, double shared) { return alone * shared * shared; }

// A score is about the cube of a time. So with this factor, each doubling of the weights past what is free must save a
// fifth of the time.
double weighed(double score, double packed_bytes, double plain_bytes) {
  constexpr double kFreeBytes = 4 << 20, kFreeGrowth = 2;
  return score * std::max({packed_bytes, kFreeBytes, kFreeGrowth * plain_bytes});
}

// The best number of tiles at a time, and its time. A larger block reads the weights less often, and fills more cache.
std::pair<Index, double> best_block(const ConvolutionShape& shape, const WinogradBlocking& b, int threads) {
  const double tiles = b.tiles, share = std::ceil(tiles / threads);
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
    const double traffic =
        b.weight_bytes * (1 + reads_again) +
        tuning().winograd_spill_cost * transformed * miss_rate(held + std::min<double>(b.weight_bytes, 2 * held));
    const double cycles = b.cycles * (share + 0.5) / tiles;
    // An in-order core stops at each miss, and alone it has no other thread to use the time.
    const bool stalls = threads == 1 && tuning().is_in_order;
    const double time = stalls ? cycles + 0.75 * traffic * tuning().dram_cycles_per_byte : elapsed(cycles, traffic);
    if (time < best.second) best = {block, time};
  }
  return best;
}

// The transformed tensor is written and read twice, and each weight is read once.
double time_in_passes(const ConvolutionShape& shape, const WinogradBlocking& b, int threads) {
  const double held = double(b.tiles) * b.positions * std::max(shape.input_channels, shape.output_channels) * b.element;
  if (held > 2.0 * b.weight_bytes) return INFINITY;  // it would add too much memory
  const double spilled = held * miss_rate(held + b.weight_bytes / 2);
  const double products = b.cycles - b.input_cycles - b.output_cycles + 4 * held * kCyclesPerCachedByte;
  return elapsed(b.input_cycles / threads, 2 * spilled) +
         elapsed(products / threads, 1.3 * b.weight_bytes + 2.5 * spilled) +
         elapsed(b.output_cycles / threads, 1.5 * spilled);
}

std::vector<const WinogradKernel*> transforms_for(const ConvolutionShape& shape) {
  const auto suits = [&](const ConvolutionAxis& axis) {
    return axis.kernel == 3 && axis.stride == shape.y.stride && axis.dilation == 1;
  };
  if (!shape.is_float() || shape.groups != 1 || !suits(shape.y) || !suits(shape.x) || shape.multiply_adds() == 0)
    return {};
  const Isa isa = choose_kernel<GemmKernel>(shape.dtype).id.isa;
  std::vector<const WinogradKernel*> transforms;
  for (const Kernel* kernel : usable_kernels(WinogradKernel::kFamily, shape.dtype)) {
    const auto* transform = reinterpret_cast<const WinogradKernel*>(kernel);
    if (kernel->isa == isa && transform->stride == shape.y.stride && shape.input_channels % transform->lanes == 0 &&
        shape.output_channels % transform->lanes == 0)
      transforms.push_back(transform);
  }
  return transforms;
}

}  // namespace

WinogradBlocking::WinogradBlocking(const ConvolutionShape& shape, const WinogradKernel& transform,
                                   const GemmKernel& gemm)
    : transform(&transform),
      gemm(&gemm),
      positions(transform.points_down * transform.points_across),
      tiles_down(ceil_div(shape.y.output, transform.tile_height)),
      tiles_across(ceil_div(shape.x.output, transform.tile_width)),
      tiles(shape.batch * tiles_down * tiles_across),
      element(size_of(shape.dtype)),
      panel_bytes(gemm.panel_bytes(1, shape.input_channels)) {
  for (Index position = 0, down = transform.points_down; position < positions; ++position)
    matrix_of[position] = transform.column_points[position / down].repeats ? matrix_of[position - down]
                          : transform.row_points[position % down].repeats  ? matrix_of[position - 1]
                                                                           : matrices++;
  weight_bytes = matrices * ceil_div(shape.output_channels, gemm.tile_channels) * panel_bytes;
  const Index inputs = shape.input_channels, outputs = round_up(shape.output_channels, gemm.tile_channels);
  chunk = std::min(outputs, round_up(std::max(2 * kCacheLine / element, inputs / 4), gemm.tile_channels));
  const double transform_cost = transform.stride == 2 || transform.tile_height == 1 ? 3.5
                                : transform.tile_width == 4 ? 6.0
                                                            : 4.5;  // for each value, as multiply-adds
  const double all_positions = double(tiles) * positions, rate = gemm.rate();
  input_cycles = all_positions * transform_cost * inputs / rate;
  output_cycles = all_positions * 0.8 * transform_cost * outputs / rate;
  cycles = input_cycles + output_cycles + all_positions * (double(inputs + 3) * outputs / rate + 8);
  const auto alone = best_block(shape, *this, 1), shared = best_block(shape, *this, kTypicalThreads);
  const double alone_in_passes = time_in_passes(shape, *this, 1),
               shared_in_passes = time_in_passes(shape, *this, kTypicalThreads);
  block_alone = alone.first, block_shared = shared.first;
  passes_alone = alone_in_passes < alone.second, passes_shared = shared_in_passes < shared.second;
  score = score_of(std::min(alone.second, alone_in_passes), std::min(shared.second, shared_in_passes));
}

std::optional<WinogradBlocking> winograd_for(const ConvolutionShape& shape, std::string_view format) {
  for (const WinogradKernel* transform : transforms_for(shape)) {
    if (!format.starts_with(name_of(transform->id))) continue;
    const WinogradBlocking blocking(shape, *transform, choose_kernel<GemmKernel>(shape.dtype));
    if (blocking.format() == format) return blocking;
  }
  return {};
}

std::optional<WinogradBlocking> choose_winograd(const ConvolutionShape& shape, std::string_view forced) {
  const std::vector<const WinogradKernel*> transforms = transforms_for(shape);
  if (transforms.empty()) return {};
  const GemmKernel& gemm = choose_kernel<GemmKernel>(shape.dtype);
  const double direct = shape.multiply_adds() / gemm.rate();
  const double weights = 9.0 * shape.input_channels * shape.output_channels * size_of(shape.dtype);
  double best =
      weighed(score_of(elapsed(direct, weights), elapsed(direct / kTypicalThreads, 2 * weights)), weights, weights);
  std::optional<WinogradBlocking> choice;
  for (const WinogradKernel* transform : transforms) {
    if (transform->stride == 2 && forced.empty() && !cpu().own_l2_bytes) continue;  // its tiles crowd a shared cache
    WinogradBlocking blocking(shape, *transform, gemm);
    if (!forced.empty()) blocking.passes_alone = blocking.passes_shared = forced.ends_with(" in passes");
    const double score = weighed(blocking.score, blocking.weight_bytes, weights);
    if (forced.empty() ? score < best : forced.starts_with(transform->id.variant)) best = score, choice = blocking;
  }
  return choice;
}

}  // namespace pineon
