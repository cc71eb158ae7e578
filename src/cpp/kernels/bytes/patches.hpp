// The left side of an 8-bit GEMM: for each pixel, all that it reads as one run of signed bytes.
#pragma once
#include "kernels/bytes/panel.hpp"
#include "pineon/kernels/gemm.hpp"

namespace pineon::PINEON_TARGET {
namespace {

// So many pixels pass each panel of weights while it is in the first cache, and hide the fetch of the next panel.
constexpr int kPatches = 64;

// A run's length with its padding of zeros.
template <int kGrain>
constexpr Index padded_depth(Index taps, Index depth) {
  return std::max<Index>(round_up(taps * depth, kGrain), 16);
}

template <int kGrain>
Index patch_scratch_bytes(Index taps, Index depth) {
  return kPatches * padded_depth<kGrain>(taps, depth);
}

using Block [[gnu::vector_size(16)]] = uint8_t;

template <class T>
void copy_signed(std::byte* to, const std::byte* from, Index count) {
  if (count < 16) return copy_few<kSignFlip<T>>(to, from, count);
  const auto load = [&](Index at) {
    Block block;
    std::memcpy(&block, from + at, 16);
    return block ^ uint8_t{kSignFlip<T>};
  };
  const auto store = [&](Index at, Block block) { std::memcpy(to + at, &block, 16); };
  const auto copy = [&](Index at) { store(at, load(at)); };
  Index at = 0;
  for (; at + 64 <= count; at += 64) {
    const Block a = load(at), b = load(at + 16), c = load(at + 32), d = load(at + 48);
    store(at, a), store(at + 16, b), store(at + 32, c), store(at + 48, d);
  }
  if (at == count) return;
  for (; at + 16 < count; at += 16) copy(at);
  copy(count - 16);
}

class Patches {
 public:
  enum class Taps { joined, may_stay_apart };

  // An int8 pixel that already is such a run stays where it lies, and so may taps that are whole vectors, as a run
  // each. There are runs for a multiple of 4 pixels.
  template <class T>
  Patches(const GemmCall& call, Index length, T, Taps rule = Taps::joined) : run_length_(length) {
    const bool are_runs = call.taps == 1 || (rule == Taps::may_stay_apart && call.depth % 16 == 0);
    if (std::is_signed_v<T> && are_runs && call.taps * call.depth == length) {
      runs_ = call.inputs, runs_of_pixel_ = call.taps, run_length_ = call.depth;
      return;
    }
    const Index pixels = round_up(call.pixels, 4), depth = call.depth, taps = call.taps;
    const std::byte* const* inputs = call.inputs;
    std::byte* run = call.scratch;
    for (Index pixel = 0; pixel < pixels; ++pixel, run += length) {
      copies_[pixel] = run;
      if (taps * depth < length) std::memset(run + length - 16, 0, 16);
    }
    // A tap at a time, so that the choice of how to copy is made outside the inner loop.
    for (Index tap = 0; tap < taps; ++tap, inputs += kPatches) {
      const auto copy_tap = [&](auto copy) {
        std::byte* to = call.scratch + tap * depth;
        for (Index pixel = 0; pixel < pixels; pixel += 2, to += 2 * length) {
          const std::byte *first = inputs[pixel], *second = inputs[pixel + 1];
          copy(to, first);
          copy(to + length, second);
        }
      };
      if (depth >= 8 && depth <= 16) {
        copy_tap([&](std::byte* to, const std::byte* from) { copy_few<kSignFlip<T>>(to, from, depth); });
      } else {
        copy_tap([&](std::byte* to, const std::byte* from) { copy_signed<T>(to, from, depth); });
      }
    }
    runs_ = copies_;
  }
  Patches(const Patches&) = delete;

  Index runs_of_pixel() const { return runs_of_pixel_; }
  Index run_length() const { return run_length_; }
  // A pixel's runs are kPatches apart.
  const std::byte* const* runs() const { return runs_; }
  const int8_t* operator[](Index pixel) const { return reinterpret_cast<const int8_t*>(runs_[pixel]); }

 private:
  const std::byte* const* runs_;
  Index runs_of_pixel_ = 1, run_length_;
  const std::byte* copies_[kPatches];
};

// The plain layout: each channel's weights in a row, as int16 with their zero point taken off.
template <int kChannels>
struct WideWeights {
  static Index panel_bytes(Index taps, Index depth) {
    return sizeof(PanelHead<kChannels>) + kChannels * padded_depth<16>(taps, depth) * sizeof(int16_t);
  }

  template <class T>
  static void pack(const Filter& filter, Range channels, std::byte* panel) {
    const Index taps = filter.taps.size(), length = padded_depth<16>(taps, filter.depth);
    pack_panel<kChannels>(filter, channels, kSignFlip<T>, panel, panel_bytes(taps, filter.depth),
                          [&](PanelHead<kChannels>& head, Index lane, const int8_t* weights) {
                            int16_t* row = head.template weights<int16_t>() + lane * length;
                            for (Index k = 0; k < taps * filter.depth; ++k)
                              row[k] = weights[k] - head.weight_zero[lane];
                          });
  }

  static void unpack(const std::byte* panel, Index lane, Index length, Range wanted, std::byte* to) {
    const auto& head = *reinterpret_cast<const PanelHead<kChannels>*>(panel);
    const int16_t* row = head.template weights<int16_t>() + lane * padded_depth<16>(1, length);
    for (Index k = wanted.begin; k < wanted.end; ++k) *to++ = static_cast<std::byte>(row[k] + head.weight_zero[lane]);
  }
};

}  // namespace
}  // namespace pineon::PINEON_TARGET
