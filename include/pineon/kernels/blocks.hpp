// Products of weights in blocks of 32 small integers, the *steps*, by rows that are rounded to 8 bits in such blocks.
//
// For each block in turn, a sum of products is exact. It is multiplied by the weights' scale, and added to the total
// times the row's. One row and many do just that, so a row's bits do not depend on the rows beside it.
#pragma once

#include <span>

#include "pineon/kernel.hpp"

namespace pineon {

constexpr Index kBlockDepth = 32, kBlockWords = kBlockDepth / 4;
constexpr Index kPanelChannels = 8, kStripChannels = 32, kGroupRows = 4;

// A weight is `step * scale + minimum`. This is how a run of blocks states those, for each channel of a panel.
enum class Grid : uint8_t {
  half,              // a float16 scale
  half_and_minimum,  // and a float16 value of the lowest step
  six_bit_factors,   // both of those, and for each of 8 blocks a factor on each. The second is taken away
  byte_factors,      // a float16 scale, and a signed factor on it for each half of 8 blocks
  single,            // a float32 scale
  single_and_zero,   // and the step, counted from the lowest, that stands for 0
};

// Some bits of each byte of one of eight values, and their place in one of the *planes* that those are packed into.
struct Field {
  uint8_t value, value_bit, plane, plane_bit, count;
};

// A value lies at the top of its byte, so most need only a mask.
inline constexpr Field kFourBitFields[] = {{0, 4, 0, 0, 4}, {1, 4, 1, 0, 4}, {2, 4, 2, 0, 4}, {3, 4, 3, 0, 4},
                                           {4, 4, 0, 4, 4}, {5, 4, 1, 4, 4}, {6, 4, 2, 4, 4}, {7, 4, 3, 4, 4}};
inline constexpr Field kFiveBitFields[] = {{0, 3, 0, 3, 5}, {1, 3, 1, 3, 5}, {2, 3, 2, 3, 5}, {3, 3, 3, 3, 5},
                                           {4, 3, 4, 3, 5}, {5, 5, 0, 0, 3}, {5, 3, 3, 0, 2}, {6, 5, 1, 0, 3},
                                           {6, 3, 4, 0, 2}, {7, 5, 2, 0, 3}, {7, 4, 3, 2, 1}, {7, 3, 4, 2, 1}};
inline constexpr Field kSixBitFields[] = {{0, 2, 0, 2, 6}, {1, 2, 1, 2, 6}, {2, 2, 2, 2, 6}, {3, 6, 0, 0, 2},
                                          {3, 4, 1, 0, 2}, {3, 2, 2, 0, 2}, {4, 2, 3, 2, 6}, {5, 2, 4, 2, 6},
                                          {6, 2, 5, 2, 6}, {7, 6, 3, 0, 2}, {7, 4, 4, 0, 2}, {7, 2, 5, 0, 2}};
inline constexpr Field kEightBitFields[] = {{0, 0, 0, 0, 8}, {1, 0, 1, 0, 8}, {2, 0, 2, 0, 8}, {3, 0, 3, 0, 8},
                                            {4, 0, 4, 0, 8}, {5, 0, 5, 0, 8}, {6, 0, 6, 0, 8}, {7, 0, 7, 0, 8}};

constexpr std::span<const Field> fields_of(int bits) {
  using Fields = std::span<const Field>;
  return bits == 4   ? Fields(kFourBitFields)
         : bits == 5 ? Fields(kFiveBitFields)
         : bits == 6 ? Fields(kSixBitFields)
                     : Fields(kEightBitFields);
}

// A panel is runs, which are read strictly in order. A run is its head and then its blocks, and a block is `bits`
// planes of a word for each channel. Its eight values are then words of four signed steps.
//
// A head is each channel's scale, then any float16 minimums, and then vectors of 16 bytes: a zero point, or two factors
// for each block. Byte `2 * factor + channel / 4` of word `channel % 4` is one. Those of six bits are packed as steps.
struct BlockFormat {
  int bits;
  Grid grid;

  constexpr Index blocks() const { return grid == Grid::six_bit_factors || grid == Grid::byte_factors ? 8 : 1; }
  constexpr int scales() const { return grid == Grid::byte_factors ? 2 : 1; }  // of a block
  constexpr bool has_minimums() const {
    return grid != Grid::half && grid != Grid::byte_factors && grid != Grid::single;
  }
  constexpr Index head_bytes() const {
    constexpr Index kBytes[] = {16, 32, 32 + 6 * 16, 16 + 8 * 16, 32, 32 + 16};
    return kBytes[int(grid)];
  }
  constexpr Index block_bytes() const { return bits * 4 * kPanelChannels; }
  constexpr Index run_bytes() const { return head_bytes() + blocks() * block_bytes(); }

  // Many rows share a *staged* block: for each of its scales, those and a kernel's own eight floats; any minimums; and
  // then the steps as bytes, in words for each channel.
  constexpr Index staged_floats() const { return (2 * scales() + has_minimums()) * kPanelChannels; }
  constexpr Index staged_bytes() const { return 4 * staged_floats() + kBlockDepth * kPanelChannels; }

  constexpr bool operator==(const BlockFormat&) const = default;
};

// Rounded rows lie in groups of kGroupRows, and those that are left over each alone. For each block, a group has its
// rows' scales, then the sums of their values, and then each row's steps, from -127 to 127.
constexpr Index kRoundedBytes = 8 + kBlockDepth;

struct StagedProduct {
  const std::byte *staged, *group;  // the panels lie one after another
  Index panels, blocks;
  float* totals;  // rows of kStripChannels
  bool adds;      // to what they hold
};

struct BlockKernel {
  static constexpr char kFamily[] = "blocks";
  Kernel id;
  BlockFormat format;
  float multiply_adds_per_cycle;  // about, for many rows
  void (*multiply_row)(const std::byte* panels, Index count, Index runs, const std::byte* row, float* totals);
  void (*stage)(const std::byte* runs, Index count, std::byte* staged);
  void (*multiply_group)(const StagedProduct& product);
};

// Up to kGroupRows rows of whole blocks. With `gains`, each is first divided by the root of its mean square.
struct Rounding {
  const float* x;
  Index stride, rows, blocks;  // the stride is in floats
  const float* gains;
  float epsilon;
  std::byte* to;  // the first block of a whole group, or of the first row that is alone
  Index row_bytes;
};

// `rows` of `channels` totals, each plus its bias and then its residual, where there are any.
struct Finishing {
  const float *totals, *biases, *residuals;
  float* y;
  Index rows, channels, stride;  // of `residuals` and `y`, in floats
};

// What goes before and after such a product.
struct RoundingKernel {
  static constexpr char kFamily[] = "rounding";
  Kernel id;
  void (*round)(const Rounding& rounding);
  void (*finish)(const Finishing& finishing);
  // `gates` become their activation times `values`. `count` is a multiple of kStripChannels.
  using Gate = void (*)(float* gates, const float* values, Index count);
  Gate silu, gelu_tanh;
};

}  // namespace pineon
