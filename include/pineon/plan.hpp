// A list of steps that runs in one call.
#pragma once
#include <array>
#include <functional>

#include "pineon/operator.hpp"

namespace pineon {

struct Operand {
  size_t buffer = 0;
  Index offset = 0;        // bytes
  Index pixel_stride = 0;  // bytes; 0 means dense
};

struct Step {
  std::shared_ptr<const Operator> op;
  std::vector<Operand> inputs, outputs;

  Index scratch_bytes() const {
    const Operator::Traits& traits = op->traits();
    const Index rows = traits.scratch_input_rows;
    const Index row = rows ? op->input().width() * std::max(inputs[0].pixel_stride, op->input().pixel_bytes()) : 0;
    return round_up(traits.scratch_bytes + rows * row, kCacheLine);
  }
};

struct Buffer {
  void* data = nullptr;
  Index bytes = 0;
  bool writable = false;
};

// Operands number the buffers in this order: the arguments of a run, the constants, the places in the arena.
struct Storage {
  size_t arguments = 0;
  std::vector<Buffer> constants;  // must outlive the plan
  std::vector<Index> arena_offsets;
  Index arena_bytes = 0;
};

struct RunOptions {
  std::function<bool()> interrupted;       // asked on the caller's thread, about every 50 ms of work
  std::vector<double>* seconds = nullptr;  // each step's time, for a profile
};

// A step met a bad value.
struct RunFault : std::runtime_error {
  RunFault(size_t step, const char* what, int64_t value, int64_t limit)
      : std::runtime_error(what), step(step), value(value), limit(limit) {}
  size_t step;
  int64_t value, limit;
};

class Plan {
 public:
  // Throws std::invalid_argument if an operand does not fit its buffer or its operator.
  Plan(std::vector<Step> steps, Storage storage, int threads);
  ~Plan();

  // Any number of threads may run one plan at once. Returns false if it was interrupted.
  bool run(std::span<const Buffer> arguments, const RunOptions& options = {}) const;

 private:
  struct Stage;
  struct Context;
  class Run;

  void add_stage(const Step& step, std::shared_ptr<const Operator> pass, size_t number, int threads);
  void check(const Operator& op, const TensorType& type, Operand& operand, bool written);
  std::unique_ptr<Context> take_context() const;
  void keep_context(std::unique_ptr<Context> context) const;

  std::vector<Stage> stages_;
  Storage storage_;
  std::vector<Buffer> needs_;  // of each argument
  std::vector<Index> alignments_;
  size_t steps_ = 0, operands_ = 0;
  Index scratch_bytes_ = 0, shared_bytes_ = 0;
  int threads_ = 1;
  mutable std::array<std::atomic<Context*>, 4> spare_contexts_{};  // no lock, so a fork at any moment is safe
};

}  // namespace pineon
