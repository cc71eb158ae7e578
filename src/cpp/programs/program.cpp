#include "pineon/program.hpp"

#include <numeric>

#include "pineon/schedule.hpp"
#include "plans/arena.hpp"

namespace pineon {
namespace {

constexpr size_t kFitsKept = 8;
// Where a plan is made for each new size, its schedule is sought only among tensors that crowd the cache.
constexpr Index kLeastChainedBytes = 96 << 10;
// Within this factor the same steps are chained, and only their strips and bands are chosen afresh.
constexpr double kSimilarWork = 1.5;

Label read_label(DataReader& data) {
  data.record(3);
  Label label{std::string(data.text()), std::string(data.text()), {}};
  if (!data.takes_none()) label.padding = data.each([&] { return Size(data); });
  return label;
}

std::vector<Operand> sized(const std::vector<Program::Operand>& operands, const Sizes& sizes) {
  std::vector<Operand> all;
  all.reserve(operands.size());
  for (const auto& [buffer, offset, pixel_stride, turn_stride] : operands)
    all.push_back({buffer, sizes(offset), sizes(pixel_stride), sizes(turn_stride)});
  return all;
}

bool is_planned_for(const Fit& fit, const std::vector<int64_t>& slots) {
  for (size_t n = 0; n < slots.size(); ++n)
    if (slots[n] != fit.slots[n] && fit.planned->slots_read[n]) return false;
  return true;
}

}  // namespace

// The tape comes last, since writing the rest down adds to it.
Program::Program(DataReader& data, size_t inputs) : inputs_(inputs) {
  data.record(8);
  outputs_ = data.each([&] { return SizedType(data); });
  constants_ = data.each([&] { return data.next() == Tag::entry ? data.entry() : data.array().elements; });
  temporary_bytes_ = data.each([&] { return Size(data); });
  labels_ = data.each([&] { return read_label(data); });
  read_steps(data);
  data.record(3);
  spent_.memory = data.real(), spent_.multiply_adds = data.real(), spent_.work = data.real();
  tokens_.emplace(data);
  require(Usage{}.is_within(spent_), "a program has spent less than nothing");
  tape_.emplace(data);
}

// Steps that are alike share one recipe, so that a new size makes it once.
void Program::read_steps(DataReader& data) {
  const Index buffers = inputs_ + outputs_.size() + constants_.size() + temporary_bytes_.size();
  const auto operand = [&] {
    data.record(4);
    return Operand{size_t(data.integer(0, buffers - 1)), Size(data), Size(data), Size(data)};
  };
  std::unordered_map<std::string_view, size_t> alike;
  steps_ = data.each([&] {
    data.record(6);
    DataReader recipe = data;
    const auto [known, is_new] = alike.try_emplace(data.skip(), recipes_.size());
    if (is_new) recipes_.emplace_back(recipe);
    return Step{known->second,
                size_t(data.integer(0, std::ssize(labels_) - 1)),
                data.each(operand),
                data.each(operand),
                int(data.integer(0, INT32_MAX)),
                Size(data)};
  });
}

std::shared_ptr<const Fit> Program::fit(const std::vector<int64_t>& symbols, int threads, const Usage& limits) {
  const auto known = std::ranges::find_if(recent_, [&](const auto& entry) { return entry.first == symbols; });
  if (known != recent_.end()) {
    std::rotate(recent_.begin(), known, known + 1);
    return recent_.front().second;
  }
  auto fit = std::make_shared<Fit>();
  if (!tape_->evaluate(symbols, fit->slots)) return nullptr;
  fit->outputs = Sizes(fit->slots)(outputs_);
  require(std::ranges::all_of(fit->outputs, is_addressable), "an output is too large");
  for (const TensorType& output : fit->outputs) fit->used.memory += output.bytes();

  const auto alike =
      std::ranges::find_if(recent_, [&](const auto& old) { return is_planned_for(*old.second, fit->slots); });
  fit->planned = alike == recent_.end() ? plan_for(*fit, threads, limits) : alike->second->planned;
  if (!fit->planned) return nullptr;
  fit->used = fit->used.plus(fit->planned->used);
  if (!spent_.plus(fit->used).is_within(limits)) return fit;
  fit->plan = fit->planned->plan.get();
  if (alike != recent_.end()) recent_.erase(alike);
  if (recent_.size() == kFitsKept) recent_.pop_back();
  recent_.emplace(recent_.begin(), symbols, fit);
  return fit;
}

// So far, the fit has only its slots and its outputs.
std::shared_ptr<const Planned> Program::plan_for(const Fit& fit, int threads, const Usage& limits) {
  auto planned = std::make_shared<Planned>();
  planned->slots_read.resize(fit.slots.size());
  const Sizes sizes(fit.slots, &planned->slots_read);
  const double tokens = std::max<int64_t>(sizes.number(*tokens_), 1);
  const auto is_within_limits = [&] { return spent_.plus(fit.used.plus(planned->used)).is_within(limits); };
  planned->operators.reserve(recipes_.size());
  for (Recipe& recipe : recipes_)
    if (!planned->operators.emplace_back(recipe.make(sizes, limits.scratch))) return nullptr;

  std::vector<pineon::Step> steps;
  steps.reserve(steps_.size());
  for (const Step& step : steps_) {
    const Index turns = sizes(step.turns);
    steps.push_back(
        {planned->operators[step.recipe], sized(step.inputs, sizes), sized(step.outputs, sizes), step.loop, turns});
    check_operands(steps.back());
    const Operator::Traits& traits = steps.back().op->traits();
    const double share = turns / tokens;
    planned->used =
        planned->used.plus({0, double(traits.scratch_bytes), share * traits.multiply_adds, share * traits.cycles});
  }
  if (!is_within_limits()) return planned;

  schedule(steps, *planned, threads);
  Storage storage{inputs_ + outputs_.size(), {}, {}, 0};
  for (const SharedEntry& constant : constants_)
    storage.constants.push_back({const_cast<std::byte*>(constant->data()), constant->size()});
  place_in_arena(steps, sizes(temporary_bytes_), storage);
  planned->used.memory = storage.arena_bytes;
  if (is_within_limits()) planned->plan = std::make_unique<Plan>(std::move(steps), std::move(storage), threads);
  return planned;
}

void Program::write_schedule(DataWriter& data, int threads) const {
  if (recent_.empty() && !stored_schedule_) return void(data.none());
  const Schedule& latest = recent_.empty() ? *stored_schedule_ : recent_.front().second->planned->schedule;
  data.list(3).integer(threads).real(latest.work_when_searched).list(latest.covers.size());
  for (Range steps : latest.covers) data.integer(steps.size());
}

void Program::read_schedule(DataReader& data, int threads) {
  if (data.takes_none()) return;
  data.record(3);
  const bool suits = data.integer() == threads;
  const double work = data.real();
  Index end = 0;
  const std::vector<Range> covers = data.each([&] {
    const Index begin = end;
    return Range{begin, end += data.integer(1, std::ssize(steps_) - begin)};
  });
  require(end == std::ssize(steps_), "a schedule leaves steps out");
  if (suits) stored_schedule_ = {covers, work};
}

const Schedule* Program::similar_schedule(double work) const {
  const auto is_similar = [&](const Schedule& other) {
    return other.work_when_searched <= kSimilarWork * work && work <= kSimilarWork * other.work_when_searched;
  };
  for (const auto& [symbols, fit] : recent_)
    if (is_similar(fit->planned->schedule)) return &fit->planned->schedule;
  return stored_schedule_ && is_similar(*stored_schedule_) ? &*stored_schedule_ : nullptr;
}

void Program::schedule(std::vector<pineon::Step>& steps, Planned& planned, int threads) const {
  const Schedule* like = similar_schedule(planned.used.work);
  if (like && like->covers.size() == steps.size()) return void(planned.schedule = *like);  // none was worth joining
  planned.schedule.work_when_searched = like ? like->work_when_searched : planned.used.work;
  std::vector<size_t> whole(inputs_ + outputs_.size() + constants_.size());
  std::iota(whole.begin(), whole.end(), 0);
  const Index least_bytes = std::ranges::any_of(recipes_, &Recipe::follows_sizes) ? kLeastChainedBytes : 0;
  std::vector<ScheduledStep> joined = fuse_chains(std::move(steps), whole, threads, least_bytes,
                                                  like ? std::span(like->covers) : std::span<const Range>());
  steps = {};
  steps.reserve(joined.size()), planned.schedule.covers.reserve(joined.size());
  for (ScheduledStep& each : joined)
    steps.push_back(std::move(each.step)), planned.schedule.covers.push_back(each.covers);
}

}  // namespace pineon
