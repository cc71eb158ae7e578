#include "operators/common/combine.hpp"

#include <type_traits>

namespace pineon {
namespace {

enum class How { add, mul, max, min };

template <class T, How kHow>
void combine(SourceRows from, TargetRows to, Index rows, Index count) {
  using Wrapping = std::conditional_t<std::is_integral_v<T>, uint64_t, T>;
  for (Index r = 0; r < rows; ++r) {
    const auto* x = reinterpret_cast<const T*>(from[r]);
    auto* y = reinterpret_cast<T*>(to[r]);
    for (Index i = 0; i < count; ++i) {
      if (kHow == How::add) y[i] = static_cast<T>(Wrapping(y[i]) + Wrapping(x[i]));
      if (kHow == How::mul) y[i] = static_cast<T>(Wrapping(y[i]) * Wrapping(x[i]));
      if (kHow == How::max && (x[i] > y[i] || x[i] != x[i])) y[i] = x[i];
      if (kHow == How::min && (x[i] < y[i] || x[i] != x[i])) y[i] = x[i];
    }
  }
}

}  // namespace

CombineRows choose_combine(DType dtype, std::string_view how, Operator::Traits& traits) {
  if (dtype == DType::f32 && how == "add") {
    const auto& kernel = choose_kernel<AccumulateKernel>(dtype);
    traits.kernels.push_back(&kernel.id);
    return kernel.run;
  }
  if (dtype == DType::boolean && how == "add") how = "max";
  return with_number_type(dtype, [&]<class T>(T) -> CombineRows {
    if (how == "add") return combine<T, How::add>;
    if (how == "mul") return combine<T, How::mul>;
    if (how == "max") return combine<T, How::max>;
    require(how == "min", "unknown reduction");
    return combine<T, How::min>;
  });
}

}  // namespace pineon
