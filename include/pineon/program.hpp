// Steps whose sizes are slots of a tape, from which a plan is made for any sizes that pass its guards.
#pragma once
#include <cmath>

#include "pineon/plan.hpp"
#include "pineon/tape.hpp"

namespace pineon {

struct SlotType {
  DType dtype;
  std::vector<Slot> shape;
};

// An operator, and how to make it again.
struct Recipe {
  struct SizedAttribute {
    std::string name;
    std::vector<Slot> slots;
    bool is_list;
  };

  std::shared_ptr<const Operator> traced;
  std::string name;  // empty if it is the same at every size, or `tabulate` makes it
  std::vector<SlotType> inputs, outputs;
  Attributes attributes;
  std::vector<SizedAttribute> sized_attributes;
  bool has_weights = false;  // which are in `traced`, and no longer among the attributes
  // For an operator with tables that only the caller can work out. Null is for sizes that it does not suit.
  std::function<std::shared_ptr<const Operator>(const Signature&)> tabulate;
};

struct SlotOperand {
  size_t buffer;
  Slot offset, pixel_stride, turn_stride;
};

struct SlotStep {
  size_t recipe;
  std::vector<SlotOperand> inputs, outputs;
  int loop;
  Slot turns;
};

// What a plan may use. The memory is that of its arena and its outputs.
struct Allowance {
  double memory = INFINITY, scratch = INFINITY, multiply_adds = INFINITY, work = INFINITY;
};

// A program at one set of sizes.
struct Fit {
  std::unique_ptr<const Plan> plan;  // takes the inputs and then the outputs
  std::vector<TensorType> outputs;
  std::vector<std::shared_ptr<const Operator>> operators;  // for each recipe
  std::vector<Range> covers;                               // the program's steps that each of the plan's stands for
  std::vector<int64_t> slots;
  Allowance used;
  double work_when_searched = 0;  // of the fit for which `covers` were chosen
};

// Buffers are numbered: inputs, outputs, constants, temporaries. Call it on one thread at a time.
class Program {
 public:
  struct Parts {
    Tape tape;
    size_t inputs = 0;
    std::vector<SlotType> outputs;
    std::vector<Buffer> constants;  // must outlive the fits
    std::vector<Slot> temporary_bytes;
    std::vector<Recipe> recipes;
    std::vector<SlotStep> steps;
    std::vector<int64_t> traced_symbols;
    int threads = 1;
  };

  explicit Program(Parts parts) : parts_(std::move(parts)) {}

  void allow(const Allowance& allowance) { allowance_ = allowance; }

  // Null if the program does not hold for these sizes, or would pass its allowance. The recent ones are kept.
  // At the traced sizes it throws what it would otherwise only decline.
  std::shared_ptr<const Fit> fit(const std::vector<int64_t>& symbols);

 private:
  std::shared_ptr<const Fit> make(std::span<const int64_t> slots, bool as_traced);

  Parts parts_;
  Allowance allowance_;
  std::vector<std::pair<std::vector<int64_t>, std::shared_ptr<const Fit>>> recent_;  // the latest first
};

}  // namespace pineon
