#include "operators/language/block_encodings.hpp"

#include <cstring>

namespace pineon {
namespace {

// A link between stored bytes and a run's, which is a read if `Byte` is const.
template <class Byte>
struct Link {
  static constexpr bool kReads = std::is_const_v<Byte>;

  static void bytes(Byte* stored, void* own, size_t size) {
    if constexpr (kReads)
      std::memcpy(own, stored, size);
    else
      std::memcpy(stored, own, size);
  }

  // `count` bits of each byte of a word.
  template <class Word>
  [[gnu::always_inline]] static void bits(Byte* stored, int stored_bit, Word& own, int own_bit, int count) {
    const Word mask = Word(0x01010101u * ((1u << count) - 1));
    Word word;
    std::memcpy(&word, stored, sizeof word);
    if constexpr (kReads) {
      own |= (word >> stored_bit & mask) << own_bit;
    } else {
      word |= (own >> own_bit & mask) << stored_bit;
      std::memcpy(stored, &word, sizeof word);
    }
  }

  static void words(Byte* stored, int stored_bit, uint32_t* own, int own_bit, int count, int words = kBlockWords) {
    for (int n = 0; n < words; ++n) bits(stored + 4 * n, stored_bit, own[n], own_bit, count);
  }

  // The top bit of 32 steps, from as many bits in a row.
  static void fifth_bits(Byte* stored, uint32_t* steps) {
    uint32_t flags = 0;
    for (int n = 0; n < kBlockWords; ++n) flags |= (steps[n] >> 7 & 0x01010101) * 0x10204080 >> 28 << 4 * n;
    bytes(stored, &flags, 4);
    for (int n = 0; n < kBlockWords; ++n) steps[n] |= ((flags >> 4 * n & 15) * 0x00204081 & 0x01010101) << 7;
  }

