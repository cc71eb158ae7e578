// How an operator's work is cut up between threads.
#pragma once
#include "pineon/operator.hpp"

namespace pineon {

// A grid of shares, one for each thread, each cut into `pieces` tasks so that a late thread's work can be taken over.
class Tiling {
 public:
  Tiling(const Operator& op, int threads);

  int threads() const { return row_shares_ * column_shares_ * channel_shares_; }
  int pieces() const { return row_pieces_ * column_pieces_ * channel_pieces_; }
  Tile tile(int share, int piece) const { return is_one_tile_ ? whole_ : cut(share, piece); }

  // The estimated time of the slowest thread.
  double cycles() const { return cycles_; }
  double piece_cycles() const { return piece_cycles_; }

 private:
  Tile cut(int share, int piece) const;

  Tile whole_;
  bool is_one_tile_;
  double piece_cycles_;
  const Operator::Traits* traits_;
  int row_shares_ = 1, column_shares_ = 1, channel_shares_ = 1, row_pieces_ = 1, column_pieces_ = 1,
      channel_pieces_ = 1;
  double cycles_;
};

// About 50 ms.
constexpr double kCyclesBetweenInterrupts = 8e7;

}  // namespace pineon
