// How an operator's work is cut up between threads.
#pragma once
#include "pineon/operator.hpp"

namespace pineon {

// A grid of shares, one for each thread, each cut into `pieces` tasks so that a late thread's work can be taken over.
class Tiling {
 public:
  Tiling(const Operator& op, int threads);

  int threads() const { return shares_.count(); }
  int pieces() const { return pieces_.count(); }
  Tile tile(int share, int piece) const { return is_one_tile_ ? whole_ : cut(share, piece); }

  // The estimated time of the slowest thread.
  double cycles() const { return cycles_; }
  double piece_cycles() const { return piece_cycles_; }

 private:
  // The third way to cut the work is by channels, or else by the operator's own parts.
  struct Grid {
    int rows = 1, columns = 1, slices = 1;
    int count() const { return rows * columns * slices; }
  };
  struct Estimates;

  void choose_shares(const Estimates& work, int threads);
  void choose_pieces(const Estimates& work);
  Tile cut(int share, int piece) const;

  const Operator::Traits* traits_;
  Tile whole_;
  Grid shares_, pieces_;
  bool is_one_tile_;
  double cycles_, piece_cycles_;
};

// About 50 ms.
constexpr double kCyclesBetweenInterrupts = 8e7;

}  // namespace pineon
