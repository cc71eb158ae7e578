// The arithmetic that Python did on a model's free sizes, and what it took for granted, to be done again for new ones.
#pragma once
#include <cstdint>
#include <span>
#include <vector>

namespace pineon {

class DataReader;

// The number of an instruction, and so of its result.
using Slot = uint32_t;

class Tape {
 public:
  explicit Tape(DataReader& data);

  // False if a guard fails, or a result does not fit in 64 bits or is not finite.
  bool evaluate(std::span<const int64_t> symbols, std::vector<int64_t>& slots) const;

 private:
  // As in `shapes/dims.py`. From `to_real` on they take or give the bits of a double.
  enum class Code : uint8_t {
    constant,
    symbol,
    add,
    multiply,
    floor_divide,
    minimum,
    maximum,
    to_real,
    truncate,
    real_less,
    real_add,
    real_multiply,
    real_divide,
    to_single,
    floor,
    round,
    square_root,
  };

  // `a` is a constant's value or a symbol's number. Otherwise `a` and `b` are earlier slots.
  struct Instruction {
    Code code;
    int64_t a, b;
  };

  // That the slot is within [low, high], or that it is not.
  struct Guard {
    Slot slot;
    int64_t low, high;
    bool within;
  };

  static bool apply(Code code, int64_t a, int64_t b, int64_t& result);
  static double apply_real(Code code, double a, double b);

  std::vector<Instruction> instructions_;
  std::vector<Guard> guards_;
};

}  // namespace pineon
