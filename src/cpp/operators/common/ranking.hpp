// One order for the elements of every dtype, as unsigned keys.
#pragma once
#include <bit>

#include "pineon/tensor.hpp"

namespace pineon {

// Works on an element's bits, zero-extended. Zeros of both signs are equal, and every NaN is above infinity.
class Order {
 public:
  explicit constexpr Order(DType dtype) {
    const uint64_t top = uint64_t{1} << (8 * size_of(dtype) - 1);
    const int mantissa = dtype == DType::f16 ? 10 : dtype == DType::f32 ? 23 : dtype == DType::f64 ? 52 : 0;
    if (mantissa) infinity_ = (top - 1) >> mantissa << mantissa;
    if (mantissa || dtype == DType::i8 || dtype == DType::i16 || dtype == DType::i32 || dtype == DType::i64)
      sign_ = top;
  }

  constexpr uint64_t key(uint64_t bits) const {
    if (!infinity_) return bits ^ sign_;
    const uint64_t magnitude = bits & (sign_ - 1);
    return magnitude > infinity_ ? ~uint64_t{0} : bits & sign_ ? sign_ - magnitude : sign_ + magnitude;
  }

 private:
  uint64_t sign_ = 0, infinity_ = 0;
};

// Sorts best first: the larger key, then the earlier index.
struct Ranked {
  uint64_t key;
  Index index;

  static constexpr Ranked of(float score, Index index) {
    return {Order(DType::f32).key(std::bit_cast<uint32_t>(score)), index};
  }
  constexpr bool operator<(const Ranked& other) const {
    return key != other.key ? key > other.key : index < other.index;
  }
};

// Calls `body(T{})` with the unsigned type of that many bytes.
template <class Body>
void with_bits_type(Index bytes, Body body) {
  bytes == 1 ? body(uint8_t{}) : bytes == 2 ? body(uint16_t{}) : bytes == 4 ? body(uint32_t{}) : body(uint64_t{});
}

}  // namespace pineon
