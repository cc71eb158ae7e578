#include "pineon/attributes.hpp"

#include <stdexcept>

namespace pineon {
namespace {

void expect(bool condition, std::string_view name, const char* complaint) {
  if (!condition) throw std::invalid_argument("attribute '" + std::string(name) + "' " + complaint);
}

}  // namespace

template <class T>
const T& Attributes::get(std::string_view name) const {
  const auto found = values_.find(name);
  expect(found != values_.end(), name, "is missing");
  expect(std::holds_alternative<T>(found->second), name, "is of the wrong kind");
  return std::get<T>(found->second);
}

template <class T>
bool Attributes::holds(std::string_view name) const {
  return has(name) && std::holds_alternative<T>(values_.find(name)->second);
}

void Attributes::set(std::string name, Value value) { values_.insert_or_assign(std::move(name), std::move(value)); }
bool Attributes::has(std::string_view name) const { return values_.contains(name); }

int64_t Attributes::integer(std::string_view name) const { return get<int64_t>(name); }
int64_t Attributes::integer(std::string_view name, int64_t fallback) const {
  return has(name) ? integer(name) : fallback;
}
double Attributes::real(std::string_view name) const {
  return holds<int64_t>(name) ? integer(name) : get<double>(name);
}
double Attributes::real(std::string_view name, double fallback) const { return has(name) ? real(name) : fallback; }
std::string Attributes::text(std::string_view name) const { return get<std::string>(name); }
std::string Attributes::text(std::string_view name, std::string_view fallback) const {
  return has(name) ? text(name) : std::string(fallback);
}

std::vector<Index> Attributes::integers(std::string_view name, Index count) const {
  const auto& values = get<std::vector<int64_t>>(name);
  expect(count < 0 || std::ssize(values) == count, name, "has the wrong length");
  for (int64_t value : values) expect(value == static_cast<Index>(value), name, "is too large");
  return {values.begin(), values.end()};
}

const std::vector<int64_t>& Attributes::wide_integers(std::string_view name) const {
  return get<std::vector<int64_t>>(name);
}

std::vector<double> Attributes::reals(std::string_view name, Index count) const {
  if (holds<std::vector<int64_t>>(name)) {
    const std::vector<Index> whole = integers(name, count);
    return {whole.begin(), whole.end()};
  }
  const auto& values = get<std::vector<double>>(name);
  expect(count < 0 || std::ssize(values) == count, name, "has the wrong length");
  return values;
}

const ArrayRef& Attributes::array(std::string_view name) const { return get<ArrayRef>(name); }

const void* Attributes::elements(std::string_view name, DType dtype, Index count) const {
  const ArrayRef& found = array(name);
  expect(found.data && found.type.dtype == dtype && found.type.elements() == count, name,
         "has the wrong dtype or size");
  return found.data;
}

const std::shared_ptr<const Operator>& Attributes::op(std::string_view name) const {
  return get<std::shared_ptr<const Operator>>(name);
}

Packings* Attributes::packings() const {
  return holds<std::shared_ptr<Packings>>("packed") ? get<std::shared_ptr<Packings>>("packed").get() : nullptr;
}

const Entry* Attributes::only_packing() const {
  return holds<SharedEntry>("packed") ? get<SharedEntry>("packed").get() : nullptr;
}

SharedEntry Attributes::find_packed(std::string_view format) const {
  if (!holds<SharedEntry>("packed")) return packings() ? packings()->find(format) : nullptr;
  const SharedEntry& only = get<SharedEntry>("packed");
  return only->format() == format ? only : nullptr;
}

bool Attributes::takes(std::string_view format, const std::function<bool()>& suits_weights) const {
  if (find_packed(format)) return true;
  if (only_packing()) return false;
  if (!array("weights").data) throw WeightsNeeded();
  return suits_weights();
}

SharedEntry Attributes::packed(const std::string& format, Index size,
                               const std::function<void(std::byte*)>& fill) const {
  if (SharedEntry found = find_packed(format)) {
    expect(found->size() == size, "packed", "has the wrong size");
    return found;
  }
  if (!array("weights").data) throw WeightsNeeded();
  Packings* all = packings();
  if (!all) return std::make_shared<Entry>(format, size, fill);
  all->entries.reserve(all->entries.size() + 1);  // nothing may fail once weights are consumed
  return all->entries.emplace_back(std::make_shared<Entry>(format, size, fill));
}

}  // namespace pineon
