#include "cpu/tuning.hpp"
#include "pineon/kernel.hpp"

extern "C" const pineon::KernelRows __start_pineon_kernels[] __attribute__((weak, visibility("hidden")));
extern "C" const pineon::KernelRows __stop_pineon_kernels[] __attribute__((weak, visibility("hidden")));

namespace pineon {
namespace {

template <class Visit>
void walk(const KernelRows& rows, Visit visit) {
  const auto* row = reinterpret_cast<const std::byte*>(rows.first);
  for (size_t n = 0; n < rows.count; ++n) visit(reinterpret_cast<const Kernel*>(row + n * rows.stride));
}

}  // namespace

std::vector<const Kernel*> all_kernels() {
  std::vector<const Kernel*> kernels;
  for (const KernelRows* rows = __start_pineon_kernels; rows != __stop_pineon_kernels; ++rows)
    walk(*rows, [&](const Kernel* kernel) { kernels.push_back(kernel); });
  return kernels;
}

bool is_usable(const Kernel& kernel) { return kernel.isa <= cpu().isa && (!kernel.in_order || tuning().is_in_order); }

std::vector<const Kernel*> usable_kernels(std::string_view family, DType dtype) {
  // Operators are made again for each new size, and each asks several times.
  struct Answer {
    std::string family;
    DType dtype;
    Isa isa;
    const Core* core;
    std::vector<const Kernel*> kernels;
  };
  thread_local std::vector<Answer> answers;
  const Cpu machine = cpu();
  for (const Answer& a : answers)
    if (a.dtype == dtype && a.family == family && a.isa == machine.isa && a.core == machine.core) return a.kernels;

  std::vector<const Kernel*> kernels;
  for (const KernelRows* rows = __start_pineon_kernels; rows != __stop_pineon_kernels; ++rows) {
    if (family != rows->first->family) continue;
    walk(*rows, [&](const Kernel* kernel) {
      if (kernel->dtype == dtype && is_usable(*kernel)) kernels.push_back(kernel);
    });
  }
  std::ranges::stable_sort(kernels, std::greater(), [](const Kernel* k) { return std::pair(k->isa, k->in_order); });
  answers.push_back({std::string(family), dtype, machine.isa, machine.core, kernels});
  return kernels;
}

std::string name_of(const Kernel& kernel) {
  std::string name =
      std::string(kernel.family) + "/" + kernel.variant + "/" + name_of(kernel.dtype) + "/" + name_of(kernel.isa);
  return kernel.in_order ? name + "/in-order" : name;
}

}  // namespace pineon
