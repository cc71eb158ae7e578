// An operator's named options.
#pragma once
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <variant>

#include "pineon/memory.hpp"
#include "pineon/store.hpp"

namespace pineon {

class Operator;

// Borrowed only while the operator is being made: pack or copy what must be kept. It is dense and aligned, except that
// a matrix of weights may lie anywhere, and by columns. Weights that are packed already may come as a type alone.
struct ArrayRef {
  TensorType type;
  const void* data = nullptr;
  bool by_columns = false;
};

// Each getter throws std::invalid_argument when its attribute is missing or of another kind.
class Attributes {
 public:
  using Value = std::variant<int64_t, double, std::string, std::vector<int64_t>, std::vector<double>, ArrayRef,
                             SharedEntry, std::shared_ptr<Packings>, std::shared_ptr<const Operator>>;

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
  const std::shared_ptr<const Operator>& op(std::string_view name) const;

  // A layer's attribute "packed" is the one entry that it must use, or all its packings so far, or absent.
  Packings* packings() const;
  const Entry* only_packing() const;
  // Whether to use a format that suits only some weights. They are looked at only if "packed" does not settle it.
  bool takes(std::string_view format, const std::function<bool()>& suits_weights) const;
  // The weights in this format. If they are packed now, it is by `fill`, and the entry joins the others.
  SharedEntry packed(const std::string& format, Index size, const std::function<void(std::byte*)>& fill) const;

 private:
  template <class T>
  const T& get(std::string_view name) const;
  template <class T>
  bool holds(std::string_view name) const;
  SharedEntry find_packed(std::string_view format) const;

  std::map<std::string, Value, std::less<>> values_;
};

}  // namespace pineon
