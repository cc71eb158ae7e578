// Gather, GatherElements and GatherND: the output is the picked cells in order.
#include <cstring>

#include "operators/indexing/locator.hpp"
#include "operators/movement/copy_rows.hpp"

namespace pineon {
namespace {

// With kBytes of 0, cells have `bytes` each.
template <Index kBytes>
void copy_cells(const std::byte* x, const Index* cells, std::byte* y, Index count, Index bytes) {
  const Index size = kBytes ? kBytes : bytes;
  for (Index n = 0; n < count; ++n) std::memcpy(y + n * size, x + cells[n] * size, size);
}

class Gather final : public Operator {
 public:
  Gather(Signature signature, const Attributes& attributes)
      : Operator(std::move(signature)), locator_(input(0), input(1), attributes) {
    require_move(this->signature(), 2);
    require(exact_product(locator_.picks(), locator_.cell_elements()) == output().elements(), "gather: wrong output");
    cell_ = exact_product(locator_.cell_elements(), size_of(output().dtype));
    copy_ = cell_ == 1 ? copy_cells<1> : cell_ == 2 ? copy_cells<2> : cell_ == 4 ? copy_cells<4> : copy_cells<0>;
    traits_.rows = locator_.picks();
    traits_.cycles = move_cycles(output().bytes(), 5 * traits_.rows);
  }

  void run(const Tile& tile, const Call& call) const override {
    Index cells[Locator::kBatch];
    for (Index first = tile.rows.begin; first < tile.rows.end; first += Locator::kBatch) {
      const Range picks{first, std::min(tile.rows.end, first + Locator::kBatch)};
      if (!locator_.locate(picks, call.inputs[1].data(), cells, *call.fault)) return;
      copy_(call.inputs[0].data(), cells, call.outputs[0].data() + first * cell_, picks.size(), cell_);
    }
  }

 private:
  Locator locator_;
  Index cell_;
  decltype(&copy_cells<0>) copy_;
};

const Registration registration("gather", construct<Gather>);

}  // namespace
}  // namespace pineon
