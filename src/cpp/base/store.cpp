#include "pineon/store.hpp"

#include <malloc.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cstdlib>
#include <cstring>

#include "pineon/memory.hpp"

namespace pineon {

Entry::Entry(std::string format, Index size, const std::function<void(std::byte*)>& fill) : format_(std::move(format)) {
  // calloc leaves a large block's pages untouched, so memory grows only as fast as it is filled.
  void* memory = size < 0 ? nullptr : std::calloc(size_t(size) + kCacheLine, 1);
  if (!memory) throw std::bad_alloc();
  owner_ = std::shared_ptr<void>(memory, std::free);
  std::byte* first = static_cast<std::byte*>(memory) + kCacheLine - reinterpret_cast<uintptr_t>(memory) % kCacheLine;
  bytes_ = {first, size_t(size)};
  fill(first);
}

SharedEntry Packings::find(std::string_view format) const {
  const auto found = std::ranges::find(entries, format, &Entry::format);
  return found == entries.end() ? nullptr : *found;
}

void give_back(std::span<const std::byte> bytes) {
  static const uintptr_t page = sysconf(_SC_PAGESIZE);
  const auto address = reinterpret_cast<uintptr_t>(bytes.data());
  const uintptr_t first = (address + page - 1) / page * page, end = (address + bytes.size()) / page * page;
  if (first < end) madvise(reinterpret_cast<void*>(first), end - first, MADV_DONTNEED);
}

void give_back_free_heap() {
#if defined(__GLIBC__)
  malloc_trim(0);
#endif
}

SharedEntry hold(std::span<const std::byte> bytes, Packings& packings) {
  constexpr size_t kStep = 1 << 20;
  packings.entries.reserve(packings.entries.size() + 1);  // nothing may fail once bytes are consumed
  return packings.entries.emplace_back(std::make_shared<Entry>("", bytes.size(), [&](std::byte* to) {
    packings.has_consumed = packings.may_consume;
    for (size_t done = 0; done < bytes.size(); done += kStep) {
      const size_t end = std::min(done + kStep, bytes.size());
      std::memcpy(to + done, bytes.data() + done, end - done);
      if (packings.may_consume) give_back(bytes.first(end));
    }
  }));
}

}  // namespace pineon
