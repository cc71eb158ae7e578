// The one table of kernels. Its rows are constant data that the linker gathers, so no code of a wider instruction
// set runs until a kernel is chosen, and a new kernel needs no edit outside its own file.
#pragma once
#include <iterator>
#include <stdexcept>
#include <string>
#include <string_view>

#include "pineon/cpu.hpp"

namespace pineon {

// A family of kernels is a struct whose first member is `Kernel id`, with a `static constexpr char kFamily[]`.
struct Kernel {
  const char* family;
  const char* variant;
  Isa isa;
  DType dtype;
  bool in_order = false;  // it is scheduled for a core that is, and chosen only on one
};

struct alignas(32) KernelRows {
  const Kernel* first;
  size_t count, stride;
};

// Adds a constexpr array of one family's rows to the table.
#define PINEON_KERNELS(rows)                                                                             \
  [[gnu::used, gnu::section("pineon_kernels")]] constinit const ::pineon::KernelRows rows##_in_table = { \
      &rows[0].id, std::size(rows), sizeof(rows[0])}

std::vector<const Kernel*> all_kernels();

// "family/variant/dtype/isa", and perhaps "/in-order".
std::string name_of(const Kernel& kernel);

// On `cpu()`.
bool is_usable(const Kernel& kernel);

// Best first: the widest instruction set, then those for an in-order core, then as they are listed.
std::vector<const Kernel*> usable_kernels(std::string_view family, DType dtype);

template <class Family, class Accepts>
const Family* find_kernel(DType dtype, Accepts accepts) {
  for (const Kernel* kernel : usable_kernels(Family::kFamily, dtype)) {
    const auto* row = reinterpret_cast<const Family*>(kernel);
    if (accepts(*row)) return row;
  }
  return nullptr;
}

template <class Family, class Accepts>
const Family& choose_kernel(DType dtype, Accepts accepts) {
  if (const Family* row = find_kernel<Family>(dtype, accepts)) return *row;
  throw std::invalid_argument(std::string("no ") + Family::kFamily + " kernel for " + name_of(dtype));
}

template <class Family>
const Family& choose_kernel(DType dtype) {
  return choose_kernel<Family>(dtype, [](const Family&) { return true; });
}

template <class Family>
const Family& choose_variant(DType dtype, std::string_view variant) {
  return choose_kernel<Family>(dtype, [&](const Family& row) { return variant == row.id.variant; });
}

}  // namespace pineon
