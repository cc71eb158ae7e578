#include "pineon/program.hpp"

#include <numeric>

#include "pineon/schedule.hpp"
#include "runtime/arena.hpp"

namespace pineon {
namespace {

constexpr size_t kFitsKept = 8;
// Where a plan is made for each new size, its schedule is sought only among tensors that crowd the cache.
constexpr Index kLeastChainedBytes = 96 << 10;
// Within this factor the same steps are chained, and only their strips and bands are chosen afresh.
constexpr double kSimilarWork = 1.5;

class Sizes {
 public:
  explicit Sizes(std::span<const int64_t> slots) : slots_(slots) {}

  int64_t number(Slot slot) const {
    require(slot < slots_.size(), "a program names no slot");
    return slots_[slot];
  }

  Index operator()(Slot slot) const {
    const int64_t value = number(slot);
    require(value == static_cast<Index>(value), "a size is too large for this machine");
    return value;
  }

  TensorType operator()(const SlotType& type) const { return {type.dtype, (*this)(type.shape)}; }

  Operand operator()(const SlotOperand& operand) const {
    return {operand.buffer, (*this)(operand.offset), (*this)(operand.pixel_stride), (*this)(operand.turn_stride)};
  }

  template <class T>
  auto operator()(const std::vector<T>& items) const -> std::vector<decltype((*this)(items[0]))> {
    std::vector<decltype((*this)(items[0]))> sized;
    sized.reserve(items.size());
    for (const T& item : items) sized.push_back((*this)(item));
    return sized;
  }

 private:
  std::span<const int64_t> slots_;
};

bool follows_sizes(const Recipe& recipe) { return !recipe.name.empty() || recipe.tabulate; }

std::shared_ptr<const Operator> remake(Recipe& recipe, const Sizes& sizes) {
  Signature signature{sizes(recipe.inputs), sizes(recipe.outputs)};
  if (recipe.tabulate) return recipe.tabulate(signature);
  for (const auto& [name, slots, is_list] : recipe.sized_attributes) {
    std::vector<int64_t> numbers;
    for (Slot slot : slots) numbers.push_back(sizes.number(slot));
    recipe.attributes.set(name, is_list ? Attributes::Value(std::move(numbers)) : Attributes::Value(numbers.at(0)));
  }
  if (!recipe.has_weights) return make_operator(recipe.name, std::move(signature), recipe.attributes);
  check_sizes(signature);
  return recipe.traced->resized(signature, recipe.attributes);
}

bool is_within(const Allowance& used, const Allowance& allowed) {
  return used.memory <= allowed.memory && used.scratch <= allowed.scratch &&
         used.multiply_adds <= allowed.multiply_adds && used.work <= allowed.work;
}

}  // namespace

std::shared_ptr<const Fit> Program::fit(const std::vector<int64_t>& symbols) {
  const auto known = std::ranges::find_if(recent_, [&](const auto& entry) { return entry.first == symbols; });
  if (known != recent_.end()) {
    std::rotate(recent_.begin(), known, known + 1);
    return recent_.front().second;
  }
  const bool as_traced = symbols == parts_.traced_symbols;
  std::vector<int64_t> slots;
  std::shared_ptr<const Fit> made;
  try {
    if (parts_.tape.evaluate(symbols, slots)) made = make(slots, as_traced);
  } catch (const std::invalid_argument&) {
    if (as_traced) throw;
  }
  if (!made) return nullptr;
  if (recent_.size() == kFitsKept) recent_.pop_back();
  recent_.emplace(recent_.begin(), symbols, made);
  return made;
}

std::shared_ptr<const Fit> Program::make(std::span<const int64_t> slots, bool as_traced) {
  const Sizes sizes(slots);
  auto fit = std::make_shared<Fit>();
  fit->slots.assign(slots.begin(), slots.end());
  fit->outputs = sizes(parts_.outputs);
  fit->operators.reserve(parts_.recipes.size());
  for (Recipe& recipe : parts_.recipes)
    if (!fit->operators.emplace_back(as_traced || !follows_sizes(recipe) ? recipe.traced : remake(recipe, sizes)))
      return nullptr;

  Allowance& used = fit->used = {0, 0, 0, 0};
  std::vector<Step> steps;
  steps.reserve(parts_.steps.size());
  for (const SlotStep& step : parts_.steps) {
    const Index turns = sizes(step.turns);
    steps.push_back({fit->operators.at(step.recipe), sizes(step.inputs), sizes(step.outputs), step.loop, turns});
    const Operator::Traits& traits = steps.back().op->traits();
    used.scratch = std::max<double>(used.scratch, traits.scratch_bytes);
    used.multiply_adds += double(turns) * traits.multiply_adds;
    used.work += turns * traits.cycles;
  }
  if (!is_within(used, allowance_)) return nullptr;

  Storage storage{parts_.inputs + parts_.outputs.size(), parts_.constants, {}, 0};
  const auto similar = std::ranges::find_if(recent_, [&](const auto& entry) {
    const double work = entry.second->work_when_searched;
    return work <= kSimilarWork * used.work && used.work <= kSimilarWork * work;
  });
  const Fit* like = similar == recent_.end() ? nullptr : similar->second.get();
  fit->work_when_searched = like ? like->work_when_searched : used.work;
  if (like && like->covers.size() == steps.size()) {
    fit->covers = like->covers;  // none was worth joining
  } else {
    std::vector<size_t> whole(storage.arguments + storage.constants.size());
    std::iota(whole.begin(), whole.end(), 0);
    const Index least_bytes = std::ranges::any_of(parts_.recipes, follows_sizes) ? kLeastChainedBytes : 0;
    std::vector<ScheduledStep> schedule = fuse_chains(std::move(steps), whole, parts_.threads, least_bytes,
                                                      like ? std::span(like->covers) : std::span<const Range>());
    steps = {};
    steps.reserve(schedule.size()), fit->covers.reserve(schedule.size());
    for (ScheduledStep& each : schedule) steps.push_back(std::move(each.step)), fit->covers.push_back(each.covers);
  }
  place_in_arena(steps, sizes(parts_.temporary_bytes), storage);

  used.memory = storage.arena_bytes;
  for (const TensorType& output : fit->outputs) used.memory += output.bytes();
  if (!is_within(used, allowance_)) return nullptr;
  fit->plan = std::make_unique<Plan>(std::move(steps), std::move(storage), parts_.threads);
  return fit;
}

}  // namespace pineon
