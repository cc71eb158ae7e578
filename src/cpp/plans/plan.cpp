#include "pineon/plan.hpp"

#include <limits>
#include <utility>

#include "cpu/memory_cost.hpp"
#include "cpu/next_weights.hpp"
#include "plans/pool.hpp"
#include "plans/stage.hpp"

namespace pineon {
namespace {

std::atomic<uint64_t> last_identity{0};

}  // namespace

uint64_t plans_made() { return last_identity; }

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
    : identity_(++last_identity),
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
  if (threads_ > 1) place_weights(), list_state();
  double tasks = 0;
  for (const Span& span : spans_)
    for (size_t n = span.begin; n < span.end; ++n) tasks += double(span.turns) * stages_[n].tasks();
  require(tasks < 0x1p31, "a plan has too many tasks");
}

void Plan::place_weights() {
  int64_t place = 0;
  std::vector<const Entry*> own;
  std::vector<double> tensor_bytes;
  for (Stage& stage : stages_) {
    const Operator& op = *stage.pass;
    own.clear(), op.list_weights(own);
    for (const Entry* entry : own) {
      weights_.push_back({entry->data(), entry->size(), std::min(threads_, op.traits().most_threads), place});
      place += entry->size();
    }
    stage.fetches.begin = place;
    tensor_bytes.push_back(bytes_of(op.signature().inputs) + bytes_of(op.signature().outputs));
  }

  // What is fetched must outlast the tensors and the weights of every step until its own. Cores that have a second
  // cache of their own keep some of it there, whatever passes through the shared one.
  constexpr size_t kFurthestSteps = 24;
  const double room = (cpu().own_l2_bytes ? 0.5 : 0.3) * cpu().shared_cache_bytes;
  const double least = cpu().own_l2_bytes ? cpu().shared_cache_bytes / 3 : 0;
  for (size_t n = 0; n < stages_.size(); ++n) {
    auto& [begin, end, rate] = stages_[n].fetches;
    const int64_t own_bytes = begin - (n ? stages_[n - 1].fetches.begin : 0);
    double tensors = 0;
    end = begin;
    for (size_t k = n + 1; k < std::min(stages_.size(), n + kFurthestSteps) && end == stages_[k - 1].fetches.begin;
         ++k) {
      tensors = std::max(tensors, tensor_bytes[k - 1]);
      const double ahead = std::max(room - tensors - own_bytes, end == begin && own_bytes <= least ? least : 0);
      end = std::clamp<int64_t>(begin + ahead, end, stages_[k].fetches.begin);
    }
    // Done a little before the stage is, but never at more than two thirds of DRAM's rate.
    const Operator::Traits& traits = stages_[n].pass->traits();
    const int threads = stages_[n].tiling.threads();
    const double bytes = std::min((end - begin) / 0.7, traits.cycles / threads / (1.5 * tuning().dram_cycles_per_byte));
    rate = bytes * threads / threads_ / (traits.multiply_adds + 1);
  }
}

void Plan::list_state() {
  std::vector<const std::byte*>& lines = state_.addresses;
  const auto line_of = [](const std::byte* address) { return reinterpret_cast<uintptr_t>(address) / kCacheLine; };
  for (Stage& stage : stages_) {
    const Index first = lines.size();
    state_.add(&stage, sizeof stage), state_.add(&steps_[stage.number], sizeof(Step));
    stage.pass->list_state(state_);
    std::ranges::sort(lines.begin() + first, lines.end());
    lines.erase(std::ranges::unique(lines.begin() + first, lines.end(), {}, line_of).begin(), lines.end());
    stage.state = {first, std::ssize(lines)};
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
  stages_.push_back({number, std::move(pass), tiling, first_view,
                     is_copy && (step.inputs[0].turn_stride || step.outputs[0].turn_stride)});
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

}  // namespace pineon
