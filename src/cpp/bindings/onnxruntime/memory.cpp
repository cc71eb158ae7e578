#include "bindings/onnxruntime/memory.hpp"

#include <cstdlib>

#include "pineon/memory.hpp"

namespace pineon::ort {
namespace {

constexpr char kCpu[] = "Cpu";
constexpr uint32_t kFirstVersion = 1;  // which tells callers that no later fields follow

Allocator usual_allocator{kFirstVersion,
                          [](Allocator*, size_t bytes) {
                            void* block;
                            return posix_memalign(&block, kCacheLine, bytes) ? nullptr : block;
                          },
                          [](Allocator*, void* block) { std::free(block); },
                          [](const Allocator*) { return &kUsualMemory; }};

}  // namespace

void* allocated(Allocator& allocator, size_t bytes) {
  void* block = allocator.allocate(&allocator, std::max<size_t>(bytes, 1));
  if (!block) refuse("there is no memory for " + std::to_string(bytes) + " bytes", Code::fail);
  return block;
}

char* allocated_text(Allocator& allocator, std::string_view text) {
  auto* copy = static_cast<char*>(allocated(allocator, text.size() + 1));
  copy[text.copy(copy, text.size())] = '\0';
  return copy;
}

void add_memory(Functions& f) {
  f.add("GetAllocatorWithDefaultOptions", [](Allocator*& out) { out = &usual_allocator; });
  f.add("AllocatorAlloc", [](Allocator& allocator, size_t bytes, void*& out) { out = allocated(allocator, bytes); });
  f.add("AllocatorFree", [](Allocator& allocator, void* block) { allocator.free(&allocator, block); });
  f.add("AllocatorGetInfo",
        [](const Allocator& allocator, const MemoryInfo*& out) { out = allocator.info(&allocator); });

  f.add("CreateCpuMemoryInfo", [](int allocator_type, int memory_type, MemoryInfo*& out) {
    out = new MemoryInfo{allocator_type, memory_type};
  });
  f.add("CreateMemoryInfo", [](const char& name, int allocator_type, int, int memory_type, MemoryInfo*& out) {
    if (std::string_view(&name) != kCpu)
      refuse("pineon has only the memory 'Cpu', and not '" + std::string(&name) + "'");
    out = new MemoryInfo{allocator_type, memory_type};
  });
  f.add("MemoryInfoGetName", [](const MemoryInfo&, const char*& out) { out = kCpu; });
  f.add("MemoryInfoGetId", [](const MemoryInfo&, int& out) { out = 0; });
  f.add("MemoryInfoGetType", [](const MemoryInfo& info, int& out) { out = info.allocator_type; });
  f.add("MemoryInfoGetMemType", [](const MemoryInfo& info, int& out) { out = info.memory_type; });
  f.add_plain("MemoryInfoGetDeviceType", +[](const MemoryInfo*, int* out) { *out = 0; });
  f.add_release<MemoryInfo>("ReleaseMemoryInfo");
}

}  // namespace pineon::ort
