#include "operators/indexing/locator.hpp"

namespace pineon {
namespace {

// The furthest that loops of these counts and steps get.
Index reach(const std::vector<Index>& counts, const std::vector<Index>& steps) {
  Index sum = 0;
  for (size_t n = 0; n < counts.size(); ++n) {
    require(counts[n] >= 0 && steps[n] >= 0, "indexing: a size is negative");
    sum = exact_sum(sum, exact_product(counts[n] - 1, steps[n]));
  }
  return sum;
}

}  // namespace

Locator::Locator(const TensorType& data, const TensorType& indices, const Attributes& attributes)
    : counts_(attributes.integers("counts")),
      cell_steps_(attributes.integers("cell_steps", std::ssize(counts_))),
      tuple_steps_(attributes.integers("tuple_steps", std::ssize(counts_))),
      sizes_(attributes.integers("sizes")),
      index_steps_(attributes.integers("index_steps", std::ssize(sizes_))),
      picks_(exact_product(counts_)),
      cell_elements_(attributes.integer("cell")),
      index_type_(indices.dtype) {
  require(index_type_ == DType::i32 || index_type_ == DType::i64, "indices must be int32 or int64");
  require(!counts_.empty() && cell_elements_ > 0, "indexing: nothing to pick");
  if (picks_ == 0) return;
  require(exact_product(exact_sum(reach(counts_, tuple_steps_), 1), std::ssize(sizes_)) <= indices.elements(),
          "indexing: too few indices");
  if (exact_product(sizes_) == 0) return;  // every index is a fault
  require(exact_sum(reach(counts_, cell_steps_), reach(sizes_, index_steps_)) < data.elements() / cell_elements_,
          "indexing: the picks leave the data");
}

bool Locator::locate(Range picks, const std::byte* indices, Index* cells, Fault& fault) const {
  const Index length = std::ssize(sizes_), cell_step = cell_steps_.back(), tuple_step = tuple_steps_.back();
  for (Index pick = picks.begin; pick < picks.end;) {
    Index cell = 0, tuple = 0, rest = pick;
    for (size_t n = counts_.size(); n-- > 0; rest /= counts_[n]) {
      cell += rest % counts_[n] * cell_steps_[n], tuple += rest % counts_[n] * tuple_steps_[n];
    }
    const Index end = std::min(picks.end, pick - pick % counts_.back() + counts_.back());
    for (; pick < end; ++pick, cell += cell_step, tuple += tuple_step) {
      Index place = cell;
      for (Index k = 0; k < length; ++k) {
        const Index index = read_index(indices, index_type_, tuple * length + k, sizes_[k], fault);
        if (index < 0) return false;
        place += index * index_steps_[k];
      }
      *cells++ = place;
    }
  }
  return true;
}

}  // namespace pineon
