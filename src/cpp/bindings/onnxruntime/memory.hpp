// Allocators, and the descriptions of memory, which is always the CPU's.
#pragma once
#include <cstdint>
#include <string_view>

#include "bindings/onnxruntime/functions.hpp"

namespace pineon::ort {

struct MemoryInfo {
  int allocator_type = 0, memory_type = 0;
};

inline constexpr MemoryInfo kUsualMemory;

// Callers make their own, and call through ours, so this is how the interface lays out its first fields.
struct Allocator {
  uint32_t version;
  void* (*allocate)(Allocator* self, size_t bytes);
  void (*free)(Allocator* self, void* block);
  const MemoryInfo* (*info)(const Allocator* self);
};

// Never null.
void* allocated(Allocator& allocator, size_t bytes);
char* allocated_text(Allocator& allocator, std::string_view text);

}  // namespace pineon::ort
