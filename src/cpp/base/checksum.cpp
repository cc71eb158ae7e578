#include <sys/auxv.h>

#include <array>
#include <cstring>

#include "pineon/store.hpp"

namespace pineon {
namespace {

constexpr int kLanes = 4;

template <class Step>
[[gnu::always_inline]] inline uint32_t in_lanes(std::span<const std::byte> bytes, Step step) {
  uint32_t lanes[kLanes] = {~0u, ~0u, ~0u, ~0u};
  const auto take = [&](const std::byte* block) __attribute__((always_inline)) {
#pragma GCC unroll 4
    for (int n = 0; n < kLanes; ++n) {
      uint64_t word;
      std::memcpy(&word, block + n * sizeof word, sizeof word);
      lanes[n] = step(lanes[n], word);
    }
  };
  std::byte last[kLanes * sizeof(uint64_t)] = {};
  const size_t whole = bytes.size() / sizeof last * sizeof last;
  for (size_t at = 0; at < whole; at += sizeof last) take(bytes.data() + at);
  std::ranges::copy(bytes.subspan(whole), last);
  take(last);
  uint32_t total = step(~0u, bytes.size());
  for (uint32_t lane : lanes) total = step(total, lane);
  return ~total;
}

uint32_t by_tables(std::span<const std::byte> bytes) {
  // tables[n][byte] is the CRC of that byte and n zeros.
  static const auto tables = [] {
    constexpr uint32_t kCastagnoli = 0x82F63B78;
    std::array<std::array<uint32_t, 256>, 8> made;
    for (uint32_t byte = 0; byte < 256; ++byte) {
      uint32_t crc = byte;
      for (auto& table : made) {
        for (int bit = 0; bit < 8; ++bit) crc = crc >> 1 ^ (crc & 1 ? kCastagnoli : 0);
        table[byte] = crc;
      }
    }
    return made;
  }();
  return in_lanes(bytes, [](uint32_t crc, uint64_t word) {
    word ^= crc;
    uint32_t next = 0;
#pragma GCC unroll 8
    for (int n = 0; n < 8; ++n) next ^= tables[7 - n][word >> 8 * n & 0xFF];
    return next;
  });
}

#if defined(__aarch64__)
bool has_instruction() {
  constexpr unsigned long kCrc = 1 << 7;
  return getauxval(AT_HWCAP) & kCrc;
}

[[gnu::noinline]] uint32_t by_crc_instruction(std::span<const std::byte> bytes) {
  return in_lanes(bytes, [](uint32_t crc, uint64_t word) {
    asm(".arch_extension crc\n crc32cx %w0, %w0, %1" : "+r"(crc) : "r"(word));
    return crc;
  });
}
#elif defined(__x86_64__)
bool has_instruction() { return __builtin_cpu_supports("sse4.2"); }

uint32_t by_crc_instruction(std::span<const std::byte> bytes) {
  return in_lanes(bytes, [](uint64_t crc, uint64_t word) {
    asm("crc32q %1, %0" : "+r"(crc) : "r"(word));
    return uint32_t(crc);
  });
}
#endif

}  // namespace

uint32_t checksum(std::span<const std::byte> bytes) {
#if defined(__aarch64__) || defined(__x86_64__)
  if (has_instruction()) return by_crc_instruction(bytes);
#endif
  return by_tables(bytes);
}

}  // namespace pineon