  // Two neighbours to a byte, the first in its low half.
  static void pairs(Byte* stored, uint32_t* steps) {
    for (int n = 0; n < kBlockWords; ++n) {
      const uint32_t halves = (steps[n] >> 4 | steps[n] >> 8) & 0x00FF00FF;
      uint16_t four = halves | halves >> 8;
      bytes(stored + 2 * n, &four, 2);
      const uint32_t apart = (four | uint32_t{four} << 8) & 0x00FF00FF;
      steps[n] = (apart << 4 | apart << 8) & 0xF0F0F0F0;
    }
  }
};

// Q4_0, Q4_1, Q5_0, Q5_1 and Q8_0.
template <class Byte>
void link_one_block(const BlockFormat& format, Byte* stored, BlockRun& run) {
  using L = Link<Byte>;
  uint32_t* steps = run.steps[0];
  L::bytes(stored, run.scale, 2), stored += 2;
  if (format.has_minimums()) L::bytes(stored, run.minimum, 2), stored += 2;
  if (format.bits == 8) {
    run.flip_signs(format), L::bytes(stored, steps, kBlockDepth), run.flip_signs(format);
    return;
  }
  if (format.bits == 5) L::fifth_bits(stored, steps), stored += 4;
  L::words(stored, 0, steps, 8 - format.bits, 4, 4), L::words(stored, 4, steps + 4, 8 - format.bits, 4, 4);
}

// Q4_K and Q5_K. The last four factors have their high bits on top of the first four.
template <class Byte>
void link_six_bit_factors(const BlockFormat& format, Byte* stored, BlockRun& run) {
  using L = Link<Byte>;
  L::bytes(stored, run.scale, 2), L::bytes(stored + 2, run.minimum, 2);
  for (int n = 0; n < 8; ++n) {
    const int block = n % 4, which = n / 4;
    L::bits(stored + 4 + n, 0, run.factors[block][which], 2, 6);
    L::bits(stored + 12 + block, 4 * which, run.factors[4 + block][which], 2, 4);
    L::bits(stored + 4 + n, 6, run.factors[4 + block][which], 6, 2);
  }
  Byte *high = stored + 16, *low = high + (format.bits - 4) * 32;
  for (int block = 0; block < 8; ++block) {
    L::words(low + block / 2 * 32, block % 2 * 4, run.steps[block], 8 - format.bits, 4);
    if (format.bits == 5) L::words(high, block, run.steps[block], 7, 1);
  }
}

// Q6_K.
template <class Byte>
void link_byte_factors(Byte* stored, BlockRun& run) {
  using L = Link<Byte>;
  for (int block = 0; block < 8; ++block) {
    const int half = block / 4, quarter = block % 4;
    L::words(stored + half * 64 + quarter % 2 * 32, quarter / 2 * 4, run.steps[block], 2, 4);
    L::words(stored + 128 + half * 32, 2 * quarter, run.steps[block], 6, 2);
  }
  L::bytes(stored + 192, run.factors, 16), L::bytes(stored + 208, run.scale, 2);
}

template <class Byte>
void link_stored(const BlockFormat& format, Byte* stored, BlockRun& run) {
  switch (format.grid) {
    case Grid::half:
    case Grid::half_and_minimum:
      return link_one_block(format, stored, run);
    case Grid::six_bit_factors:
      return link_six_bit_factors(format, stored, run);
    case Grid::byte_factors:
      return link_byte_factors(stored, run);
    default:
      format.bits == 4 ? Link<Byte>::pairs(stored, run.steps[0]) : Link<Byte>::bytes(stored, run.steps, kBlockDepth);
  }
}

template <class Byte>
void link_head(const BlockFormat& format, Byte* head, Index lane, BlockRun& run) {
  using L = Link<Byte>;
  const bool is_single = format.grid == Grid::single || format.grid == Grid::single_and_zero;
  is_single ? L::bytes(head + 4 * lane, run.scale, 4) : L::bytes(head + 2 * lane, run.scale, 2);
  if (format.has_minimums() && !is_single) L::bytes(head + 16 + 2 * lane, run.minimum, 2);
  Byte* factors = head + lane % 4 * 4 + lane / 4;
  if (format.grid == Grid::single_and_zero) L::bytes(factors + 32, run.factors, 1);
  for (int which = 0; which < 2 && format.blocks() > 1; ++which, factors += 2) {
    if (format.grid == Grid::byte_factors) {
      for (int block = 0; block < 8; ++block) L::bytes(factors + 16 + 16 * block, &run.factors[block][which], 1);
    } else {
      for (const Field& field : kSixBitFields)
        L::bits(factors + 32 + 16 * field.plane, field.plane_bit, run.factors[field.value][which], field.value_bit,
                field.count);
    }
  }
}

template <int kBits, class Byte>
void link_steps(Byte* planes, Index blocks, BlockRun& run) {
  for (Index block = 0; block < blocks; ++block, planes += kBits * 32) {
#pragma GCC unroll 12
    for (const Field& field : fields_of(kBits))
      Link<Byte>::bits(planes + 32 * field.plane, field.plane_bit, run.steps[block][field.value], field.value_bit,
                       field.count);
  }
}

// A panel's steps are signed.
template <class Byte>
void link_packed(const BlockFormat& format, Byte* packed, Index lane, BlockRun& run) {
  link_head(format, packed, lane, run);
  const auto link = format.bits == 4   ? link_steps<4, Byte>
                    : format.bits == 5 ? link_steps<5, Byte>
                    : format.bits == 6 ? link_steps<6, Byte>
                                       : link_steps<8, Byte>;
  if (!Link<Byte>::kReads) run.flip_signs(format);
  link(packed + format.head_bytes() + 4 * lane, format.blocks(), run);
  if (Link<Byte>::kReads) run.flip_signs(format);
}

}  // namespace

void BlockRun::clear(const BlockFormat& format) {
  std::memset(factors, 0, sizeof factors);
  for (Index block = 0; block < format.blocks(); ++block) std::memset(steps[block], 0, kBlockDepth);
}

void BlockRun::flip_signs(const BlockFormat& format) {
  for (Index block = 0; block < format.blocks(); ++block)
    for (uint32_t& word : steps[block]) word ^= 0x80808080;
}

Index stored_bytes(const BlockFormat& format) {
  const bool holds_scales = format.grid != Grid::single && format.grid != Grid::single_and_zero;
  return (format.run_bytes() - (holds_scales ? 0 : format.head_bytes())) / kPanelChannels;
}

void read_stored(const BlockFormat& format, const std::byte* stored, BlockRun& run) {
  link_stored(format, stored, run);
}
void write_stored(const BlockFormat& format, BlockRun& run, std::byte* stored) { link_stored(format, stored, run); }

void read_packed(const BlockFormat& format, const std::byte* packed, Index lane, BlockRun& run) {
  link_packed(format, packed, lane, run);
}
void write_packed(const BlockFormat& format, BlockRun& run, Index lane, std::byte* packed) {
  link_packed(format, packed, lane, run);
}

}  // namespace pineon
