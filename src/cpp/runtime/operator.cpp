#include "pineon/operator.hpp"

#include <limits>

namespace pineon {
namespace {

std::map<std::string_view, OperatorFactory>& factories() {
  static std::map<std::string_view, OperatorFactory> by_name;
  return by_name;
}

// With room to spare, so that operators may add and scale sizes without looking for overflow.
void check_size(const TensorType& type) {
  Index bytes = size_of(type.dtype);
  for (Index size : type.shape) {
    require(size >= 0, "a size is negative");
    if (__builtin_mul_overflow(bytes, std::max<Index>(size, 1), &bytes) ||
        bytes > std::min<int64_t>(std::numeric_limits<Index>::max() / 2, int64_t{1} << 48))
      throw std::bad_alloc();
  }
}

}  // namespace

const char* name_of(DType dtype) {
  constexpr const char* names[] = {"float32", "float16", "float64", "int8",  "uint8",  "int16",
                                   "uint16",  "int32",   "uint32",  "int64", "uint64", "bool"};
  return names[static_cast<int>(dtype)];
}

void require(bool condition, const char* what) {
  if (!condition) throw std::invalid_argument(what);
}

void check_sizes(const Signature& signature) {
  std::ranges::for_each(signature.inputs, check_size);
  std::ranges::for_each(signature.outputs, check_size);
}

Registration::Registration(const char* name, OperatorFactory factory) { factories()[name] = factory; }

std::shared_ptr<const Operator> make_operator(std::string_view name, Signature signature,
                                              const Attributes& attributes) {
  const auto found = factories().find(name);
  if (found == factories().end()) throw std::invalid_argument("no operator is called " + std::string(name));
  check_sizes(signature);
  return found->second(std::move(signature), attributes);
}

}  // namespace pineon
