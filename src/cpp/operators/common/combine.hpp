// Folding rows of new elements into rows of old ones, for the operators that may write one place several times.
#pragma once
#include <string_view>

#include "pineon/kernels/sampling.hpp"
#include "pineon/operator.hpp"

namespace pineon {

// Calls `body(T{})` for a dtype that C++ can compute in; bool counts as uint8.
template <class Body>
auto with_number_type(DType dtype, Body body) {
  require(dtype != DType::f16, "float16 must be widened first");
  switch (dtype) {
    case DType::f32:
      return body(float{});
    case DType::f64:
      return body(double{});
    case DType::i8:
      return body(int8_t{});
    case DType::i16:
      return body(int16_t{});
    case DType::u16:
      return body(uint16_t{});
    case DType::i32:
      return body(int32_t{});
    case DType::u32:
      return body(uint32_t{});
    case DType::i64:
      return body(int64_t{});
    case DType::u64:
      return body(uint64_t{});
    default:
      return body(uint8_t{});
  }
}

// `how` is "add", "mul", "max" or "min". Integers wrap and NaN spreads. A kernel that is used is noted in `traits`.
CombineRows choose_combine(DType dtype, std::string_view how, Operator::Traits& traits);

}  // namespace pineon
