#include "pineon/recipe.hpp"

#include <bit>
#include <cmath>

namespace pineon {

int64_t Sizes::in_slot(int64_t slot) const {
  require(uint64_t(slot) < slots_.size(), "a program names no slot");
  if (read_) (*read_)[slot] = true;
  return slots_[slot];
}

Index Sizes::operator()(Size size) const {
  const int64_t value = number(size);
  require(value == static_cast<Index>(value), "a size is too large for this machine");
  return value;
}

TensorType Sizes::operator()(const SizedType& type) const { return {type.dtype, (*this)(type.shape)}; }

Recipe::Recipe(DataReader& data) {
  const DataReader::Nesting nesting(data);
  data.record(4);
  name_ = data.text();
  for (std::vector<SizedType>* types : {&inputs_, &outputs_}) {
    *types = data.each([&] { return SizedType(data); });
    for (const SizedType& type : *types) follows_sizes_ |= std::ranges::any_of(type.shape, &Size::is_slot);
  }
  for (size_t left = data.list(); left; --left) read_attribute(data);
  follows_sizes_ |= !sized_attributes_.empty();
}

void Recipe::read_attribute(DataReader& data) {
  data.record(2);
  std::string name(data.text());
  switch (data.next()) {
    case Tag::none:
      return void(data.skip());
    case Tag::integer:
      return attributes_.set(name, data.integer());
    case Tag::real:
      return attributes_.set(name, data.real());
    case Tag::text:
      return attributes_.set(name, std::string(data.text()));
    case Tag::slot:
      return sized_attributes_.push_back({name, SizedAttribute::Kind::integer, {Size(data)}});
    case Tag::real_slot:
      return sized_attributes_.push_back({name, SizedAttribute::Kind::real, {Size(data)}});
    case Tag::type:
      return attributes_.set(name, ArrayRef{data.fixed_type()});
    case Tag::entry:
      return attributes_.set(name, data.entry());
    case Tag::array: {
      const auto [type, elements] = data.array();
      require(name != "weights", "a recipe's weights must be packed");
      return attributes_.set(name, ArrayRef{type, arrays_.emplace_back(elements)->data()});
    }
    default:
      return read_list(data, std::move(name));
  }
}

// Of numbers, unless it is a recipe of fixed sizes.
void Recipe::read_list(DataReader& data, std::string name) {
  DataReader ahead = data;
  bool has_reals = false, has_slots = false;
  for (size_t left = ahead.list(); left; --left, ahead.skip()) {
    if (ahead.next() == Tag::text) return attributes_.set(name, Recipe(data).make(Sizes(), INFINITY));
    has_reals |= ahead.next() == Tag::real, has_slots |= ahead.next() == Tag::slot;
  }
  if (has_slots) {
    sized_attributes_.push_back({name, SizedAttribute::Kind::integers, data.each([&] { return Size(data); })});
  } else if (has_reals) {
    attributes_.set(name, data.each([&] { return data.real(); }));
  } else {
    attributes_.set(name, data.each([&] { return data.integer(); }));
  }
}

std::shared_ptr<const Operator> Recipe::make(const Sizes& sizes, double most_bytes) {
  constexpr double kMostShrinking = 2;  // of weights, by packing
  if (kept_ && !follows_sizes_) return kept_;
  Signature signature{sizes(inputs_), sizes(outputs_)};
  for (const std::vector<TensorType>* types : {&signature.inputs, &signature.outputs})
    for (const TensorType& type : *types)
      require(is_addressable(type) && type.bytes() <= most_bytes, "a tensor is too large");
  for (const auto& [name, kind, own] : sized_attributes_) {
    std::vector<int64_t> numbers;
    for (Size size : own) numbers.push_back(sizes.number(size));
    if (kind == SizedAttribute::Kind::integers)
      attributes_.set(name, std::move(numbers));
    else if (kind == SizedAttribute::Kind::real)
      attributes_.set(name, std::bit_cast<double>(numbers[0]));
    else
      attributes_.set(name, numbers[0]);
  }
  if (kept_) return kept_->resized(signature, attributes_);
  require(!attributes_.has("weights") || attributes_.array("weights").type.bytes() <= most_bytes * kMostShrinking,
          "a layer's weights are too large");
  std::shared_ptr<const Operator> made = make_operator(name_, std::move(signature), attributes_);
  if (!follows_sizes_ || attributes_.has("packed")) kept_ = made;
  if (!follows_sizes_) attributes_ = {}, inputs_.clear(), outputs_.clear();
  return made;
}

}  // namespace pineon
