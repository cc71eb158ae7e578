// Nearest-neighbour rows of small pixels, by table look-up.
#include "kernels/gather.hpp"

#if defined(PINEON_WIDE_LOOKUPS)
namespace pineon::PINEON_TARGET {
namespace {

void gather_row(const Gather& table, const std::byte* row, Index bytes, std::byte* out) {
  const Gather gather = table;
  with_registers(gather.registers, [&](auto registers) PINEON_INLINE_LAMBDA {
    const Index whole = bytes / Gather::kBytes;
    for (Index entry = 0; entry < whole; ++entry)
      vst1q_u8(reinterpret_cast<uint8_t*>(out) + entry * Gather::kBytes,
               gathered<uint8x16_t, registers>(gather, entry, row));
    if (const Index rest = bytes % Gather::kBytes) {
      const uint8x16_t last = gathered<uint8x16_t, registers>(gather, whole, row);
      std::memcpy(out + bytes - rest, &last, rest);
    }
  });
}

constexpr GatherKernel kGather[] = {{{GatherKernel::kFamily, "16", kIsa, DType::u8}, gather_row}};
PINEON_KERNELS(kGather);

}  // namespace
}  // namespace pineon::PINEON_TARGET
#endif
