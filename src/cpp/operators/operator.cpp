#include "pineon/operator.hpp"

namespace pineon {
namespace {

std::map<std::string_view, OperatorFactory>& factories() {
  static std::map<std::string_view, OperatorFactory> by_name;
  return by_name;
}

}  // namespace

void Lines::add(const void* first, size_t bytes) {
  for (auto *at = static_cast<const std::byte*>(first), *end = at + bytes; at < end;) {
    addresses.push_back(at);
    at += std::min<size_t>(end - at, kCacheLine - reinterpret_cast<uintptr_t>(at) % kCacheLine);
  }
}

void Operator::list_state(Lines& lines) const {
  lines.add(this, sizeof *this);
  for (const std::vector<TensorType>* types : {&signature_.inputs, &signature_.outputs}) {
    lines.add(*types);
    if (!types->empty()) lines.add(types->front().shape);
  }
}

void Operator::check(const Tile& tile) const {
  const Tile all = whole();
  require_fit(all.rows.contains(tile.rows) && all.channels.contains(tile.channels) &&
                  all.columns.contains(tile.columns) && all.parts.contains(tile.parts),
              "a tile lies outside its step");
  require_fit(!tile.rows.empty() && !tile.channels.empty() && tile.parts.empty() == all.parts.empty(),
              "a tile is empty");
  const bool rows_fit = tile.rows.begin % traits_.row_grain == 0;
  const bool channels_fit =
      traits_.channel_grain ? tile.channels.begin % traits_.channel_grain == 0 : tile.channels.contains(all.channels);
  const bool columns_fit = traits_.splits_columns ? !tile.columns.empty() : tile.columns.contains(all.columns);
  require_fit(rows_fit && channels_fit && columns_fit, "a tile is cut where its step cannot be");
  for (size_t n = 0; traits_.banded && n < signature_.inputs.size(); ++n)
    require_fit(Range{0, input(n).rows()}.contains(input_rows(n, tile.rows)) &&
                    Range{0, input(n).width()}.contains(columns_read(n, tile.columns)),
                "a tile reads outside its input");
}

Registration::Registration(const char* name, OperatorFactory factory) { factories()[name] = factory; }

OperatorFactory factory_named(std::string_view name) {
  const auto found = factories().find(name);
  if (found == factories().end()) throw std::invalid_argument("no operator is called " + std::string(name));
  return found->second;
}

std::shared_ptr<const Operator> make_operator(std::string_view name, Signature signature,
                                              const Attributes& attributes) {
  const OperatorFactory factory = factory_named(name);
  for (const std::vector<TensorType>* types : {&signature.inputs, &signature.outputs}) {
    for (const TensorType& type : *types) {
      require(std::ranges::all_of(type.shape, [](Index size) { return size >= 0; }), "a size is negative");
      if (!is_addressable(type)) throw std::bad_alloc();
    }
  }
  return factory(std::move(signature), attributes);
}

}  // namespace pineon
