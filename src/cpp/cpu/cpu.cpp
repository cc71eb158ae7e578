#include "pineon/cpu.hpp"

#include <sys/auxv.h>

#include <atomic>

#include "cpu/cores.hpp"
#include "cpu/tuning.hpp"
#include "pineon/checks.hpp"

namespace pineon {
namespace {

Isa detect_isa() {
#if defined(__aarch64__)
  constexpr unsigned long kHalf = 1 << 9, kVectorHalf = 1 << 10, kRoundingDoubling = 1 << 12, kDotProduct = 1 << 20;
  constexpr unsigned long kAtomics = 1 << 8, kAll = kAtomics | kHalf | kVectorHalf | kRoundingDoubling | kDotProduct;
  return (getauxval(AT_HWCAP) & kAll) == kAll ? Isa::neon_v82 : Isa::neon;
#elif defined(__arm__)
  constexpr unsigned long kNeon = 1 << 12, kFusedMultiplyAdd = 1 << 16, kAll = kNeon | kFusedMultiplyAdd;
  return (getauxval(AT_HWCAP) & kAll) == kAll ? Isa::neon : Isa::scalar;
#else
  return Isa::scalar;
#endif
}

const Survey survey = survey_cores(detect_isa());
const Cpu& detected = survey.big;
std::atomic<Isa> assumed_isa{detected.isa};
std::atomic<const Core*> assumed_core{detected.core};

constexpr const char* kIsaNames[] = {"scalar", "neon", "neon-v8.2"};

}  // namespace

const char* name_of(Isa isa) { return kIsaNames[static_cast<int>(isa)]; }

const Cpu& detected_cpu() { return detected; }

const std::vector<int>& little_cores() { return survey.little; }

Cpu cpu() {
  Cpu assumed = assumed_core == detected.core ? detected : typical_cpu(detected.isa, *assumed_core);
  assumed.isa = assumed_isa;
  return assumed;
}

void assume_cpu(std::string_view isa, std::string_view core) {
  const auto* isa_name = std::ranges::find(kIsaNames, isa);
  const Core* row = std::ranges::find(kCores, core, &Core::name);
  require(isa_name != std::end(kIsaNames) && row != std::end(kCores), "no instruction set or core has that name");
  assumed_isa = std::min(Isa(isa_name - kIsaNames), detected.isa);
  assumed_core = row;
}

Index cache_share(int threads) {
  const Cpu assumed = cpu();
  return std::max(assumed.own_l2_bytes, assumed.shared_cache_bytes / std::clamp(threads, 1, kTypicalThreads));
}

int float_pipes() { return tuning().float_pipes; }

}  // namespace pineon
