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
  Index turn_stride = 0;   // bytes by which each turn of a loop moves it; only for a step of one input and one output
};

struct Step {
  std::shared_ptr<const Operator> op;
  std::vector<Operand> inputs, outputs;
  // Neighbours with the same `loop`, unless that is 0, run `turns` times over.
  int loop = 0;
  Index turns = 1;

  Index scratch_bytes() const {
    const Operator::Traits& traits = op->traits();
    const Index rows = traits.scratch_input_rows;
    const Index row = rows ? op->input().width() * std::max(inputs[0].pixel_stride, op->input().pixel_bytes()) : 0;
    return round_up(traits.scratch_bytes + rows * row, kCacheLine);
  }
};

// Throws std::invalid_argument unless a step has a turn, and an operand of sane size for each tensor of its operator.
void check_operands(const Step& step);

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

// The memory that runs work in. Each run at a time has its own, which grows to the most that any plan has needed.
class Workspaces {
 public:
  struct Workspace;

  Workspaces() = default;
  Workspaces(const Workspaces&) = delete;
  ~Workspaces();

  // Of those not in use.
  Index bytes() const;

  std::unique_ptr<Workspace> take();
  void keep(std::unique_ptr<Workspace> workspace);

 private:
  std::array<std::atomic<Workspace*>, 4> spare_{};  // no lock, so a fork at any moment is safe
  std::atomic<Index> bytes_{0};
};

struct RunOptions {
  std::function<bool()> interrupted;       // asked on the caller's thread, about every 50 ms of work
  std::vector<double>* seconds = nullptr;  // each step's time, for a profile
  Workspaces* workspaces = nullptr;        // shared with other plans, in place of the plan's own
};

// A step met a bad value.
struct RunFault : std::runtime_error {
  RunFault(size_t step, const char* what, int64_t value, int64_t limit)
      : std::runtime_error(what), step(step), value(value), limit(limit) {}
  size_t step;
  int64_t value, limit;
};

// By this process.
uint64_t plans_made();

struct PlacedWeights;

class Plan {
 public:
  // Throws std::invalid_argument if an operand does not fit its buffer or its operator. It checks every tile too.
  Plan(std::vector<Step> steps, Storage storage, int threads);
  ~Plan();

  // Any number of threads may run one plan at once. Returns false if it was interrupted.
  bool run(std::span<const Buffer> arguments, const RunOptions& options = {}) const;

  // The arena and the threads' scratch.
  Index workspace_bytes() const;

 private:
  struct Stage;
  struct Span {
    size_t begin, end;  // stages
    Index turns;
    int loop;
  };
  class Run;

  void place_weights();
  void list_state();
  void add_stage(size_t number, std::shared_ptr<const Operator> pass, const class Tiling& tiling);
  void check(const Step& step, const TensorType& type, Operand& operand, bool written);
  void lay_out(Workspaces::Workspace& workspace) const;

  const uint64_t identity_;
  std::vector<Step> steps_;
  std::vector<Stage> stages_;
  std::vector<Span> spans_;
  Lines state_;
  std::vector<PlacedWeights> weights_;
  Storage storage_;
  std::vector<Buffer> needs_;  // of each argument
  std::vector<Index> alignments_;
  size_t operands_ = 0;
  Index scratch_bytes_ = 0, shared_bytes_ = 0;
  int threads_ = 1;
  mutable Workspaces own_workspaces_;
};

}  // namespace pineon
