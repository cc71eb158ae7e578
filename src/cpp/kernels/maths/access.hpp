// How stored elements become numbers and back. `load` and `store` touch `count` elements, from 1 to a whole Value.
#pragma once
#include "kernels/maths/numbers.hpp"

#include <array>
#include <bit>

namespace pineon::PINEON_TARGET {
namespace {

// Stored only: arithmetic on them is done in a wider type.
enum class Float16 : uint16_t {};
enum class Bool : uint8_t {};

template <class T>
constexpr DType dtype_of() {
  if constexpr (std::is_integral_v<T>) {
    constexpr DType by_size[] = {DType::i8,  DType::u8,  DType::i16, DType::u16,
                                 DType::i32, DType::u32, DType::i64, DType::u64};
    return by_size[2 * std::countr_zero(sizeof(T)) + std::is_unsigned_v<T>];
  } else {
    return sizeof(T) == 1 ? DType::boolean : sizeof(T) == 2 ? DType::f16 : sizeof(T) == 4 ? DType::f32 : DType::f64;
  }
}

inline float widened(Float16 half) {
  const uint32_t bits = static_cast<uint16_t>(half), magnitude = bits & 0x7FFF;
  float value = std::bit_cast<float>((magnitude << 13) + (magnitude >= 0x7C00 ? 224u << 23 : 112u << 23));
  if (magnitude < 0x400) value = static_cast<float>(magnitude) * 0x1p-24f;
  return bits & 0x8000 ? -value : value;
}

// Rounds once, to the nearest, ties to even.
inline Float16 narrowed(double value) {
  const double size = std::fabs(value);
  uint64_t magnitude = size == size ? 0x7C00 : 0x7E00;
  if (size < 0x1p-14) {
    magnitude = std::bit_cast<uint64_t>(size + 0x1p28) & 0x7FF;  // the sum's last place is the least float16
  } else if (size < 65520) {
    const uint64_t bits = std::bit_cast<uint64_t>(size) - (uint64_t{1023 - 15} << 52);
    magnitude = (bits + (uint64_t{1} << 41) - 1 + (bits >> 42 & 1)) >> 42;
  }
  return static_cast<Float16>(magnitude | (std::signbit(value) ? 0x8000 : 0));
}

template <class To, class From>
PINEON_INLINE To converted(From value) {
  if constexpr (std::is_same_v<From, Float16>) {
    return converted<To>(widened(value));
  } else if constexpr (std::is_same_v<From, Bool>) {
    return value != Bool{};
  } else if constexpr (std::is_same_v<To, Float16>) {
    return narrowed(static_cast<double>(value));
  } else if constexpr (std::is_same_v<To, Bool>) {
    return static_cast<Bool>(value != 0);
  } else if constexpr (std::is_floating_point_v<From> && std::is_integral_v<To>) {
    return saturated<To>(value);
  } else {
    return static_cast<To>(value);
  }
}

// One element at a time, as a double or a 64-bit integer.
template <class T, class As = T>
struct AsOne {
  using Element = T;
  using Value = One<As>;
  using Accumulator = AsOne<As>;
  static Value load(const T* from, Index) { return converted<As>(*from); }
  static void store(T* to, Value value, Index) { *to = converted<T>(value.v); }
};

// In the target's own float type.
struct AsVec {
  using Element = Float;
  using Value = Many<Vec>;
  static Value load(const Float* from, Index count) { return load_part(from, count); }
  static void store(Float* to, Value value, Index count) { store_part(to, value.v, count); }
};

// Four elements and their float32 values.
template <class T>
PINEON_INLINE F32x4 load_four(const T* from) {
  return F32x4{converted<float>(from[0]), converted<float>(from[1]), converted<float>(from[2]),
               converted<float>(from[3])};
}
template <class T>
PINEON_INLINE void store_four(T* to, F32x4 v) {
  for (int lane = 0; lane < 4; ++lane) to[lane] = converted<T>(v[lane]);
}

#if !defined(PINEON_TARGET_SCALAR)
PINEON_INLINE uint8x8_t load_bytes(const void* from) {
  uint32_t word;
  std::memcpy(&word, from, 4);
  return vreinterpret_u8_u32(vdup_n_u32(word));
}
PINEON_INLINE void store_bytes(void* to, uint8x8_t bytes) {
  const uint32_t word = vget_lane_u32(vreinterpret_u32_u8(bytes), 0);
  std::memcpy(to, &word, 4);
}
PINEON_INLINE F32x4 floats_of(uint8x8_t bytes) { return vcvtq_f32_u32(vmovl_u16(vget_low_u16(vmovl_u8(bytes)))); }
PINEON_INLINE uint8x8_t bytes_of(U32x4 words) {
  const uint16x4_t halves = vqmovn_u32(words);
  return vqmovn_u16(vcombine_u16(halves, halves));
}

PINEON_INLINE F32x4 load_four(const uint8_t* from) { return floats_of(load_bytes(from)); }
PINEON_INLINE F32x4 load_four(const Bool* from) { return floats_of(vmin_u8(load_bytes(from), vdup_n_u8(1))); }
PINEON_INLINE F32x4 load_four(const int32_t* from) { return vcvtq_f32_s32(vld1q_s32(from)); }
PINEON_INLINE F32x4 load_four(const int8_t* from) {
  return vcvtq_f32_s32(vmovl_s16(vget_low_s16(vmovl_s8(vreinterpret_s8_u8(load_bytes(from))))));
}
PINEON_INLINE void store_four(uint8_t* to, F32x4 v) { store_bytes(to, bytes_of(vcvtq_u32_f32(v))); }
PINEON_INLINE void store_four(int32_t* to, F32x4 v) { vst1q_s32(to, vcvtq_s32_f32(v)); }
PINEON_INLINE void store_four(Bool* to, F32x4 v) {
  store_bytes(to, bytes_of(vbicq_u32(vdupq_n_u32(1), equal(v, splat32(0)))));
}
PINEON_INLINE void store_four(int8_t* to, F32x4 v) {
  const int16x4_t halves = vqmovn_s32(vcvtq_s32_f32(v));
  store_bytes(to, vreinterpret_u8_s8(vqmovn_s16(vcombine_s16(halves, halves))));
}
#endif

#if !defined(PINEON_TARGET_SCALAR) && defined(__aarch64__)
// ARMv8.0 converts float16, though it cannot compute in it.
PINEON_INLINE F32x4 load_four(const Float16* from) {
  float16x4_t halves;
  std::memcpy(&halves, from, sizeof halves);
  return vcvt_f32_f16(halves);
}
PINEON_INLINE void store_four(Float16* to, F32x4 v) {
  const float16x4_t halves = vcvt_f16_f32(v);
  std::memcpy(to, &halves, sizeof halves);
}

// Only positions are stored so, and they fit in 32 bits.
PINEON_INLINE void store_four(int64_t* to, F32x4 v) {
  const I32x4 words = vcvtq_s32_f32(v);
  vst1q_s64(to, vmovl_s32(vget_low_s32(words)));
  vst1q_s64(to + 2, vmovl_high_s32(words));
}
#endif

// As float32 vectors, whatever is stored.
template <class T>
struct AsFloats {
  using Element = T;
  using Value = Floats;
  using Accumulator = AsFloats<float>;

  static Value load(const T* from, Index count) {
    if constexpr (std::is_same_v<T, float>) {
      return load_part(from, count);
    } else {
      if (count >= 4) return load_four(from);
      const T part[4] = {from[0], count > 1 ? from[1] : T{}, count > 2 ? from[2] : T{}, T{}};
      return load_four(part);
    }
  }
  static void store(T* to, Value value, Index count) {
    if constexpr (std::is_same_v<T, float>) {
      store_part(to, value.v, count);
    } else {
      if (count >= 4) return store_four(to, value.v);
      T part[4];
      store_four(part, value.v);
      to[0] = part[0];
      if (count > 1) to[1] = part[1];
      if (count > 2) to[2] = part[2];
    }
  }
};

// Several arrays of kernel rows as one.
template <class T, size_t... N>
constexpr auto joined(const std::array<T, N>&... parts) {
  std::array<T, (N + ...)> all{};
  auto end = all.begin();
  ((end = std::copy(parts.begin(), parts.end(), end)), ...);
  return all;
}

}  // namespace
}  // namespace pineon::PINEON_TARGET
