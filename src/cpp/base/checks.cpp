#include "pineon/checks.hpp"

#include <limits>
#include <stdexcept>
#include <string>

namespace pineon {

void require(bool condition, const char* what) {
  if (!condition) throw std::invalid_argument(what);
}

void require_fit(bool condition, const char* what) {
  if (!condition) throw std::logic_error(std::string("a fault in pineon, which is worth reporting: ") + what);
}

bool is_addressable(const TensorType& type) {
  Index bytes = size_of(type.dtype);
  return std::ranges::all_of(type.shape, [&](Index size) {
    return size >= 0 && !__builtin_mul_overflow(bytes, std::max<Index>(size, 1), &bytes) &&
           bytes <= std::min<int64_t>(std::numeric_limits<Index>::max() / 2, int64_t{1} << 48);
  });
}

Index exact_sum(Index a, Index b) {
  Index sum;
  require(!__builtin_add_overflow(a, b, &sum), "a size overflows");
  return sum;
}

Index exact_product(Index a, Index b) {
  Index product;
  require(!__builtin_mul_overflow(a, b, &product), "a size overflows");
  return product;
}

Index exact_product(std::span<const Index> sizes) {
  Index product = 1;
  for (Index size : sizes) {
    require(size >= 0, "a size is negative");
    product = exact_product(product, size);
  }
  return product;
}

}  // namespace pineon
