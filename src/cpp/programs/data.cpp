#include "pineon/data.hpp"

#include <cstring>

#include "pineon/checks.hpp"

namespace pineon {

DataWriter& DataWriter::put(Tag tag) {
  data_.bytes.push_back(char(tag));
  return *this;
}

DataWriter& DataWriter::put(std::string_view characters) {
  put_unsigned(characters.size()).data_.bytes.append(characters);
  return *this;
}

// Seven bits at a time, from the lowest. The eighth says that more follow.
DataWriter& DataWriter::put_unsigned(uint64_t value) {
  for (; value >= 0x80; value >>= 7) data_.bytes.push_back(char(value | 0x80));
  data_.bytes.push_back(char(value));
  return *this;
}

DataWriter& DataWriter::real(double value) {
  put(Tag::real).data_.bytes.append(reinterpret_cast<const char*>(&value), sizeof value);
  return *this;
}

DataWriter& DataWriter::entry(const SharedEntry& value) {
  const auto [known, is_new] = numbers_.try_emplace(value.get(), data_.entries.size());
  if (is_new) data_.entries.push_back(value);
  return put(Tag::entry).put_unsigned(known->second);
}

DataWriter& DataWriter::array(const TensorType& of, const SharedEntry& elements) {
  put(Tag::array).type(of.dtype, of.rank());
  for (Index size : of.shape) integer(size);
  return entry(elements);
}

DataWriter& DataWriter::data(const Data& value) {
  put(Tag::data).bytes(value.bytes).list(value.entries.size());
  for (const SharedEntry& each : value.entries) entry(each);
  return *this;
}

DataReader::Nesting::Nesting(DataReader& reader) : reader_(reader) {
  constexpr int kDeepest = 256;
  require(reader.depth_ < kDeepest, "data nests too deeply");
  ++reader.depth_;
}

Tag DataReader::next() const {
  require(!rest_.empty() && Tag(rest_[0]) <= Tag::data, "data is cut off, or has an unknown tag");
  return Tag(rest_[0]);
}

DataReader& DataReader::expect(Tag tag) {
  require(next() == tag, "data has a value of the wrong kind");
  rest_.remove_prefix(1);
  return *this;
}

std::string_view DataReader::take(uint64_t count) {
  require(count <= rest_.size(), "data is cut off");
  const std::string_view taken = rest_.substr(0, count);
  rest_.remove_prefix(count);
  return taken;
}

uint64_t DataReader::number() {
  uint64_t value = 0;
  for (int shift = 0;; shift += 7) {
    require(shift < 64, "data has a number that does not end");
    const uint8_t byte = take(1)[0];
    value |= uint64_t(byte & 0x7F) << shift;
    if (byte < 0x80) return value;
  }
}

bool DataReader::takes_none() {
  if (next() != Tag::none) return false;
  expect(Tag::none);
  return true;
}

int64_t DataReader::integer() {
  const uint64_t folded = expect(Tag::integer).number();
  return folded >> 1 ^ -(folded & 1);
}

int64_t DataReader::integer(int64_t least, int64_t most) {
  const int64_t value = integer();
  require(least <= value && value <= most, "data has a number that is out of range");
  return value;
}

double DataReader::real() {
  if (next() == Tag::integer) return integer();
  double value;
  std::memcpy(&value, expect(Tag::real).take(sizeof value).data(), sizeof value);
  return value;
}

uint32_t DataReader::slot() { return expect(next() == Tag::real_slot ? Tag::real_slot : Tag::slot).number(); }

DType DataReader::dtype() {
  const uint64_t code = expect(Tag::dtype).number();
  require(code <= uint64_t(DType::boolean), "data has an unknown dtype");
  return DType(code);
}

DType DataReader::type() { return expect(Tag::type).dtype(); }

TensorType DataReader::fixed_type() {
  const TensorType read{type(), each([&] { return Index(integer(0, PTRDIFF_MAX)); })};
  require(is_addressable(read), "data has a tensor that is too large");
  return read;
}

SharedEntry DataReader::entry() {
  const uint64_t place = expect(Tag::entry).number();
  require(place < entries_.size(), "data names no entry");
  return entries_[place];
}

StoredArray DataReader::array() {
  StoredArray read{expect(Tag::array).fixed_type(), entry()};
  require(read.type.bytes() == read.elements->size(), "data has an array of the wrong size");
  return read;
}

Data DataReader::data() {
  return {std::string(expect(Tag::data).bytes()), each([&] { return entry(); })};
}

size_t DataReader::list() {
  const uint64_t count = expect(Tag::list).number();
  require(count <= rest_.size(), "data is cut off");
  return count;
}

void DataReader::record(size_t fields) { require(list() == fields, "data has a record of the wrong length"); }

std::string_view DataReader::skip() {
  const char* first = rest_.data();
  for (uint64_t values = 1; values; --values) {
    const Tag tag = next();
    if (tag == Tag::list) {
      values += list();
      continue;
    }
    expect(tag);
    if (tag == Tag::real) {
      take(sizeof(double));
    } else if (tag == Tag::text || tag == Tag::bytes) {
      characters();
    } else if (tag == Tag::type || tag == Tag::array || tag == Tag::data) {
      values += 2;
    } else if (tag != Tag::none) {
      number();
    }
  }
  return {first, rest_.data()};
}

}  // namespace pineon
