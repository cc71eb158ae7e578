#include "plans/tiling.hpp"

#include "cpu/memory_cost.hpp"

namespace pineon {
namespace {

constexpr double kBarrierCycles = 2500, kTaskCycles = 200;
constexpr double kLeastPieceCycles = 12000;
constexpr double kColumnsOverhead = 0.15;
constexpr Index kNarrowestShare = 16;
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

}  // namespace

Tiling::Tiling(const Operator& op, int threads) : traits_(&op.traits()), cycles_(traits_->cycles) {
  const Operator::Traits& t = *traits_;
  whole_ = {{0, t.rows}, {0, t.channels}, {0, op.signature().outputs.empty() ? 1 : op.output().width()}};
  const Index width = t.splits_columns ? whole_.columns.end : 0;  // that may be shared out
  const Index row_grains = ceil_div(t.rows, t.row_grain);
  const Index channel_grains = t.channel_grain ? ceil_div(t.channels, t.channel_grain) : 1;
  double shared_input = 0;  // every tile of channels reads it again, or reads scattered pieces of it
  if (!t.channels_are_parts && !op.signature().inputs.empty()) shared_input = op.input().bytes();
  const double halo = halo_cycles(op, threads), row_overhead = t.tile_cycles + t.weight_bytes * kCyclesPerCachedByte;
  const double channel_overhead = shared_input * kCyclesPerCachedByte + 0.03 * t.cycles;

  double best = t.cycles + row_overhead + channel_overhead;
  const auto share = [](Index size, Index grain, int parts) {
    return parts > 1 ? double(part({0, size}, grain, 0, parts).size()) / size : 1;
  };
  for (int rows = std::min<Index>(threads, row_grains); rows >= 1; --rows) {
    for (int columns = 1; columns <= std::clamp<Index>(width / kNarrowestShare, 1, threads / rows); ++columns) {
      const int channels = std::min<Index>(threads / rows / columns, channel_grains);
      const double pixel_share = share(t.rows, t.row_grain, rows) * share(width, 1, columns);
      const double channel_share = share(t.channels, t.channel_grain, channels);
      const double column_edges = t.rows == 1 ? t.tile_cycles : kColumnsOverhead * t.cycles / threads;
      const double edges =
          (rows > 1) * t.tile_cycles * (t.channels_are_parts ? channel_share : 1) + (columns > 1) * column_edges;
      const double work = t.cycles * pixel_share * channel_share + edges + kBarrierCycles;
      const double cost = work + (row_overhead + (rows > 1) * halo) * channel_share + channel_overhead * pixel_share;
      if (cost < best)
        best = cost, cycles_ = work, row_shares_ = rows, column_shares_ = columns, channel_shares_ = channels;
    }
  }

  const double for_balance = this->threads() > 1 ? std::min<double>(kPiecesForBalance, cycles_ / kLeastPieceCycles) : 1;
  const double for_interrupts = std::min<double>(kMostPieces, cycles_ / kCyclesBetweenInterrupts);
  const auto pieces = [&](double overhead, Index grains) {
    const double affordable = std::min(for_balance, 1 + kAffordableOverhead * cycles_ / (overhead + 1));
    return static_cast<int>(std::clamp<double>(std::max(affordable, for_interrupts), 1, grains));
  };
  const int by_rows = pieces((row_overhead + halo) / channel_shares_, row_grains / row_shares_);
  const int by_channels = pieces(channel_overhead / row_shares_, channel_grains / channel_shares_);
  const Index column_grains = t.rows == 1 ? width / column_shares_ / kNarrowestShare : 0;
  const int by_columns = column_grains ? pieces(row_overhead / channel_shares_, column_grains) : 0;
  if (by_columns >= by_channels) {
    column_pieces_ = by_columns;
  } else if (by_rows >= by_channels) {
    row_pieces_ = by_rows;
  } else {
    channel_pieces_ = by_channels;
  }
  is_one_tile_ = this->threads() * this->pieces() == 1;
  piece_cycles_ = cycles_ / this->pieces() + kTaskCycles;
}

Tile Tiling::cut(int share, int piece) const {
  const Operator::Traits& t = *traits_;
  const Range rows = part(whole_.rows, t.row_grain, share / channel_shares_ / column_shares_, row_shares_);
  const Range columns = part(whole_.columns, 1, share / channel_shares_ % column_shares_, column_shares_);
  const Range channels = part(whole_.channels, t.channel_grain, share % channel_shares_, channel_shares_);
  return {part(rows, t.row_grain, piece, row_pieces_), part(channels, t.channel_grain, piece, channel_pieces_),
          part(columns, 1, piece, column_pieces_)};
}

}  // namespace pineon
