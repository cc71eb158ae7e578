// Gather, GatherElements and GatherND: the output is the picked cells in order.
#include <cstring>

#include "operators/common/copy_rows.hpp"
#include "operators/indexing/locator.hpp"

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

// Rows of a table that exists only as the packed weights of a "layer", as where an embedding is tied to the last one.
class GatherPacked final : public Operator {
 public:
  GatherPacked(Signature signature, const Attributes& attributes)
      : Operator(std::move(signature)),
        layer_(attributes.op("layer")),
        packer_(dynamic_cast<const Packer*>(layer_.get())),
        array_(attributes.text("array")) {
    require(packer_ && packer_->recall() == Packer::Recall::exact, "gather_packed: the layer cannot give rows back");
    const TensorType table = packer_->unpacked_type(array_);
    require(this->signature().inputs.size() == 1 && this->signature().outputs.size() == 1 &&
                (input().dtype == DType::i32 || input().dtype == DType::i64) && output().dtype == table.dtype &&
                output().elements() == exact_product(input().elements(), table.channels()),
            "gather_packed: the types do not agree");
    table_rows_ = table.width(), row_bytes_ = table.pixel_bytes();
    traits_.rows = input().elements();
    traits_.cycles = 2.0 * output().elements();
  }

  void run(const Tile& tile, const Call& call) const override {
    for (Index n = tile.rows.begin; n < tile.rows.end; ++n) {
      const Index row = read_index(call.inputs[0].data(), input().dtype, n, table_rows_, *call.fault);
      if (row < 0) return;
      packer_->unpack(array_, row, call.outputs[0].data() + n * row_bytes_);
    }
  }

 private:
  const std::shared_ptr<const Operator> layer_;
  const Packer* const packer_;
  const std::string array_;
  Index table_rows_, row_bytes_;
};

const Registration registration("gather", construct<Gather>), packed("gather_packed", construct<GatherPacked>);

}  // namespace
}  // namespace pineon
