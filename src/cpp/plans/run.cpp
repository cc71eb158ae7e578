// One run of a plan, on the pool's threads.
#include <chrono>

#include "cpu/next_weights.hpp"
#include "cpu/tuning.hpp"
#include "plans/pool.hpp"
#include "plans/stage.hpp"

namespace pineon {

// What a run writes to, besides its outputs.
struct Workspaces::Workspace {
  struct alignas(kCacheLine) Queue {
    std::atomic<uint32_t> next{0};
  };

  Bytes memory;
  uint64_t laid_out_for = 0;  // a plan's identity
  std::byte *scratch = nullptr, *shared = nullptr;
  std::vector<View> views;
  std::vector<std::pair<View*, const Operand*>> in_arguments;
  std::vector<Queue> queues;
};

Workspaces::~Workspaces() {
  for (auto& spare : spare_) delete spare.load();
}

Index Workspaces::bytes() const { return bytes_; }

std::unique_ptr<Workspaces::Workspace> Workspaces::take() {
  for (auto& spare : spare_) {
    if (Workspace* workspace = spare.exchange(nullptr)) {
      bytes_ -= workspace->memory.size();
      return std::unique_ptr<Workspace>(workspace);
    }
  }
  return std::make_unique<Workspace>();
}

void Workspaces::keep(std::unique_ptr<Workspace> workspace) {
  const Index bytes = workspace->memory.size();
  for (auto& spare : spare_) {
    if (Workspace* none = nullptr; spare.compare_exchange_strong(none, workspace.get())) {
      bytes_ += bytes;
      return void(workspace.release());
    }
  }
}

// Every thread walks all the steps. It takes its own share's tasks first, so that it keeps its rows from layer to
// layer, and then whatever the others have not begun, so that nobody waits for a thread that is not running.
// Tasks are numbered through all the stages and turns.
class Plan::Run final : public Job {
 public:
  Run(const Plan& plan, Workspaces::Workspace& workspace, const RunOptions& options)
      : plan_(plan), workspace_(workspace), options_(options) {
    for (auto& queue : workspace.queues) queue.next.store(0, std::memory_order_relaxed);
  }

  void work(int thread) override {
    const bool is_alone = plan_.threads_ == 1 && !options_.seconds;
    NextWeights next_weights(plan_.weights_, thread);
    uint32_t first_task = 0;
    for (const Span& span : plan_.spans_) {
      for (Index turn = 0; turn < span.turns; ++turn) {
        for (const Stage& stage : std::span(plan_.stages_).subspan(span.begin, span.end - span.begin)) {
          if (is_alone) {
            work_alone({stage, first_task, turn});
          } else if (thread < stage.tiling.threads()) {
            take_part({stage, first_task, turn}, thread, next_weights);
          }
          first_task += stage.tasks();
        }
      }
    }
  }

  bool finish() const {
    if (const char* what = fault_.what.load()) throw RunFault(faulty_step_, what, fault_.value, fault_.limit);
    return !stopped_;
  }

 private:
  struct Place {
    const Stage& stage;
    uint32_t first_task;
    Index turn;

    uint32_t end_task() const { return first_task + stage.tasks(); }
  };

  struct ThreadWatch final : Watch {
    ThreadWatch(Run& run, int thread) : run(run), thread(thread) {}
    bool should_stop(double cycles) override {
      if (thread == 0) run.look_for_interrupt(cycles);
      return run.stopped_.load(std::memory_order_relaxed);
    }
    Run& run;
    int thread;
  };

  void work_alone(const Place& place) {
    const Tiling& tiling = place.stage.tiling;
    for (int piece = 0; piece < tiling.pieces() && !stopped_.load(std::memory_order_relaxed); ++piece) {
      run_tile(place, tiling.tile(0, piece), 0);
      look_for_interrupt(tiling.piece_cycles());
    }
  }

  void take_part(const Place& place, int thread, NextWeights& next_weights) {
    using Clock = std::chrono::steady_clock;
    const bool caller = thread == 0;
    const int threads = place.stage.tiling.threads();
    const auto began = caller && options_.seconds ? Clock::now() : Clock::time_point();
    if (!caller) get_ready(place), wait_for(place.first_task, next_weights);
    const auto& fetches = place.stage.fetches;
    next_weights.aim_at(fetches.begin, fetches.end, fetches.bytes_a_multiply_add);
    for (int n = 0; n < threads; ++n) work_through(place, (thread + n) % threads, thread, &next_weights);
    if (!caller) return;
    if (&place.stage != &plan_.stages_.back()) get_ready({*(&place.stage + 1), place.end_task(), place.turn});
    wait_for(place.end_task(), next_weights);
    if (options_.seconds)
      (*options_.seconds)[place.stage.number] += std::chrono::duration<double>(Clock::now() - began).count();
  }

  void get_ready(const Place& place) const {
    for (Index n = place.stage.state.begin; !place.turn && n < place.stage.state.end; ++n)
      static_cast<void>(*reinterpret_cast<const volatile char*>(plan_.state_.addresses[n]));
  }

  // A line at a time: the misses of the threads that still work would queue behind a burst.
  void wait_for(uint32_t tasks, NextWeights& next_weights) {
    while (finished_.value.load(std::memory_order_relaxed) < tasks && next_weights.fetch(kCacheLine)) continue;
    finished_.wait([&](uint32_t finished) { return finished >= tasks; });
  }

