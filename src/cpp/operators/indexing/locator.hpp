// Turns indices that are known only at run time into checked places in a tensor, for the gathers and the scatters.
#pragma once
#include "operators/common/read_index.hpp"

namespace pineon {

// The data is an array of equal cells, and each of `picks()` picks names one. The picks are counted off by nested loops
// (attribute "counts"), which step through the cells ("cell_steps") and through the tuples of indices ("tuple_steps").
// A tuple's indices, each below its one of "sizes", then move further through the cells by "index_steps".
class Locator {
 public:
  static constexpr Index kBatch = 128;

  Locator(const TensorType& data, const TensorType& indices, const Attributes& attributes);

  Index picks() const { return picks_; }
  Index cell_elements() const { return cell_elements_; }

  // Writes the cells of up to kBatch picks, or reports a fault and returns false.
  bool locate(Range picks, const std::byte* indices, Index* cells, Fault& fault) const;

 private:
  std::vector<Index> counts_, cell_steps_, tuple_steps_, sizes_, index_steps_;
  Index picks_, cell_elements_;
  DType index_type_;
};

}  // namespace pineon
