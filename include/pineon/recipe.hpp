// An operator as data: a name, types and attributes, any of whose sizes may be slots of a tape.
#pragma once
#include "pineon/data.hpp"
#include "pineon/operator.hpp"
#include "pineon/tape.hpp"

namespace pineon {

// An integer, or the slot that it is in.
struct Size {
  explicit Size(DataReader& data)
      : is_slot(data.next() != Tag::integer), number(is_slot ? data.slot() : data.integer()) {}

  bool is_slot;
  int64_t number;
};

struct SizedType {
  explicit SizedType(DataReader& data) : dtype(data.type()), shape(data.each([&] { return Size(data); })) {}

  DType dtype;
  std::vector<Size> shape;
};

// What a tape has worked out.
class Sizes {
 public:
  // Each slot that is read is marked in `read`, if there is one.
  explicit Sizes(std::span<const int64_t> slots = {}, std::vector<bool>* read = nullptr) : slots_(slots), read_(read) {}

  int64_t in_slot(int64_t slot) const;
  int64_t number(Size size) const { return size.is_slot ? in_slot(size.number) : size.number; }
  Index operator()(Size size) const;
  TensorType operator()(const SizedType& type) const;

  template <class T>
  auto operator()(const std::vector<T>& items) const -> std::vector<decltype((*this)(items[0]))> {
    std::vector<decltype((*this)(items[0]))> sized;
    sized.reserve(items.size());
    for (const T& item : items) sized.push_back((*this)(item));
    return sized;
  }

 private:
  std::span<const int64_t> slots_;
  std::vector<bool>* read_;
};

class Recipe {
 public:
  explicit Recipe(DataReader& data);

  bool follows_sizes() const { return follows_sizes_; }

  // Null if its packed weights do not suit these sizes.
  // Throws std::invalid_argument for a tensor of more than `most_bytes`, and as `make_operator` does.
  std::shared_ptr<const Operator> make(const Sizes& sizes, double most_bytes);

 private:
  struct SizedAttribute {
    enum class Kind { integer, integers, real };
    std::string name;
    Kind kind;
    std::vector<Size> sizes;
  };

  void read_attribute(DataReader& data);
  void read_list(DataReader& data, std::string name);

  std::string name_;
  std::vector<SizedType> inputs_, outputs_;
  Attributes attributes_;
  std::vector<SizedAttribute> sized_attributes_;
  Entries arrays_;  // which the attributes borrow
  bool follows_sizes_ = false;
  std::shared_ptr<const Operator> kept_;  // if it serves every size, or can be `resized`
};

}  // namespace pineon
