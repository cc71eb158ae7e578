#include "pineon/tape.hpp"

#include "pineon/operator.hpp"

namespace pineon {
namespace {

bool apply(Tape::Code code, int64_t a, int64_t b, int64_t& result) {
  switch (code) {
    case Tape::Code::add:
      return !__builtin_add_overflow(a, b, &result);
    case Tape::Code::multiply:
      return !__builtin_mul_overflow(a, b, &result);
    case Tape::Code::floor_divide:
      if (b == 0 || (b == -1 && a == INT64_MIN)) return false;
      result = a / b - (a % b != 0 && (a < 0) != (b < 0));
      return true;
    default:
      result = code == Tape::Code::minimum ? std::min(a, b) : std::max(a, b);
      return true;
  }
}

}  // namespace

bool Tape::evaluate(std::span<const int64_t> symbols, std::vector<int64_t>& slots) const {
  slots.resize(instructions.size());
  for (size_t n = 0; n < instructions.size(); ++n) {
    const auto [code, a, b] = instructions[n];
    if (code == Code::constant) {
      slots[n] = a;
    } else if (code == Code::symbol) {
      require(uint64_t(a) < symbols.size(), "a tape names no symbol");
      slots[n] = symbols[a];
    } else {
      require(uint64_t(a) < n && uint64_t(b) < n, "a tape reads ahead");
      if (!apply(code, slots[a], slots[b], slots[n])) return false;
    }
  }
  return std::ranges::all_of(guards, [&](const Guard& guard) {
    const int64_t value = slots.at(guard.slot);
    return (guard.low <= value && value <= guard.high) == guard.within;
  });
}

}  // namespace pineon
