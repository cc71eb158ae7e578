#include "cpu/cores.hpp"

#include <sys/auxv.h>

#include <cstdio>
#include <cstring>

#include "cpu/tuning.hpp"

namespace pineon {
namespace {

constexpr Index KiB = 1024;
constexpr unsigned kArm = 'A';

struct Processor {
  int number = 0;
  unsigned maker = 0, part = 0;
  int capacity = 0;  // 1024 for the fastest, where Linux says

  const Core& core() const {
    for (const Core& row : kCores)
      if (maker == kArm && part && std::ranges::count(row.parts, part)) return row;
    return kCores[0];
  }

  // Some little cores have no row of their own.
  bool in_order() const {
    constexpr unsigned kA7 = 0xC07, kA510 = 0xD46, kA520 = 0xD80;
    return core().is_in_order || (maker == kArm && (part == kA7 || part == kA510 || part == kA520));
  }
};

template <class Visit>
void for_lines(const std::string& path, Visit visit) {
  std::FILE* file = std::fopen(path.c_str(), "re");
  if (!file) return;
  for (char line[256]; std::fgets(line, sizeof line, file);) visit(line);
  std::fclose(file);
}

// The number that a file begins with, or 0.
int number_in(const std::string& path) {
  int number = 0;
  for_lines(path, [&](const char* line) { std::sscanf(line, "%9d", &number); });
  return std::max(number, 0);
}

std::string folder_of(const std::string& root, const Processor& processor) {
  return root + "/sys/devices/system/cpu/cpu" + std::to_string(processor.number);
}

// Only Arm's kernels list a part for each processor.
std::vector<Processor> list_processors(const std::string& root) {
  std::vector<Processor> found;
  Processor next{0, kArm};
  for_lines(root + "/proc/cpuinfo", [&](const char* line) {
    std::sscanf(line, "processor : %9d", &next.number);
    std::sscanf(line, "CPU implementer : %8x", &next.maker);
    if (std::sscanf(line, "CPU part : %8x", &next.part) == 1) found.push_back(next);
  });
  for (Processor& processor : found) processor.capacity = number_in(folder_of(root, processor) + "/cpu_capacity");
  return found;
}

// For a sandbox or an emulator that shows no Arm processors.
Processor ask_this_core() {
#if defined(__aarch64__)
  if (constexpr unsigned long kCpuId = 1 << 11; getauxval(AT_HWCAP) & kCpuId) {
    uint64_t id;
    asm("mrs %0, midr_el1" : "=r"(id));
    return {0, unsigned(id >> 24 & 0xFF), unsigned(id >> 4 & 0xFFF)};
  }
#endif
  return {};
}

// Many kernels publish no sizes, or only the first level's.
void read_caches(const std::string& folder, Cpu& cpu) {
  Index bytes[4] = {};
  bool second_is_shared = false;
  for (int index = 0; index < 4; ++index) {
    const std::string cache = folder + "/cache/index" + std::to_string(index);
    const int level = number_in(cache + "/level");
    if (level < 1 || level > 3) continue;
    bool holds_data = true;
    for_lines(cache + "/type", [&](const char* line) { holds_data = line[0] != 'I'; });
    if (holds_data) bytes[level] = std::min(number_in(cache + "/size"), 65536) * KiB;
    if (level == 2)
      for_lines(cache + "/shared_cpu_list", [&](const char* line) { second_is_shared = std::strpbrk(line, "-,"); });
  }
  if (second_is_shared) bytes[3] = 0;  // bands are sized for the nearest cache that the cores share
  if (bytes[1] >= 16 * KiB) cpu.l1_bytes = bytes[1];
  if (bytes[2] < 64 * KiB) return;
  cpu.own_l2_bytes = bytes[3] ? bytes[2] : 0;
  cpu.shared_cache_bytes = std::max(bytes[2], bytes[3]);
}

}  // namespace

Cpu typical_cpu(Isa isa, const Core& core) {
  return {isa, &core, core.l1_kib * KiB, core.own_l2_kib * KiB, core.shared_kib * KiB};
}

Survey survey_cores(Isa isa, const std::string& root) {
  const std::vector<Processor> all = list_processors(root);
  if (all.empty()) return {typical_cpu(isa, ask_this_core().core()), {}};
  const Processor& big =
      *std::ranges::max_element(all, {}, [](const Processor& p) { return std::pair(!p.in_order(), p.capacity); });
  Survey survey{typical_cpu(isa, big.core()), {}};
  read_caches(folder_of(root, big), survey.big);
  for (const Processor& processor : all) {
    if (processor.in_order() > big.in_order() || (processor.capacity && 2 * processor.capacity < big.capacity))
      survey.little.push_back(processor.number);
  }
  return survey;
}

}  // namespace pineon
