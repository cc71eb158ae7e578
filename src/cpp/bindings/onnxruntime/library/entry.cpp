// A library that calls itself libonnxruntime.so. Once it is loaded, the dynamic linker gives it to whatever needs one.
//
// It holds only the table, which Python fills. That must outlast Python, since callers' static objects are released
// last.
#include <cstdint>

namespace {

constexpr uint32_t kNewestApi = 28;
constexpr int kFunctions = 424;

struct Base {
  const void* (*table)(uint32_t api);
  const char* (*version)();
};

}  // namespace

#pragma GCC visibility push(default)
extern "C" {

void* pineon_functions[kFunctions];

// A later version only appends functions, so one table serves all the earlier ones.
const Base* OrtGetApiBase() {
  static constexpr Base kBase{
      [](uint32_t api) -> const void* { return api >= 1 && api <= kNewestApi ? pineon_functions : nullptr; },
      [] { return "1.28.2"; }};
  return &kBase;
}
}
#pragma GCC visibility pop
