// What the 8-bit convolution kernels of every instruction set share: a panel's head, and how weights reach a packer.
#pragma once
#include <cstring>
#include <type_traits>

#include "pineon/kernels/signed_filter.hpp"
#include "pineon/memory.hpp"

namespace pineon::PINEON_TARGET {
namespace {

template <class T>
constexpr DType kByteType = std::is_signed_v<T> ? DType::i8 : DType::u8;

// What takes a T to int8 when subtracted, or equally when applied with xor.
template <class T>
constexpr int kSignFlip = std::is_signed_v<T> ? 0 : 0x80;

inline ByteRange byte_range(const OutputRange& range) {
  return {range.output_zero, static_cast<int32_t>(range.low), static_cast<int32_t>(range.high)};
}

// The packed weights follow it. Lanes past the last channel hold zeros.
template <int kChannels>
struct alignas(16) PanelHead {
  int32_t bias[kChannels], multiplier[kChannels];
  int8_t shift[kChannels], weight_zero[kChannels];
  bool raw;  // the output is the int32 sums themselves
  bool shifts, has_weight_zeros, weight_zeros_differ;
  bool fits_16_bits;  // whatever the input, every sum does once it is scaled and has the zero point
  bool wide;          // depthwise weights are int16

  template <class W = int8_t>
  W* weights() const {
    return reinterpret_cast<W*>(const_cast<PanelHead*>(this) + 1);
  }
  Index output_size() const { return raw ? 4 : 1; }
};

// With kHasNarrow, a whole panel's weights may be int8, and those of any other must be wide.
template <int kChannels, bool kHasNarrow = false>
bool is_sound_panel(const std::byte* panel, Index channels, bool raw) {
  using Head = PanelHead<kChannels>;
  constexpr int kLargestShift = 10;
  const auto& head = *reinterpret_cast<const Head*>(panel);
  const std::span flags(panel + offsetof(Head, raw), panel + offsetof(Head, wide) + 1);
  for (std::byte flag : flags)
    if (flag > std::byte{1}) return false;
  for (int8_t shift : head.shift)
    if (shift < 0 || shift > kLargestShift) return false;
  return head.raw == raw && (!kHasNarrow || head.wide || channels == kChannels);
}

// Clears a panel and fills its head. `place(head, lane, weights)` lays out one channel's signed weights, which are
// followed by at least 16 zeros.
template <int kChannels, class Place>
void pack_panel(const Filter& filter, Range channels, int input_offset, std::byte* panel, Index bytes, Place place) {
  std::memset(panel, 0, bytes);
  auto& head = *reinterpret_cast<PanelHead<kChannels>*>(panel);
  const Index padded = filter.depth * static_cast<Index>(filter.taps.size()) + 16;
  const Bytes buffer(padded);
  std::memset(buffer.data(), 0, padded);
  head.raw = !filter.multipliers;
  head.fits_16_bits = true;
  for (Index lane = 0; lane < channels.size(); ++lane) {
    const SignedChannel channel = read_channel(filter, channels.begin + lane, input_offset, buffer.data<int8_t>());
    head.bias[lane] = channel.bias;
    head.multiplier[lane] = channel.rescale.multiplier;
    head.shift[lane] = static_cast<int8_t>(channel.rescale.shift);
    head.weight_zero[lane] = static_cast<int8_t>(channel.zero);
    head.fits_16_bits &= channel.largest_sum * channel.rescale.multiplier < (INT16_MAX - UINT8_MAX) * 0x1p31;
    head.shifts |= channel.rescale.shift != 0;
    head.has_weight_zeros |= channel.zero != 0;
    head.weight_zeros_differ |= channel.zero != head.weight_zero[0];
    place(head, lane, buffer.data<int8_t>());
  }
}

// Calls `visit(head, first channel, channel count)` on each of a call's panels.
template <int kChannels, class Visit>
void for_panels(const std::byte* panels, Index panel_bytes, Index channels, Visit visit) {
  for (Index first = 0; first < channels; first += kChannels, panels += panel_bytes)
    visit(*reinterpret_cast<const PanelHead<kChannels>*>(panels), first, std::min<Index>(kChannels, channels - first));
}

// Copies 1 to 16 bytes without a call, by two moves that may overlap, and applies xor with kFlip.
template <int kFlip = 0>
void copy_few(void* to, const void* from, Index count) {
  const auto both_ends = [&]<class Word>(Word word) {
    for (const Index at : {Index{0}, count - Index{sizeof word}}) {
      std::memcpy(&word, static_cast<const char*>(from) + at, sizeof word);
      word ^= static_cast<Word>(0x0101010101010101u * kFlip);
      std::memcpy(static_cast<char*>(to) + at, &word, sizeof word);
    }
  };
  if (count >= 8) return both_ends(uint64_t{});
  if (count >= 4) return both_ends(uint32_t{});
  if (count >= 2) return both_ends(uint16_t{});
  both_ends(uint8_t{});
}

}  // namespace
}  // namespace pineon::PINEON_TARGET
