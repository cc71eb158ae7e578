// Steps whose sizes are slots of a tape, from which a plan is made for any sizes that pass its guards.
#pragma once
#include <optional>

#include "pineon/plan.hpp"
#include "pineon/recipe.hpp"

namespace pineon {

// What is used, or what may be. A plan's memory is that of its arena and its outputs.
struct Usage {
  double memory = 0, scratch = 0, multiply_adds = 0, work = 0;

  // Scratch is used by one step at a time.
  Usage plus(const Usage& other) const {
    return {memory + other.memory, std::max(scratch, other.scratch), multiply_adds + other.multiply_adds,
            work + other.work};
  }
  bool is_within(const Usage& most) const {
    return memory <= most.memory && scratch <= most.scratch && multiply_adds <= most.multiply_adds && work <= most.work;
  }
};

// Which of a program's steps run as one.
struct Schedule {
  std::vector<Range> covers;      // the program's steps that each of the plan's stands for
  double work_when_searched = 0;  // of the fit for which they were chosen
};

// The steps at some sizes. Other sizes share them, if they differ only in slots that no step reads.
struct Planned {
  std::unique_ptr<const Plan> plan;  // takes the inputs and then the outputs; null if `used` is past the limits
  std::vector<std::shared_ptr<const Operator>> operators;  // for each recipe
  Schedule schedule;
  std::vector<bool> slots_read;
  Usage used;  // its memory is the arena's
};

// A program at one set of sizes.
struct Fit {
  std::shared_ptr<const Planned> planned;
  const Plan* plan = nullptr;  // null if `used` is past the limits
  std::vector<TensorType> outputs;
  std::vector<int64_t> slots;
  Usage used;
};

// The node of the graph that some steps are for.
struct Label {
  std::string name, op;
  std::optional<std::vector<Size>> padding;  // before and after, for each axis of a window
};

// Buffers are numbered: inputs, outputs, constants, temporaries. Call it on one thread at a time.
class Program {
 public:
  struct Operand {
    size_t buffer;
    Size offset, pixel_stride, turn_stride;
  };

  struct Step {
    size_t recipe, label;
    std::vector<Operand> inputs, outputs;
    int loop;
    Size turns;
  };

  Program(DataReader& data, size_t inputs);

  // Null if a guard fails. The recent ones are kept, and a fit must not outlive its program.
  // Throws std::invalid_argument if the steps do not hold together at these sizes.
  std::shared_ptr<const Fit> fit(const std::vector<int64_t>& symbols, int threads, const Usage& limits);

  // The latest schedule, for another process, in which searching for it would take longer than a small model's run.
  void write_schedule(DataWriter& data, int threads) const;
  void read_schedule(DataReader& data, int threads);

  size_t outputs() const { return outputs_.size(); }
  const std::vector<Step>& steps() const { return steps_; }
  const Label& label_of(size_t step) const { return labels_[steps_[step].label]; }
  // By the compiler, on its constants and weights. It counts against the limits together with a fit's own.
  const Usage& spent() const { return spent_; }

 private:
  void read_steps(DataReader& data);
  std::shared_ptr<const Planned> plan_for(const Fit& fit, int threads, const Usage& limits);
  const Schedule* similar_schedule(double work) const;
  void schedule(std::vector<pineon::Step>& steps, Planned& planned, int threads) const;

  size_t inputs_;
  std::optional<Tape> tape_;
  std::vector<SizedType> outputs_;
  Entries constants_;
  std::vector<Size> temporary_bytes_;
  std::vector<Label> labels_;
  std::vector<Recipe> recipes_;
  std::vector<Step> steps_;
  Usage spent_;
  std::optional<Size> tokens_;  // the limits on work hold for each. It is 1 but in a language model
  std::optional<Schedule> stored_schedule_;
  std::vector<std::pair<std::vector<int64_t>, std::shared_ptr<const Fit>>> recent_;  // the latest first
};

}  // namespace pineon
