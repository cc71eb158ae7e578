#include "pineon/operator.hpp"

#include <limits>

namespace pineon {
namespace {

std::map<std::string_view, OperatorFactory>& factories() {
  static std::map<std::string_view, OperatorFactory> by_name;
  return by_name;
}

}  // namespace

bool is_addressable(const TensorType& type) {
  Index bytes = size_of(type.dtype);
  return std::ranges::all_of(type.shape, [&](Index size) {
    return size >= 0 && !__builtin_mul_overflow(bytes, std::max<Index>(size, 1), &bytes) &&
           bytes <= std::min<int64_t>(std::numeric_limits<Index>::max() / 2, int64_t{1} << 48);
  });
}

const char* name_of(DType dtype) {
  constexpr const char* names[] = {"float32", "float16", "float64", "int8",  "uint8",  "int16",
                                   "uint16",  "int32",   "uint32",  "int64", "uint64", "bool"};
  return names[static_cast<int>(dtype)];
}

void require(bool condition, const char* what) {
  if (!condition) throw std::invalid_argument(what);
}

void require_fit(bool condition, const char* what) {
  if (!condition) throw std::logic_error(std::string("a fault in pineon, which is worth reporting: ") + what);
}

void Operator::check(const Tile& tile) const {
  const Range all_columns{0, output().width()};
  require_fit(!tile.rows.empty() && !tile.channels.empty() && Range{0, traits_.rows}.contains(tile.rows) &&
                  Range{0, traits_.channels}.contains(tile.channels) && all_columns.contains(tile.columns),
              "a tile lies outside its step");
  require_fit(tile.rows.begin % traits_.row_grain == 0 &&
                  (traits_.channel_grain ? tile.channels.begin % traits_.channel_grain == 0
                                         : tile.channels.size() == traits_.channels) &&
                  (traits_.splits_columns ? !tile.columns.empty() : tile.columns.contains(all_columns)),
              "a tile is cut where its step cannot be");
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
