// The bytes that a compiled model holds: packed weights and constants. Operators and programs borrow them.
#pragma once
#include <functional>
#include <memory>
#include <span>
#include <stdexcept>
#include <string>

#include "pineon/tensor.hpp"

namespace pineon {

// Bytes that never change, aligned to a cache line. The byte before them may be read.
class Entry {
 public:
  // `fill` is given zeros, so that padding is the same in every process.
  Entry(std::string format, Index size, const std::function<void(std::byte*)>& fill);

  // Part of something that `owner` keeps, such as a mapped file.
  Entry(std::string format, std::span<const std::byte> bytes, std::shared_ptr<const void> owner)
      : format_(std::move(format)), bytes_(bytes), owner_(std::move(owner)) {}

  // The kernel that the weights are packed for, and all else that their layout follows from. Empty for a plain array.
  const std::string& format() const { return format_; }
  const std::byte* data() const { return bytes_.data(); }
  Index size() const { return bytes_.size(); }

 private:
  std::string format_;
  std::span<const std::byte> bytes_;
  std::shared_ptr<const void> owner_;
};

using SharedEntry = std::shared_ptr<const Entry>;
using Entries = std::vector<SharedEntry>;

// The forms that one layer's weights have been packed in. Make its operators on one thread at a time.
struct Packings {
  Entries entries;
  // Set by the caller if the weights lie in a private anonymous mapping, and nothing else will read them there.
  bool may_consume = false;
  bool has_consumed = false;  // their pages were given back as they were packed, so an entry is now the only copy

  SharedEntry find(std::string_view format) const;
};

// An operator was given only the type of its weights, and none of their packings suits it.
struct WeightsNeeded : std::invalid_argument {
  WeightsNeeded() : std::invalid_argument("the weights are not packed as this operator needs them") {}
};

// Gives the whole pages among some bytes of a private anonymous mapping back to the system. They then read as zeros.
void give_back(std::span<const std::byte> bytes);

// The same for all that the heap has free. Compiling frees much, and in pieces that it would otherwise keep.
void give_back_free_heap();

// The bytes as they are, as a plain entry of `packings`.
SharedEntry hold(std::span<const std::byte> bytes, Packings& packings);

// Four CRC32Cs, which take 8 bytes each in turn so that a core can overlap them, and then the CRC32C of those.
uint32_t checksum(std::span<const std::byte> bytes);

}  // namespace pineon
