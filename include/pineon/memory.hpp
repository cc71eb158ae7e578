// Memory that pineon owns.
#pragma once
#include <functional>
#include <map>
#include <memory>
#include <new>
#include <string>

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

// The packed forms of one layer's weights, shared by the plans for all its input shapes. Plan on one thread at a time.
class WeightCache {
 public:
  std::shared_ptr<const Bytes> get(const std::string& packing, const std::function<Bytes()>& pack) {
    std::weak_ptr<const Bytes>& slot = packed_[packing];
    std::shared_ptr<const Bytes> bytes = slot.lock();
    if (!bytes) slot = bytes = std::make_shared<const Bytes>(pack());
    return bytes;
  }

  Index bytes() const {
    Index total = 0;
    for (const auto& [packing, slot] : packed_)
      if (const auto bytes = slot.lock()) total += bytes->size();
    return total;
  }

 private:
  std::map<std::string, std::weak_ptr<const Bytes>> packed_;  // a form goes with the last plan that uses it
};

}  // namespace pineon
