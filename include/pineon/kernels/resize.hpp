// The kernels of resizing. Each makes one row, from tables that the operator has worked out.
#pragma once
#include "pineon/kernel.hpp"

namespace pineon {

// Picks scattered elements out of a row, one entry of 16 bytes at a time. Where every entry's elements lie within
// `registers` vectors (1, 2 or 4) an entry is one table look-up; with 0 registers they are loaded one by one.
struct Gather {
  static constexpr Index kBytes = 16;
  int registers;
  const int32_t* offsets;  // in bytes: of each entry's first vector, or with 0 registers of each element
  const uint8_t* lanes;    // 16 for each entry
};

// Copies `bytes` bytes of a gather of at least one register.
struct GatherKernel {
  static constexpr char kFamily[] = "resize_gather";
  Kernel id;
  void (*run)(const Gather& gather, const std::byte* row, Index bytes, std::byte* out);
};

// A weighted sum of rows. Strides are in bytes; dense rows are passed as one long pixel.
struct Blend {
  const std::byte* const* rows;
  const float* weights;
  Index taps, pixels, channels, in_stride, out_stride;
};

// Variants: "same" keeps a float type, "widen" takes 8-bit rows to float32, and "narrow" rounds float32 to 8 bits.
struct ResizeBlendKernel {
  static constexpr char kFamily[] = "resize_blend";
  Kernel id;
  void (*run)(const Blend& blend, std::byte* out);
};

// Resamples along a row whose pixels have at least one vector of channels. Tables hold `taps` values for each pixel.
struct Across {
  const int32_t* columns;
  const float* weights;
  Index taps, pixels, channels, in_stride, out_stride;
};

// The same for a dense row of fewer channels: each vector of output is `taps` entries, with a weight for each lane.
struct AcrossLanes {
  Gather gather;
  const float* weights;
  Index taps, elements;
};

struct AcrossKernel {
  static constexpr char kFamily[] = "resize_across";
  Kernel id;
  Index lanes;
  void (*channels)(const Across& across, const std::byte* row, std::byte* out);
  void (*gathered)(const AcrossLanes& across, const std::byte* row, std::byte* out);
};

// Bilinear sampling of bytes takes two steps. The first weighs two samples by `Shares`, which add up to 256, and is
// exact in 16 bits. The second takes their midpoint plus `tilt` / 32768 of half their difference, and rounds. The
// result is less than 1 from the true value.
struct Shares {
  uint8_t first, second;
};

// The memory that the next output row reads, for a kernel to prefetch while it works. Hardware prefetchers lose
// track of several short rows side by side, and cannot know which rows are skipped.
struct Upcoming {
  struct Span {
    const uint8_t *begin, *end;
  };
  Span spans[6];
  int count = 0;
};

struct RowPair {
  const uint8_t *top, *bottom;
  Shares shares;
  const Upcoming* upcoming;
};

// Any pixel format. An entry of the gather is the left samples of 8 output bytes and then the right ones.
struct BilinearLanesKernel {
  static constexpr char kFamily[] = "bilinear_lanes";
  Kernel id;
  void (*run)(const Gather& gather, const int16_t* tilts, RowPair rows, Index bytes, uint8_t* out);
};

// At least four pixels of 3 or 4 bytes, at any scale. It reads 8 bytes at each offset. The tables are in groups of
// four, of which the last ends on the last pixel and may overlap the one before; a spare group follows.
struct BilinearPixels {
  const uint32_t* offsets;
  const int16_t* tilts;  // 4 for each pixel
  uint8_t order[16];     // where each output byte is among four pixels of 4 bytes
  Index pixels, in_bytes, out_bytes;
};

struct BilinearPixelsKernel {
  static constexpr char kFamily[] = "bilinear_pixels";
  Kernel id;
  void (*run)(const BilinearPixels& job, RowPair rows, uint8_t* out);
};

// The same two steps as separate passes, so that enlarging does the first once for each input row. `across` takes
// pixels of 8 channels or more; `across_lanes` takes dense ones of any count, with a share for each lane of the gather.
// The int8 row offsets its 16-bit values by 128.
struct BilinearPassesKernel {
  static constexpr char kFamily[] = "bilinear_passes";
  static constexpr Index kLanes = 8;
  Kernel id;
  void (*across)(const int32_t* columns, const Shares* shares, Index pixels, Index channels, const uint8_t* row,
                 Index stride, uint16_t* out);
  void (*across_lanes)(const Gather& gather, const uint8_t* shares, Index entries, const uint8_t* row, uint16_t* out);
  void (*down)(const uint16_t* top, const uint16_t* bottom, int16_t tilt, Index pixels, Index channels, uint8_t* out,
               Index stride);
};

}  // namespace pineon
