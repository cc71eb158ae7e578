// An operator's named options.
#pragma once
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <variant>

#include "pineon/memory.hpp"

namespace pineon {

// Dense, and borrowed only while the operator is being made: pack or copy what must be kept.
struct ArrayRef {
  TensorType type;
  const void* data = nullptr;
};

// Each getter throws std::invalid_argument when its attribute is missing or of another kind.
class Attributes {
 public:
  using Value = std::variant<int64_t, double, std::string, std::vector<int64_t>, std::vector<double>, ArrayRef,
                             std::shared_ptr<WeightCache>>;

  Attributes() = default;
  Attributes(std::initializer_list<std::pair<const std::string, Value>> values) : values_(values) {}
  void set(std::string name, Value value);

  bool has(std::string_view name) const;
  int64_t integer(std::string_view name) const;
  int64_t integer(std::string_view name, int64_t fallback) const;
  double real(std::string_view name) const;
  double real(std::string_view name, double fallback) const;
  std::string text(std::string_view name) const;
  std::string text(std::string_view name, std::string_view fallback) const;
  // A `count` that is not negative is required of the list.
  std::vector<Index> integers(std::string_view name, Index count = -1) const;
  const std::vector<int64_t>& wide_integers(std::string_view name) const;
  std::vector<double> reals(std::string_view name, Index count = -1) const;
  const ArrayRef& array(std::string_view name) const;
  // The elements of an array that must have this dtype and size.
  const void* elements(std::string_view name, DType dtype, Index count) const;
  // The attribute "cache", or a new cache.
  std::shared_ptr<WeightCache> cache() const;

 private:
  template <class T>
  const T& get(std::string_view name) const;
  template <class T>
  bool holds(std::string_view name) const;

  std::map<std::string, Value, std::less<>> values_;
};

}  // namespace pineon
