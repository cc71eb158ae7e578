#include "pineon/tape.hpp"

#include <bit>
#include <cmath>

#include "pineon/checks.hpp"
#include "pineon/data.hpp"

namespace pineon {

Tape::Tape(DataReader& data) {
  data.record(2);
  instructions_ = data.each([&] {
    data.record(3);
    return Instruction{Code(data.integer(0, int(Code::square_root))), data.integer(), data.integer()};
  });
  for (size_t n = 0; n < instructions_.size(); ++n) {
    const auto [code, a, b] = instructions_[n];
    require(code <= Code::symbol || (uint64_t(a) < n && uint64_t(b) < n), "a tape reads ahead");
  }
  guards_ = data.each([&] {
    data.record(4);
    return Guard{Slot(data.integer(0, std::ssize(instructions_) - 1)), data.integer(), data.integer(),
                 data.integer() != 0};
  });
}

// A double has enough digits that rounding one of these to float32 gives what float32 arithmetic would.
double Tape::apply_real(Code code, double a, double b) {
  switch (code) {
    case Code::real_add:
      return a + b;
    case Code::real_multiply:
      return a * b;
    case Code::real_divide:
      return a / b;
    case Code::to_single:
      return float(a);
    case Code::floor:
      return std::floor(a);
    case Code::round:
      return std::nearbyint(a);
    default:
      return std::sqrt(a);
  }
}

bool Tape::apply(Code code, int64_t a, int64_t b, int64_t& result) {
  const auto real = std::bit_cast<double>(a), other = std::bit_cast<double>(b);
  switch (code) {
    case Code::add:
      return !__builtin_add_overflow(a, b, &result);
    case Code::multiply:
      return !__builtin_mul_overflow(a, b, &result);
    case Code::floor_divide:
      if (b == 0 || (b == -1 && a == INT64_MIN)) return false;
      result = a / b - (a % b != 0 && (a < 0) != (b < 0));
      return true;
    case Code::minimum:
    case Code::maximum:
      result = code == Code::minimum ? std::min(a, b) : std::max(a, b);
      return true;
    case Code::to_real:
      result = std::bit_cast<int64_t>(double(a));
      return true;
    case Code::truncate:
      if (!(std::abs(real) < 0x1p62)) return false;
      result = int64_t(real);
      return true;
    case Code::real_less:
      result = real < other;
      return true;
    default:
      result = std::bit_cast<int64_t>(apply_real(code, real, other));
      return std::isfinite(std::bit_cast<double>(result));
  }
}

bool Tape::evaluate(std::span<const int64_t> symbols, std::vector<int64_t>& slots) const {
  slots.resize(instructions_.size());
  for (size_t n = 0; n < instructions_.size(); ++n) {
    const auto [code, a, b] = instructions_[n];
    if (code == Code::constant) {
      slots[n] = a;
    } else if (code == Code::symbol) {
      require(uint64_t(a) < symbols.size(), "a tape names no symbol");
      slots[n] = symbols[a];
    } else if (!apply(code, slots[a], slots[b], slots[n])) {
      return false;
    }
  }
  return std::ranges::all_of(guards_, [&](const Guard& guard) {
    return (guard.low <= slots[guard.slot] && slots[guard.slot] <= guard.high) == guard.within;
  });
}

}  // namespace pineon