  void work_through(const Place& place, int share, int thread, NextWeights* next_weights) {
    const Tiling& tiling = place.stage.tiling;
    const uint32_t first = place.first_task + share * tiling.pieces(), end = first + tiling.pieces();
    std::atomic<uint32_t>& next = workspace_.queues[share].next;
    for (uint32_t seen = next.load(std::memory_order_relaxed); seen < end;) {
      const uint32_t task = std::max(seen, first);
      if (!next.compare_exchange_weak(seen, task + 1, std::memory_order_relaxed)) continue;
      if (!stopped_.load(std::memory_order_relaxed))
        run_tile(place, tiling.tile(share, task - first), thread, next_weights);
      if (++finished_.value == place.end_task()) finished_.wake();
      if (thread == 0) look_for_interrupt(tiling.piece_cycles());
      seen = task + 1;
    }
  }

  void run_tile(const Place& place, const Tile& tile, int thread, NextWeights* next_weights = nullptr) {
    const Stage& stage = place.stage;
    const Step& step = plan_.steps_[stage.number];
    const View* views = workspace_.views.data() + stage.first_view;
    View moved[2];
    if (stage.moves) {
      moved[0] = views[0], moved[1] = views[1], views = moved;
      moved[0].base += place.turn * step.inputs[0].turn_stride;
      moved[1].base += place.turn * step.outputs[0].turn_stride;
    }
    const size_t inputs = step.inputs.size();
    std::byte* scratch = workspace_.scratch + thread * plan_.scratch_bytes_;
    ThreadWatch watch(*this, thread);
    stage.pass->run(tile, {{views, inputs},
                           {views + inputs, step.outputs.size()},
                           scratch,
                           &fault_,
                           workspace_.shared,
                           &watch,
                           next_weights});
    if (fault_.what.load(std::memory_order_relaxed) && !stopped_.exchange(true)) faulty_step_ = stage.number;
  }

  void look_for_interrupt(double cycles) {
    if ((unwatched_cycles_ += cycles) < kCyclesBetweenInterrupts || !options_.interrupted || stopped_) return;
    unwatched_cycles_ = 0;
    if (options_.interrupted()) stopped_ = true;
  }

  const Plan& plan_;
  Workspaces::Workspace& workspace_;
  const RunOptions& options_;
  Fault fault_;
  size_t faulty_step_ = 0;
  std::atomic<bool> stopped_{false};
  Signal finished_;
  double unwatched_cycles_ = 0;
};

void Plan::lay_out(Workspaces::Workspace& workspace) const {
  workspace.laid_out_for = 0;
  if (const Index bytes = workspace_bytes(); bytes > workspace.memory.size()) {
    workspace.memory = {};  // first, so that the two are never held together
    workspace.memory = Bytes(bytes);
  }
  std::byte* arena = workspace.memory.data();
  workspace.scratch = arena + round_up(storage_.arena_bytes, kCacheLine);
  workspace.shared = workspace.scratch + round_up(scratch_bytes_ * threads_, kCacheLine);
  if (std::ssize(workspace.queues) < threads_) workspace.queues = decltype(workspace.queues)(threads_);
  workspace.views.resize(operands_);
  workspace.in_arguments.clear();
  View* view = workspace.views.data();
  const auto place = [&](const TensorType& type, const Operand& operand) {
    *view = {nullptr, type.width() * operand.pixel_stride, operand.pixel_stride};
    const size_t constant = operand.buffer - storage_.arguments;
    if (operand.buffer < storage_.arguments) {
      workspace.in_arguments.emplace_back(view, &operand);
    } else if (constant < storage_.constants.size()) {
      view->base = static_cast<std::byte*>(storage_.constants[constant].data) + operand.offset;
    } else {
      view->base = arena + storage_.arena_offsets[constant - storage_.constants.size()] + operand.offset;
    }
    ++view;
  };
  for (const Stage& stage : stages_) {
    const Step& step = steps_[stage.number];
    for (size_t n = 0; n < step.inputs.size(); ++n) place(step.op->input(n), step.inputs[n]);
    for (size_t n = 0; n < step.outputs.size(); ++n) place(step.op->output(n), step.outputs[n]);
  }
  workspace.laid_out_for = identity_;
}

bool Plan::run(std::span<const Buffer> arguments, const RunOptions& options) const {
  require(arguments.size() == needs_.size(), "a plan was given the wrong number of arguments");
  for (size_t n = 0; n < arguments.size(); ++n) {
    const Buffer& given = arguments[n];
    require(given.bytes >= needs_[n].bytes, "an argument is smaller than the plan needs");
    require(given.writable || !needs_[n].writable, "an output is read-only");
    require((reinterpret_cast<uintptr_t>(given.data) & (alignments_[n] - 1)) == 0, "an argument is not aligned");
  }
  if (options.seconds) options.seconds->assign(steps_.size(), 0);
  Workspaces& workspaces = options.workspaces ? *options.workspaces : own_workspaces_;
  std::unique_ptr<Workspaces::Workspace> workspace = workspaces.take();
  if (workspace->laid_out_for != identity_) lay_out(*workspace);
  for (auto [view, operand] : workspace->in_arguments)
    view->base = static_cast<std::byte*>(arguments[operand->buffer].data) + operand->offset;
  Run run(*this, *workspace, options);
  run_on_pool(run, threads_);
  workspaces.keep(std::move(workspace));
  return run.finish();
}

}  // namespace pineon
