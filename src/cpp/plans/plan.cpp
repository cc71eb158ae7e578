#include "pineon/plan.hpp"

#include <chrono>
#include <limits>
#include <optional>
#include <ranges>
#include <utility>

#include "cpu/prefetcher.hpp"
#include "cpu/tuning.hpp"
#include "plans/pool.hpp"
#include "plans/tiling.hpp"

namespace pineon {
namespace {

Index most_fetched_bytes() { return cpu().shared_cache_bytes / 3; }

}  // namespace

// A step or one of its passes.
struct Plan::Stage {
  size_t number;
  std::shared_ptr<const Operator> pass;
  Tiling tiling;
  size_t first_view;
  bool moves;  // with the turns of its loop
  const Entry* streamed_weights;
  const Entry* next_weights = nullptr;

  uint32_t tasks() const { return tiling.threads() * tiling.pieces(); }
};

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
    uint32_t first_task = 0;
    for (const Span& span : plan_.spans_) {
      for (Index turn = 0; turn < span.turns; ++turn) {
        for (const Stage& stage : std::span(plan_.stages_).subspan(span.begin, span.end - span.begin)) {
          if (is_alone) {
            work_alone({stage, first_task, turn});
          } else if (thread < stage.tiling.threads()) {
            take_part({stage, first_task, turn}, thread);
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

  void take_part(const Place& place, int thread) {
    using Clock = std::chrono::steady_clock;
    const bool caller = thread == 0;
    const int threads = place.stage.tiling.threads();
    const auto began = caller && options_.seconds ? Clock::now() : Clock::time_point();
    if (!caller && place.stage.streamed_weights) fetch_while_waiting(place, thread);
    if (!caller) wait_for(place.first_task);
    std::optional<NextWeights> next_weights = share_of_next_weights(place.stage, thread);
    for (int n = 0; n < threads; ++n)
      work_through(place, (thread + n) % threads, thread, next_weights ? &*next_weights : nullptr);
    if (!caller) return;
    wait_for(place.end_task());
    if (options_.seconds)
      (*options_.seconds)[place.stage.number] += std::chrono::duration<double>(Clock::now() - began).count();
  }

  static std::optional<NextWeights> share_of_next_weights(const Stage& stage, int thread) {
    if (!stage.next_weights) return {};
    const Operator::Traits& own = stage.pass->traits();
    const int threads = stage.tiling.threads();
    const Index bytes = std::min(stage.next_weights->size(), most_fetched_bytes()) / threads;
    // Done a little before the stage is, but never at more than two thirds of DRAM's rate.
    const double cycles_a_byte =
        std::max(0.7 * own.cycles / threads / bytes, 1.5 * threads * tuning().dram_cycles_per_byte);
    return NextWeights(stage.next_weights->data() + thread * bytes + 1, bytes - 1,
                       own.cycles / cycles_a_byte / (own.multiply_adds + 1));
  }

  // DRAM would be idle at each barrier, and during the small steps that the caller does alone.
  void fetch_while_waiting(const Place& place, int thread) const {
    constexpr Index kMostBytes = 64 << 10, kStepBytes = 2048;
    const Entry& weights = *place.stage.streamed_weights;
    const Range channels = place.stage.tiling.tile(thread, 0).channels;
    const double channel_bytes = double(weights.size()) / place.stage.pass->traits().channels;
    const Index first = channels.begin * channel_bytes + 1;
    const Index bytes = std::min<double>(kMostBytes, channels.size() * channel_bytes - 1);
    Prefetcher ahead(weights.data() + first, std::max<Index>(bytes, 0), bytes / kStepBytes);
    while (!ahead.done() && finished_.value.load(std::memory_order_relaxed) < place.first_task) ahead.step();
  }

  void wait_for(uint32_t tasks) {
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

namespace {
std::atomic<uint64_t> plans_made{0};
}

void check_operands(const Step& step) {
  require(step.op != nullptr && step.turns >= 1, "a step has no operator, or no turn");
  const auto check = [](const std::vector<Operand>& operands, const std::vector<TensorType>& types) {
    require(operands.size() == types.size(), "a step's operands are not those of its operator");
    constexpr double kMostBytes = std::numeric_limits<Index>::max() / 2;
    for (size_t n = 0; n < types.size(); ++n) {
      const double pixels = std::max<Index>(1, types[n].rows() * types[n].width());
      require(operands[n].offset >= 0 && operands[n].pixel_stride >= 0 &&
                  operands[n].offset + pixels * operands[n].pixel_stride <= kMostBytes,
              "an operand is too large");
    }
  };
  check(step.inputs, step.op->signature().inputs), check(step.outputs, step.op->signature().outputs);
}

Plan::Plan(std::vector<Step> steps, Storage storage, int threads)
    : identity_(++plans_made),
      steps_(std::move(steps)),
      storage_(std::move(storage)),
      needs_(storage_.arguments),
      alignments_(storage_.arguments, 1) {
  require(threads >= 1 && storage_.arena_bytes >= 0, "a plan needs a thread, and an arena of 0 bytes or more");
  threads = std::min(threads, kMaxThreads);
  stages_.reserve(steps_.size());
  for (size_t number = 0; number < steps_.size(); ++number) {
    Step& step = steps_[number];
    check_operands(step);
    const Operator& op = *step.op;
    for (size_t n = 0; n < step.inputs.size(); ++n) check(step, op.input(n), step.inputs[n], false);
    for (size_t n = 0; n < step.outputs.size(); ++n) check(step, op.output(n), step.outputs[n], true);
    const auto empty = [](const TensorType& type) { return type.elements() == 0; };
    if (std::ranges::all_of(op.signature().outputs, empty) || op.traits().rows < 1 || op.traits().channels < 1)
      continue;
    const auto passes = op.passes(threads);
    for (const auto& pass : passes) add_stage(number, pass, Tiling(*pass, threads));
    if (passes.empty()) add_stage(number, step.op, Tiling(op, threads));
  }
  if (cpu().own_l2_bytes) name_next_weights();  // elsewhere they would push out as much as they bring
  double tasks = 0;
  for (const Span& span : spans_)
    for (size_t n = span.begin; n < span.end; ++n) tasks += double(span.turns) * stages_[n].tasks();
  require(tasks < 0x1p31, "a plan has too many tasks");
}

void Plan::name_next_weights() {
  constexpr Index kFewestBytes = 8192;
  const Entry* next = nullptr;
  for (Stage& stage : stages_ | std::views::reverse) {
    const Entry* own = stage.pass->traits().weights;
    if (!own) continue;
    if (own->size() <= most_fetched_bytes()) stage.next_weights = next;  // or DRAM is busy with the rest of its own
    next = own->size() >= kFewestBytes ? own : nullptr;
  }
}

void Plan::add_stage(size_t number, std::shared_ptr<const Operator> pass, const Tiling& tiling) {
  const Step& step = steps_[number];
  for (int share = 0; share < tiling.threads(); ++share)
    for (int piece = 0; piece < tiling.pieces(); ++piece) pass->check(tiling.tile(share, piece));
  threads_ = std::max(threads_, tiling.threads());
  scratch_bytes_ = std::max(scratch_bytes_, pass == step.op ? step.scratch_bytes() : pass->traits().scratch_bytes);
  shared_bytes_ = std::max(shared_bytes_, pass->traits().shared_bytes);
  const size_t first_view = std::exchange(operands_, operands_ + step.inputs.size() + step.outputs.size());
  const bool is_copy = step.inputs.size() == 1 && step.outputs.size() == 1;
  if (spans_.empty() || spans_.back().loop != step.loop)
    spans_.push_back({stages_.size(), stages_.size(), step.turns, step.loop});
  require(spans_.back().turns == step.turns, "the steps of a loop differ in their turns");
  ++spans_.back().end;
  const auto* stream = tiling.threads() > 1 ? dynamic_cast<const WeightStream*>(pass.get()) : nullptr;
  stages_.push_back({number, std::move(pass), tiling, first_view,
                     is_copy && (step.inputs[0].turn_stride || step.outputs[0].turn_stride),
                     stream ? stream->streamed_weights() : nullptr});
}

Plan::~Plan() = default;

void Plan::check(const Step& step, const TensorType& type, Operand& operand, bool written) {
  const Index element = size_of(type.dtype), pixel = type.pixel_bytes();
  if (operand.pixel_stride == 0) operand.pixel_stride = pixel;
  require(operand.pixel_stride == pixel || (step.op->traits().strided && operand.pixel_stride > pixel),
          "an operator cannot take its operand's pixel stride");
  Index travel = 0, reach = 0;
  require(!operand.turn_stride || (step.inputs.size() == 1 && step.outputs.size() == 1 &&
                                   !__builtin_mul_overflow(step.turns - 1, operand.turn_stride, &travel)),
          "an operand cannot move so");
  require(operand.offset >= 0 && operand.offset + std::min<Index>(travel, 0) >= 0 &&
              ((operand.offset | operand.pixel_stride | operand.turn_stride) & (element - 1)) == 0,
          "an operand is not aligned");
  const Index pixels = type.rows() * type.width();
  if (pixels > 0 && pixel > 0)
    require(!__builtin_mul_overflow(pixels - 1, operand.pixel_stride, &reach) &&
                !__builtin_add_overflow(reach, operand.offset, &reach) &&
                !__builtin_add_overflow(reach, pixel, &reach) &&
                !__builtin_add_overflow(reach, std::max<Index>(travel, 0), &reach),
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
    require(offset >= 0 && (offset & (element - 1)) == 0 && reach <= storage_.arena_bytes - offset,
            "an operand does not fit the arena");
  }
}

Index Plan::workspace_bytes() const {
  const double bytes = double(storage_.arena_bytes) + double(scratch_bytes_) * threads_ + shared_bytes_;
  if (bytes > double(std::numeric_limits<Index>::max()) * 0.99) throw std::bad_alloc();
  return round_up(storage_.arena_bytes, kCacheLine) + round_up(scratch_bytes_ * threads_, kCacheLine) + shared_bytes_;
}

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
