#pragma once
#include "pineon/operator.hpp"

namespace pineon {

// An array in a thread's scratch, reserved while the operator is planned.
template <class T>
class Scratch {
 public:
  Scratch() = default;
  Scratch(Operator::Traits& traits, Index count) : offset_(traits.scratch_bytes) {
    Index bytes;
    if (__builtin_mul_overflow(count, Index{sizeof(T)}, &bytes) ||
        __builtin_add_overflow(bytes, offset_ + kCacheLine - 1, &traits.scratch_bytes))
      throw std::bad_alloc();
    traits.scratch_bytes -= traits.scratch_bytes % kCacheLine;
  }

  T* in(const Call& call) const { return reinterpret_cast<T*>(call.scratch + offset_); }

 private:
  Index offset_ = 0;
};

}  // namespace pineon
