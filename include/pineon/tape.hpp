// The arithmetic that Python did on a model's free sizes, and what it took for granted, to be done again for new ones.
#pragma once
#include <cstdint>
#include <span>
#include <vector>

namespace pineon {

// The number of an instruction, and so of its result.
using Slot = uint32_t;

struct Tape {
  enum class Code : uint8_t { constant, symbol, add, multiply, floor_divide, minimum, maximum };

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

  std::vector<Instruction> instructions;
  std::vector<Guard> guards;

  // False if a guard fails, or a result does not fit in 64 bits.
  bool evaluate(std::span<const int64_t> symbols, std::vector<int64_t>& slots) const;
};

}  // namespace pineon
