#include "pineon/plan.hpp"

#include <chrono>
#include <utility>

#include "runtime/pool.hpp"
#include "runtime/tiling.hpp"

namespace pineon {

// A step or one of its passes, and its place among the run's tasks, which are numbered through all the stages.
struct Plan::Stage {
  Step step;
  std::shared_ptr<const Operator> pass;
  Tiling tiling;
  size_t number, first_view;
  uint32_t first_task;

  uint32_t end_task() const { return first_task + tiling.threads() * tiling.pieces(); }
};

// What a run writes to, besides its outputs.
struct Plan::Context {
  struct alignas(kCacheLine) Queue {
    std::atomic<uint32_t> next{0};
  };

  explicit Context(const Plan& plan)
      : arena(plan.storage_.arena_bytes),
        scratch(plan.scratch_bytes_ * plan.threads_),
        shared(plan.shared_bytes_),
        views(plan.operands_),
        queues(plan.threads_) {
    View* view = views.data();
    const auto place = [&](const TensorType& type, const Operand& operand) {
      *view = {nullptr, type.width() * operand.pixel_stride, operand.pixel_stride};
      const Storage& storage = plan.storage_;
      const size_t constant = operand.buffer - storage.arguments;
      if (operand.buffer < storage.arguments) {
        in_arguments.emplace_back(view, &operand);
      } else if (constant < storage.constants.size()) {
        view->base = static_cast<std::byte*>(storage.constants[constant].data) + operand.offset;
      } else {
        view->base = arena.data() + storage.arena_offsets[constant - storage.constants.size()] + operand.offset;
      }
      ++view;
    };
    for (const Stage& stage : plan.stages_) {
      const Step& step = stage.step;
      for (size_t n = 0; n < step.inputs.size(); ++n) place(step.op->input(n), step.inputs[n]);
      for (size_t n = 0; n < step.outputs.size(); ++n) place(step.op->output(n), step.outputs[n]);
    }
  }

  Bytes arena, scratch, shared;
  std::vector<View> views;
  std::vector<std::pair<View*, const Operand*>> in_arguments;
  std::vector<Queue> queues;
};

// Every thread walks all the steps. It takes its own share's tasks first, so that it keeps its rows from layer to
// layer, and then whatever the others have not begun, so that nobody waits for a thread that is not running.
class Plan::Run final : public Job {
 public:
  Run(const Plan& plan, Context& context, const RunOptions& options)
      : plan_(plan), context_(context), options_(options) {
    for (Context::Queue& queue : context.queues) queue.next.store(0, std::memory_order_relaxed);
  }

  void work(int thread) override {
    using Clock = std::chrono::steady_clock;
    const bool caller = thread == 0;
    for (const Stage& stage : plan_.stages_) {
      const int threads = stage.tiling.threads();
      if (thread >= threads) continue;
      const auto began = caller && options_.seconds ? Clock::now() : Clock::time_point();
      if (!caller) wait_for(stage.first_task);
      for (int n = 0; n < threads; ++n) work_through(stage, (thread + n) % threads, thread);
      if (!caller) continue;
      wait_for(stage.end_task());
      if (options_.seconds)
        (*options_.seconds)[stage.number] += std::chrono::duration<double>(Clock::now() - began).count();
    }
  }

  bool finish() const {
    if (const char* what = fault_.what.load()) throw RunFault(faulty_step_, what, fault_.value, fault_.limit);
    return !stopped_;
  }

 private:
  void wait_for(uint32_t tasks) {
    finished_.wait([&](uint32_t finished) { return finished >= tasks; });
  }

  void work_through(const Stage& stage, int share, int thread) {
    const uint32_t first = stage.first_task + share * stage.tiling.pieces(), end = first + stage.tiling.pieces();
    std::atomic<uint32_t>& next = context_.queues[share].next;
    for (uint32_t seen = next.load(std::memory_order_relaxed); seen < end;) {
      const uint32_t task = std::max(seen, first);
      if (!next.compare_exchange_weak(seen, task + 1, std::memory_order_relaxed)) continue;
      if (!stopped_.load(std::memory_order_relaxed)) run_tile(stage, stage.tiling.tile(share, task - first), thread);
      if (++finished_.value == stage.end_task()) finished_.wake();
      if (thread == 0) look_for_interrupt(stage.tiling.cycles() / stage.tiling.pieces());
      seen = task + 1;
    }
  }

  void run_tile(const Stage& stage, const Tile& tile, int thread) {
    const View* views = context_.views.data() + stage.first_view;
    const size_t inputs = stage.step.inputs.size();
    std::byte* scratch = context_.scratch.data() + thread * plan_.scratch_bytes_;
    stage.pass->run(
        tile, {{views, inputs}, {views + inputs, stage.step.outputs.size()}, scratch, &fault_, context_.shared.data()});
    if (fault_.what.load(std::memory_order_relaxed) && !stopped_.exchange(true)) faulty_step_ = stage.number;
  }

  void look_for_interrupt(double cycles) {
    if ((unwatched_cycles_ += cycles) < kCyclesBetweenInterrupts || !options_.interrupted || stopped_) return;
    unwatched_cycles_ = 0;
    if (options_.interrupted()) stopped_ = true;
  }

