// Memory that pineon owns.
#pragma once
#include <memory>
#include <new>

#include "pineon/tensor.hpp"

namespace pineon {

constexpr Index kCacheLine = 64;

// Uninitialised, aligned to a cache line.
class Bytes {
 public:
  Bytes() = default;
  explicit Bytes(Index size) : data_(static_cast<std::byte*>(::operator new(size, kAlignment))), size_(size) {}

  template <class T = std::byte>
  T* data() const {
    return reinterpret_cast<T*>(data_.get());
  }
  Index size() const { return size_; }

 private:
  static constexpr std::align_val_t kAlignment{kCacheLine};
  struct Free {
    void operator()(std::byte* data) const { ::operator delete(data, kAlignment); }
  };
  std::unique_ptr<std::byte, Free> data_;
  Index size_ = 0;
};

}  // namespace pineon
