#include "plans/tiling.hpp"

#include "cpu/memory_cost.hpp"

namespace pineon {
namespace {

constexpr double kLeastPieceCycles = 12000;
constexpr double kColumnsOverhead = 0.15;
constexpr Index kNarrowestShare = 16;
constexpr Index kShareGrain = 2, kPieceGrain = 8;  // columns: a GEMM is slow on a lone pixel, and quickest on eights
constexpr double kAffordableOverhead = 0.01;
constexpr int kPiecesForBalance = 4, kMostPieces = 1024;

// Part `n` of `parts`, in whole grains. The first parts are the larger: the caller starts before the workers.
Range part(Range whole, Index grain, int n, int parts) {
  if (parts == 1) return whole;
  const int64_t grains = ceil_div(whole.size(), grain);
  const auto edge = [&](int k) {
    return std::min(whole.end, whole.begin + static_cast<Index>((grains * k + parts - 1) / parts) * grain);
  };
  return {edge(n), edge(n + 1)};
}

// What a tile of rows pays for the input that it shares with its neighbour, beyond a small window's two rows.
double halo_cycles(const Operator& op, int threads) {
  const Index middle = op.traits().rows / 2;
  if (!op.traits().banded || !op.traits().channelwise || middle < 1) return 0;
  const Index shared = op.input_rows(0, {0, middle}).end - op.input_rows(0, {middle, middle + 1}).begin;
  if (shared <= 2) return 0;
  const double bytes = op.input().bytes(),
               from_dram = miss_rate_between_steps(bytes) * threads * tuning().dram_cycles_per_byte;
  return (shared - 2) * bytes / op.input().rows() * (kCyclesPerCachedByte + from_dram);
}

// How much of `size` the largest of `parts` has.
double largest_share(Index size, Index grain, int parts) {
  return parts > 1 ? double(part({0, size}, grain, 0, parts).size()) / size : 1;
}

}  // namespace

// How finely the work can be cut, and the cycles that each further tile costs.
struct Tiling::Estimates {
  Estimates(const Operator& op, int threads) : halo(halo_cycles(op, threads)) {
    const Operator::Traits& t = op.traits();
    width = t.splits_columns ? op.whole().columns.end : 0;
    row_grains = ceil_div(t.rows, t.row_grain);
    slice_size = t.parts ? t.parts : t.channels;
    slice_grain = t.parts ? 1 : t.channel_grain;
    slice_grains = slice_grain ? ceil_div(slice_size, slice_grain) : 1;
    row_overhead = t.tile_cycles + t.weight_bytes * kCyclesPerCachedByte;
    // Every tile of channels reads the input again, or reads scattered pieces of it.
    const double shared_input = t.parts || op.signature().inputs.empty() ? 0 : op.input().bytes();
    slice_overhead = shared_input * kCyclesPerCachedByte + 0.03 * t.cycles;
  }

  Index width, row_grains, slice_size, slice_grain, slice_grains;
  double halo, row_overhead, slice_overhead;
};

Tiling::Tiling(const Operator& op, int threads) : traits_(&op.traits()), whole_(op.whole()), cycles_(traits_->cycles) {
  threads = std::min(threads, traits_->most_threads);
  const Estimates work(op, threads);
  choose_shares(work, threads);
  choose_pieces(work);
  is_one_tile_ = shares_.count() * pieces_.count() == 1;
  piece_cycles_ = cycles_ / pieces_.count() + kTaskCycles;
}

void Tiling::choose_shares(const Estimates& work, int threads) {
  const Operator::Traits& t = *traits_;
  const double column_edges = t.rows == 1 ? t.tile_cycles : kColumnsOverhead * t.cycles / threads;
  double best = t.cycles + work.row_overhead + work.slice_overhead;
  for (int rows = std::min<Index>(threads, work.row_grains); rows >= 1; --rows) {
    const int most_columns = std::clamp<Index>(work.width / kNarrowestShare, 1, threads / rows);
    for (int columns = 1; columns <= most_columns; ++columns) {
      const int slices = std::min<Index>(threads / rows / columns, work.slice_grains);
      const double pixel_share =
          largest_share(t.rows, t.row_grain, rows) * largest_share(work.width, kShareGrain, columns);
      const double slice_share = largest_share(work.slice_size, work.slice_grain, slices);
      const double edges = (rows > 1) * t.tile_cycles * (t.parts ? slice_share : 1) + (columns > 1) * column_edges;
      const double cycles = t.cycles * pixel_share * slice_share + edges + kBarrierCycles;
      const double cost =
          cycles + (work.row_overhead + (rows > 1) * work.halo) * slice_share + work.slice_overhead * pixel_share;
      if (cost < best) best = cost, cycles_ = cycles, shares_ = {rows, columns, slices};
    }
  }
}

// Along whichever axis affords the most.
void Tiling::choose_pieces(const Estimates& work) {
  const double for_balance = threads() > 1 ? std::min<double>(kPiecesForBalance, cycles_ / kLeastPieceCycles) : 1;
  const double for_interrupts = std::min<double>(kMostPieces, cycles_ / kCyclesBetweenInterrupts);
  const auto pieces = [&](double overhead, Index grains) {
    const double affordable = std::min(for_balance, 1 + kAffordableOverhead * cycles_ / (overhead + 1));
    return static_cast<int>(std::clamp<double>(std::max(affordable, for_interrupts), 1, grains));
  };
  const int by_rows = pieces((work.row_overhead + work.halo) / shares_.slices, work.row_grains / shares_.rows);
  const int by_slices = pieces(work.slice_overhead / shares_.rows, work.slice_grains / shares_.slices);
  const Index column_grains = traits_->rows == 1 ? work.width / shares_.columns / kNarrowestShare : 0;
  const int by_columns = column_grains ? pieces(work.row_overhead / shares_.slices, column_grains) : 0;
  if (by_columns >= by_slices) {
    pieces_.columns = by_columns;
  } else if (by_rows >= by_slices) {
    pieces_.rows = by_rows;
  } else {
    pieces_.slices = by_slices;
  }
}

Tile Tiling::cut(int share, int piece) const {
  Tile tile = whole_;
  const auto narrow = [&](Range& range, Index grain, int place, int Grid::* axis) {
    range = part(part(range, grain, place, shares_.*axis), grain, piece, pieces_.*axis);
  };
  narrow(tile.rows, traits_->row_grain, share / shares_.slices / shares_.columns, &Grid::rows);
  tile.columns = part(tile.columns, kShareGrain, share / shares_.slices % shares_.columns, shares_.columns);
  tile.columns = part(tile.columns, kPieceGrain, piece, pieces_.columns);
  if (traits_->parts) {
    narrow(tile.parts, 1, share % shares_.slices, &Grid::slices);
  } else {
    narrow(tile.channels, traits_->channel_grain, share % shares_.slices, &Grid::slices);
  }
  return tile;
}

}  // namespace pineon