  const Plan& plan_;
  Context& context_;
  const RunOptions& options_;
  Fault fault_;
  size_t faulty_step_ = 0;
  std::atomic<bool> stopped_{false};
  Signal finished_;
  double unwatched_cycles_ = 0;
};

Plan::Plan(std::vector<Step> steps, Storage storage, int threads)
    : storage_(std::move(storage)), needs_(storage_.arguments), alignments_(storage_.arguments, 1) {
  require(threads >= 1 && storage_.arena_bytes >= 0, "a plan needs a thread, and an arena of 0 bytes or more");
  for (size_t number = 0; number < steps.size(); ++number) {
    Step& step = steps[number];
    require(step.op != nullptr, "a step has no operator");
    const Operator& op = *step.op;
    require(step.inputs.size() == op.signature().inputs.size() && step.outputs.size() == op.signature().outputs.size(),
            "a step's operands are not those of its operator");
    for (size_t n = 0; n < step.inputs.size(); ++n) check(op, op.input(n), step.inputs[n], false);
    for (size_t n = 0; n < step.outputs.size(); ++n) check(op, op.output(n), step.outputs[n], true);
    const auto empty = [](const TensorType& type) { return type.elements() == 0; };
    if (std::ranges::all_of(op.signature().outputs, empty) || op.traits().rows < 1 || op.traits().channels < 1)
      continue;
    const auto passes = op.passes(threads);
    for (const auto& pass : passes) add_stage(step, pass, number, threads);
    if (passes.empty()) add_stage(step, step.op, number, threads);
  }
  steps_ = steps.size();
}

void Plan::add_stage(const Step& step, std::shared_ptr<const Operator> pass, size_t number, int threads) {
  const Tiling tiling(*pass, std::min(threads, kMaxThreads));
  threads_ = std::max(threads_, tiling.threads());
  scratch_bytes_ = std::max(scratch_bytes_, pass == step.op ? step.scratch_bytes() : pass->traits().scratch_bytes);
  shared_bytes_ = std::max(shared_bytes_, pass->traits().shared_bytes);
  const size_t first_view = std::exchange(operands_, operands_ + step.inputs.size() + step.outputs.size());
  stages_.push_back(
      {step, std::move(pass), tiling, number, first_view, stages_.empty() ? 0 : stages_.back().end_task()});
}

Plan::~Plan() {
  for (auto& spare : spare_contexts_) delete spare.load();
}

void Plan::check(const Operator& op, const TensorType& type, Operand& operand, bool written) {
  const Index element = size_of(type.dtype), pixel = type.pixel_bytes();
  if (operand.pixel_stride == 0) operand.pixel_stride = pixel;
  require(operand.pixel_stride == pixel || (op.traits().strided && operand.pixel_stride > pixel),
          "an operator cannot take its operand's pixel stride");
  require(operand.offset >= 0 && operand.offset % element == 0 && operand.pixel_stride % element == 0,
          "an operand is not aligned");
  const Index pixels = type.rows() * type.width();
  Index reach = 0;
  if (type.elements() > 0)
    require(!__builtin_mul_overflow(pixels - 1, operand.pixel_stride, &reach) &&
                !__builtin_add_overflow(reach, operand.offset, &reach) && !__builtin_add_overflow(reach, pixel, &reach),
            "an operand is too large");

  const size_t constant = operand.buffer - storage_.arguments, place = constant - storage_.constants.size();
  if (operand.buffer < storage_.arguments) {
    Buffer& need = needs_[operand.buffer];
    need = {nullptr, std::max(need.bytes, reach), need.writable || written};
    if (reach) alignments_[operand.buffer] = std::max(alignments_[operand.buffer], element);
  } else if (constant < storage_.constants.size()) {
    require(!written && reach <= storage_.constants[constant].bytes, "an operand does not fit its constant");
  } else {
    require(place < storage_.arena_offsets.size(), "an operand names no buffer");
    const Index offset = storage_.arena_offsets[place];
    require(offset >= 0 && offset % element == 0 && reach <= storage_.arena_bytes - offset,
            "an operand does not fit the arena");
  }
}

std::unique_ptr<Plan::Context> Plan::take_context() const {
  for (auto& spare : spare_contexts_)
    if (Context* context = spare.exchange(nullptr)) return std::unique_ptr<Context>(context);
  return std::make_unique<Context>(*this);
}

void Plan::keep_context(std::unique_ptr<Context> context) const {
  for (auto& spare : spare_contexts_)
    if (Context* none = nullptr; spare.compare_exchange_strong(none, context.get())) return void(context.release());
}

bool Plan::run(std::span<const Buffer> arguments, const RunOptions& options) const {
  require(arguments.size() == needs_.size(), "a plan was given the wrong number of arguments");
  for (size_t n = 0; n < arguments.size(); ++n) {
    const Buffer& given = arguments[n];
    require(given.bytes >= needs_[n].bytes, "an argument is smaller than the plan needs");
    require(given.writable || !needs_[n].writable, "an output is read-only");
    require((reinterpret_cast<uintptr_t>(given.data) & (alignments_[n] - 1)) == 0, "an argument is not aligned");
  }
  if (options.seconds) options.seconds->assign(steps_, 0);
  std::unique_ptr<Context> context = take_context();
  for (auto [view, operand] : context->in_arguments)
    view->base = static_cast<std::byte*>(arguments[operand->buffer].data) + operand->offset;
  Run run(*this, *context, options);
  run_on_pool(run, threads_);
  keep_context(std::move(context));
  return run.finish();
}

}  // namespace pineon
