#include "pineon/cpu.hpp"

#include <sys/auxv.h>

#include <atomic>

#include "cpu/cores.hpp"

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
std::atomic<Core> assumed_core{detected.core};

}  // namespace

const char* name_of(Isa isa) {
  constexpr const char* names[] = {"scalar", "neon", "neon-v8.2"};
  return names[static_cast<int>(isa)];
}

const char* name_of(Core core) {
  constexpr const char* names[] = {"generic", "cortex-a53", "cortex-a72", "cortex-a76"};
  return names[static_cast<int>(core)];
}

const Cpu& detected_cpu() { return detected; }

const std::vector<int>& little_cores() { return survey.little; }

Cpu cpu() {
  Cpu assumed = assumed_core == detected.core ? detected : typical_cpu(detected.isa, assumed_core);
  assumed.isa = assumed_isa;
  return assumed;
}

void assume_cpu(Isa isa, Core core) {
  assumed_isa = std::min(isa, detected.isa);
  assumed_core = core;
}

Index cache_share(int threads) {
  const Cpu assumed = cpu();
  return std::max(assumed.own_l2_bytes, assumed.shared_cache_bytes / std::clamp(threads, 1, 4));
}

}  // namespace pineon
