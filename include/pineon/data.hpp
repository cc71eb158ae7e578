// Plain data: the form in which the compiler hands programs over, and in which a cache keeps them.
#pragma once
#include <unordered_map>

#include "pineon/attributes.hpp"

namespace pineon {

// One value, which is usually a list of others. Each is a tag and then its contents, and large ones are entries.
struct Data {
  std::string bytes;
  Entries entries;
};

enum class Tag : uint8_t {
  none,
  integer,
  real,
  text,
  bytes,
  list,
  slot,       // a size that a tape works out
  real_slot,  // or a real number
  dtype,
  type,  // a dtype, and a list of integers and slots
  entry,
  array,  // a type and an entry
  data,   // nested, so that it can be handed on unread
};

class DataWriter {
 public:
  DataWriter& none() { return put(Tag::none); }
  DataWriter& integer(int64_t value) { return put(Tag::integer).put_signed(value); }
  DataWriter& real(double value);
  DataWriter& text(std::string_view value) { return put(Tag::text).put(value); }
  DataWriter& bytes(std::string_view value) { return put(Tag::bytes).put(value); }
  DataWriter& slot(uint32_t number) { return put(Tag::slot).put_unsigned(number); }
  DataWriter& real_slot(uint32_t number) { return put(Tag::real_slot).put_unsigned(number); }
  DataWriter& dtype(DType value) { return put(Tag::dtype).put_unsigned(uint64_t(value)); }
  DataWriter& entry(const SharedEntry& value);
  DataWriter& array(const TensorType& type, const SharedEntry& elements);
  DataWriter& data(const Data& value);

  // After each of these, write its items, or its sizes.
  DataWriter& list(size_t count) { return put(Tag::list).put_unsigned(count); }
  DataWriter& type(DType dtype, size_t rank) { return put(Tag::type).dtype(dtype).list(rank); }

  Data finish() { return std::move(data_); }

 private:
  DataWriter& put(Tag tag);
  DataWriter& put(std::string_view characters);
  DataWriter& put_unsigned(uint64_t value);
  DataWriter& put_signed(int64_t value) { return put_unsigned(uint64_t(value) << 1 ^ uint64_t(value >> 63)); }

  Data data_;
  std::unordered_map<const Entry*, size_t> numbers_;
};

struct StoredArray {
  TensorType type;
  SharedEntry elements;
};

// Reads values in the order in which they were written. It trusts nothing, and throws std::invalid_argument.
class DataReader {
 public:
  explicit DataReader(const Data& data) : rest_(data.bytes), entries_(data.entries) {}

  Tag next() const;
  bool takes_none();  // whether one was next

  int64_t integer();
  int64_t integer(int64_t least, int64_t most);
  double real();  // or an integer
  std::string_view text() { return expect(Tag::text).characters(); }
  std::string_view bytes() { return expect(Tag::bytes).characters(); }
  uint32_t slot();  // of either kind
  DType dtype();
  DType type();  // read its list of sizes next
  TensorType fixed_type();
  SharedEntry entry();
  StoredArray array();
  Data data();

  // Each gives the number of items, which are read next.
  size_t list();
  void record(size_t fields);

  template <class Read>
  auto each(Read read) {
    std::vector<decltype(read())> items;
    const size_t count = list();
    items.reserve(std::min<size_t>(count, 1024));
    for (size_t n = 0; n < count; ++n) items.push_back(read());
    return items;
  }

  // Passes over a value, and gives its bytes.
  std::string_view skip();

  // Held while a value is read that may have others of its own kind inside it.
  class Nesting {
   public:
    explicit Nesting(DataReader& reader);
    ~Nesting() { --reader_.depth_; }

   private:
    DataReader& reader_;
  };

 private:
  DataReader& expect(Tag tag);
  uint64_t number();
  std::string_view take(uint64_t count);
  std::string_view characters() { return take(number()); }

  std::string_view rest_;
  std::span<const SharedEntry> entries_;
  int depth_ = 0;
};

}  // namespace pineon
