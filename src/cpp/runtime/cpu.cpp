#include "pineon/cpu.hpp"

#include <sys/auxv.h>

#include <atomic>
#include <cstdio>
#include <cstring>

namespace pineon {
namespace {

constexpr Index KiB = 1024;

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

// The first line of a file that `format` matches, or nothing.
template <class T>
bool scan_file(const char* path, const char* format, T* value) {
  std::FILE* file = std::fopen(path, "re");
  if (!file) return false;
  bool found = false;
  for (char line[256]; !found && std::fgets(line, sizeof line, file);) found = std::sscanf(line, format, value) == 1;
  std::fclose(file);
  return found;
}

// On a machine of mixed cores this is the one that we are on. Any kernel is right on any of them.
unsigned part_number() {
#if defined(__aarch64__)
  if (constexpr unsigned long kCpuId = 1 << 11; getauxval(AT_HWCAP) & kCpuId) {
    uint64_t id;
    asm("mrs %0, midr_el1" : "=r"(id));
    return (id >> 24 & 0xFF) == 'A' ? id >> 4 & 0xFFF : 0;
  }
#endif
  unsigned part = 0;
  scan_file("/proc/cpuinfo", "CPU part : %x", &part);
  return part;
}

Core detect_core() {
  switch (part_number()) {
    case 0xD03:  // A53
    case 0xD04:  // A35
    case 0xD05:  // A55
      return Core::cortex_a53;
    case 0xD07:  // A57
    case 0xD08:  // A72
      return Core::cortex_a72;
    case 0xD0B:  // A76
    case 0xD0C:  // Neoverse N1
    case 0xD0D:  // A77
    case 0xD41:  // A78
      return Core::cortex_a76;
    default:
      return Core::any;
  }
}

// The sizes of the Pi that has this core; many kernels publish none.
Cpu typical(Isa isa, Core core) {
  if (core == Core::cortex_a53) return {isa, core, 32 * KiB, 0, 512 * KiB};
  if (core == Core::cortex_a76) return {isa, core, 64 * KiB, 512 * KiB, 2048 * KiB};
  return {isa, core, 32 * KiB, 0, 1024 * KiB};
}

Index cache_bytes(int index) {
  char path[64];
  std::snprintf(path, sizeof path, "/sys/devices/system/cpu/cpu0/cache/index%d/size", index);
  int kib = 0;
  return scan_file(path, "%dK", &kib) ? std::clamp(kib, 0, 65536) * KiB : 0;
}

Cpu detect() {
  Cpu found = typical(detect_isa(), detect_core());
  if (found.isa == Isa::scalar || found.core != Core::any) return found;
  const Index first = cache_bytes(0), second = cache_bytes(2), third = cache_bytes(3);
  if (first >= 16 * KiB && second >= 128 * KiB)
    found = {found.isa, found.core, first, third ? second : 0, third ? third : second};
  return found;
}

const Cpu detected = detect();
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

Cpu cpu() {
  Cpu assumed = assumed_core == detected.core ? detected : typical(detected.isa, assumed_core);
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
