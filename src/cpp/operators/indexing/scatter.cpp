// ScatterElements and ScatterND. Updates are applied in order on one thread, so repeated indices are repeatable.
#include <cstring>
#include <type_traits>

#include "operators/common/combine.hpp"
#include "operators/common/copy_rows.hpp"
#include "operators/indexing/locator.hpp"

namespace pineon {
namespace {

// The mean of `count` numbers, gathered in a form that cannot overflow; integers are rounded down.
template <class T>
struct Mean {
  std::conditional_t<std::is_integral_v<T>, uint64_t, double> whole;
  int64_t remainder;

  void add(T x, int64_t count) {
    if constexpr (std::is_integral_v<T>) {
      using Wide = std::conditional_t<std::is_signed_v<T>, int64_t, uint64_t>;
      whole += Wide(x) / Wide(count), remainder += static_cast<int64_t>(Wide(x) % Wide(count));
      const int64_t carry = remainder < 0 ? -1 : remainder >= count;
      whole += carry, remainder -= carry * count;
    } else {
      whole += double(x) / count;
    }
  }
};

class Scatter final : public Operator {
 public:
  Scatter(Signature signature, const Attributes& attributes)
      : Operator(std::move(signature)), locator_(input(0), input(1), attributes), cell_(locator_.cell_elements()) {
    require_move(this->signature(), 3);
    const TensorType& y = output();
    require(input(0).shape == y.shape && input(2).dtype == y.dtype, "scatter: the tensors differ");
    require(exact_product(locator_.picks(), cell_) == input(2).elements(), "scatter: wrong updates");
    const std::string reduction = attributes.text("reduction");
    if (reduction == "mean") {
      average_ = with_number_type(y.dtype, []<class T>(T) { return &Scatter::average<T>; });
      traits_.scratch_bytes = exact_product(y.elements(), sizeof(Mean<double>) + sizeof(int64_t));
    } else if (reduction != "none") {
      combine_ = choose_combine(y.dtype, reduction, traits_);
    }
    traits_.cycles = move_cycles(y.bytes() + input(2).bytes(), 10 * locator_.picks());
  }

  void run(const Tile&, const Call& call) const override {
    std::byte* y = call.outputs[0].data();
    std::memcpy(y, call.inputs[0].data(), output().bytes());
    if (average_) return (this->*average_)(call);
    const Index bytes = cell_ * size_of(output().dtype);
    for_each_update(call, [&](Index update, Index cell) {
      const SourceRows from{call.inputs[2].data() + update * bytes, 0};
      const TargetRows to{y + cell * bytes, 0};
      combine_ ? combine_(from, to, 1, cell_) : copy_rows(from, to, 1, bytes);
    });
  }

 private:
  template <class Body>
  void for_each_update(const Call& call, Body body) const {
    Index cells[Locator::kBatch];
    for (Index first = 0; first < locator_.picks(); first += Locator::kBatch) {
      const Range picks{first, std::min(locator_.picks(), first + Locator::kBatch)};
      if (!locator_.locate(picks, call.inputs[1].data(), cells, *call.fault)) return;
      for (Index n = 0; n < picks.size(); ++n) body(first + n, cells[n]);
    }
  }

  template <class T>
  void average(const Call& call) const {
    const Index elements = output().elements();
    std::memset(call.scratch, 0, traits_.scratch_bytes);
    auto* means = reinterpret_cast<Mean<T>*>(call.scratch);
    auto* updates = reinterpret_cast<int64_t*>(means + elements);  // how many each cell gets
    for_each_update(call, [&](Index, Index cell) { ++updates[cell]; });
    for_each_update(call, [&](Index update, Index cell) {
      const T* x = call.inputs[2].data<T>() + update * cell_;
      for (Index n = 0; n < cell_; ++n) means[cell * cell_ + n].add(x[n], updates[cell] + 1);
    });
    T* y = call.outputs[0].data<T>();
    for (Index n = 0; n < elements; ++n) {
      if (updates[n / cell_] == 0) continue;
      means[n].add(y[n], updates[n / cell_] + 1);
      y[n] = static_cast<T>(means[n].whole);
    }
  }

  Locator locator_;
  Index cell_;
  CombineRows combine_ = nullptr;
  void (Scatter::*average_)(const Call&) const = nullptr;
};

const Registration registration("scatter", construct<Scatter>);

}  // namespace
}  // namespace pineon
