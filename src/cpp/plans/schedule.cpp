#include "pineon/schedule.hpp"

#include <cmath>
#include <limits>

#include "cpu/memory_cost.hpp"
#include "plans/chain.hpp"
#include "plans/pool.hpp"
#include "plans/tiling.hpp"

namespace pineon {
namespace {

// Tall bands waste less on each call, and short ones need less cache.
struct BandRule {
  double affordable_overhead;
  bool keeps_rows_together;
};
constexpr BandRule kBandRules[] = {{0.025, true}, {0.1, true}, {0.15, false}};

void choose_bands(ChainLayout& layout, const BandRule& rule) {
  for (ChainLayout::Link& link : layout.links) {
    const Operator::Traits& t = link.step->op->traits();
    const double rows = layout.band_cycles(t) * t.rows / (rule.affordable_overhead * t.cycles + 1);
    const Index multiple = round_up(rule.keeps_rows_together ? t.rows_together : 1, t.row_grain);
    link.band_rows = round_up(std::clamp(std::ceil(rows), 1.0, 16.0), multiple);
  }
}

void estimate_rings(ChainLayout& layout) {
  for (ChainLayout::Ring& ring : layout.rings) ring.held_rows = 0;
  const Index middle = layout.last_rows() / 2;
  layout.hold_rings_for(middle, middle + layout.links.back().band_rows);
}

// Where any line may be evicted, what passes through the cache pushes out some of what should stay, however little
// that is, and fetching that again pushes out more. Gives the share of the resident bytes that is lost in each turn.
double share_evicted(double resident, double passing_in_a_turn) {
  double share = 0.5;
  for (int n = 0; n < 8; ++n) share = 1 - std::exp(-(passing_in_a_turn + share * resident) / cpu().shared_cache_bytes);
  return share;
}

// The rows of its input that a step must keep from one row of its output to the next.
double window_bytes(const Operator& op) {
  const Index middle = op.traits().rows / 2, rows = op.input().rows();
  const Index kept = op.input_rows(0, {middle, middle + 1}).size() - 1;
  return kept > 0 && kept < rows - 1 ? double(op.input().bytes()) / rows * kept : 0;
}

double busy_scratch_bytes(const Operator::Traits& t) { return t.scratch_bytes - t.spare_scratch_bytes; }

double cycles_waiting(double dram_bytes) {
  return dram_bytes * tuning().dram_cycles_per_byte * tuning().dram_wait_cost;
}

double cycles_alone(const Operator& op, int threads) {
  const Operator::Traits& t = op.traits();
  if (t.rows < 1 || t.channels < 1) return 0;
  const double read = bytes_of(op.signature().inputs), written = bytes_of(op.signature().outputs);
  const double traffic = (read + kWriteCost * written) *
                         miss_rate_between_steps(read + written + t.weight_bytes + threads * busy_scratch_bytes(t));
  const auto passes = op.passes(threads);
  return Tiling(passes.size() == 1 ? *passes[0] : op, threads).cycles() + cycles_waiting(traffic);
}

struct Estimate final : Operator {
  explicit Estimate(const Traits& traits) : Operator({}) { traits_ = traits; }
  void run(const Tile&, const Call&) const override {}
};

// The bytes that a chain moves.
struct Movement {
  explicit Movement(const ChainLayout& layout) : written(bytes_of(layout.links.back().step->op->signature().outputs)) {
    for (const ChainLayout::Link& link : layout.links) {
      const Operator& op = *link.step->op;
      const std::vector<Operand>& inputs = link.step->inputs;
      for (size_t n = 0; n < inputs.size(); ++n)
        (layout.ring_of(inputs[n]) ? through_rings : read) += op.input(n).bytes();
      if (!inputs.empty() && !layout.ring_of(inputs[0])) windows += window_bytes(op) / layout.strips / layout.slabs();
      if (layout.slab_channels && !op.traits().channelwise) read_by_slabs += op.input().bytes();
      if (&link != &layout.links.back()) through_rings += kWriteCost * op.output().bytes();
      step_scratch = std::max<double>(step_scratch, busy_scratch_bytes(op.traits()));
      const Index bands = layout.strips * ceil_div(op.traits().rows, link.band_rows);
      weights_again += double(op.traits().weight_bytes) * (bands - 1);
    }
  }

  double written, read = 0;  // of whole tensors
  double read_by_slabs = 0;  // by each of them again
  double windows = 0;        // on whole tensors, kept from one row to the next
  double through_rings = 0, weights_again = 0, step_scratch = 0;
};

// The bytes that go to DRAM or come from it.
double traffic_of(const ChainLayout& layout, int threads, double weights) {
  const Movement moved(layout);
  const double rings = layout.held_bytes(), held = threads * (rings + moved.step_scratch);
  const double resident = held + std::min(weights, weights * threads / layout.slabs());
  const double again = moved.through_rings + moved.weights_again, by_slabs = moved.read_by_slabs;
  const double first_misses = miss_rate_between_steps(moved.read + moved.written + held + weights);
  const double once = (moved.read + kWriteCost * moved.written) * first_misses;
  if (!tuning().evicts_at_random)
    return once + (again + by_slabs * (layout.slabs() - 1)) * miss_rate(0.9 * (resident + by_slabs));

  const double turns = std::max(1.0, moved.through_rings / (1 + kWriteCost) / (threads * rings));
  const double kept = resident + threads * moved.windows, passing = (moved.read + moved.written) * first_misses;
  // The slabs' input has longer turns than the rings, and about two threads are near enough in step to share one.
  const double visits = std::max(1.0, layout.slabs() / 2.0);
  const double read_again = (visits - 1) * by_slabs * share_evicted(kept + by_slabs, passing / visits);
  const double lost = share_evicted(kept, (passing + read_again) / turns);
  constexpr double kFitted = 0.5;
  return once + kFitted * (read_again + lost * (turns * (kept + held) + lost * again));
}

// Infinite if the arithmetic alone takes `to_beat`, which saves working out the rings.
double cycles_joined(ChainLayout& layout, int threads, double to_beat) {
  const Estimate chain(layout.traits());
  const Tiling tiling(chain, threads);
  if (tiling.cycles() >= to_beat) return INFINITY;
  estimate_rings(layout);
  return tiling.cycles() + cycles_waiting(traffic_of(layout, tiling.threads(), chain.traits().weight_bytes));
}

// Whole rows, slabs of channels, and ever narrower strips for as long as the rings crowd the cache.
template <class Consider>
void each_cut(ChainLayout layout, int threads, Consider consider) {
  const Index kNarrowestStrip = layout.is_signal() ? 12 : 8;
  if (ChainLayout slabs = layout; slabs.cut_into_slabs()) consider(slabs);
  const Index width = layout.links.back().step->op->output().width();
  Index strips = 2;
  if (layout.is_signal() && width >= 2 * threads * kNarrowestStrip) {
    double whole = 0;
    for (const ChainLayout::Ring& ring : layout.rings) whole += double(ring.width) * ring.pixel_stride;
    strips =
        threads * std::clamp<Index>(whole / threads / (2 * cache_share(threads)), 1, width / threads / kNarrowestStrip);
    if (!layout.cut_into_strips(strips)) return;
    strips *= 2;
  }
  for (;; strips *= 2) {
    for (ChainLayout::Ring& ring : layout.rings) ring.held_rows = 0;
    consider(layout);
    if (layout.held_bytes() < cache_share(threads) / 8 || width < strips * kNarrowestStrip) return;
    if (!layout.cut_into_strips(strips)) return;
  }
}

// The first and the last step that use each buffer; one that must be kept is used before and after them all.
std::vector<Range> lifetimes(const std::vector<Step>& steps, const std::vector<size_t>& keep) {
  std::vector<Range> used;
  for (Index n = 0; n < std::ssize(steps); ++n) {
    for (const auto* operands : {&steps[n].inputs, &steps[n].outputs}) {
      for (const Operand& operand : *operands) {
        if (operand.buffer >= used.size()) used.resize(operand.buffer + 1);
        used[operand.buffer] = {used[operand.buffer].empty() ? n : used[operand.buffer].begin, n + 1};
      }
    }
  }
  for (size_t buffer : keep)
    if (buffer < used.size()) used[buffer] = {-1, std::ssize(steps) + 1};
  return used;
}

}  // namespace

// The best schedule for the steps before `end` is its last chain, after the best schedule for what comes before that.
std::vector<ScheduledStep> fuse_chains(std::vector<Step> steps, const std::vector<size_t>& keep, int threads,
                                       Index least_bytes, std::span<const Range> like) {
  require(threads >= 1, "a schedule needs a thread");
  threads = std::min(threads, kMaxThreads);
  struct Best {
    double cycles;
    Index begin;
    std::optional<ChainLayout> layout;
  };
  const std::vector<Range> used = lifetimes(steps, keep);
  const auto may_lead = [&](Index n) {
    const Step& step = steps[n];
    return n + 1 < std::ssize(steps) && !step.loop && !steps[n + 1].loop && step.outputs.size() == 1 &&
           step.op->traits().banded && step.op->output().bytes() >= least_bytes;
  };
  std::vector<Best> best{{0, 0, {}}};
  best.reserve(steps.size() + 1);
  auto run = like.begin();
  for (Index end = 1; end <= std::ssize(steps); ++end) {
    while (run != like.end() && run->end < end) ++run;
    const bool is_free = run == like.end();
    const bool has_choice = is_free ? may_lead(end - 1) || (end > 1 && may_lead(end - 2)) : run->size() > 1;
    Best choice{best[end - 1].cycles + (has_choice ? cycles_alone(*steps[end - 1].op, threads) : 0), end - 1, {}};
    Index first_use = end;  // of the buffers that would become rings
    for (Index begin = end - 2; begin >= 0 && end - begin <= Index{kLongestChain}; --begin) {
      if (!(is_free || (end == run->end && begin >= run->begin)) || !may_lead(begin)) break;
      const Range lifetime = used.at(steps[begin].outputs[0].buffer);
      if (lifetime.end > end) break;
      first_use = std::min(first_use, lifetime.begin);
      if (first_use < begin || !(is_free || begin == run->begin)) continue;
      std::optional<ChainLayout> layout = ChainLayout::of(std::span(steps).subspan(begin, end - begin));
      if (!layout) break;
      each_cut(std::move(*layout), threads, [&](ChainLayout& cut) {
        for (const BandRule& rule : std::span(kBandRules, cut.is_signal() ? 1 : std::size(kBandRules))) {
          choose_bands(cut, rule);
          const double cycles = best[begin].cycles + cycles_joined(cut, threads, choice.cycles - best[begin].cycles);
          if (cycles < choice.cycles) choice = {cycles, begin, cut};
        }
      });
    }
    best.push_back(std::move(choice));
  }

  std::vector<ScheduledStep> schedule;
  schedule.reserve(steps.size());
  for (Index end = std::ssize(steps); end > 0; end = best[end].begin) {
    Best& choice = best[end];
    schedule.push_back(
        {choice.layout ? make_chain(std::move(*choice.layout)) : std::move(steps[choice.begin]), {choice.begin, end}});
  }
  std::ranges::reverse(schedule);
  return schedule;
}

Step fuse_chain(const std::vector<Step>& steps, Index band_rows, bool slabs, Index strips) {
  std::optional<ChainLayout> layout = ChainLayout::of(steps);
  require(layout && band_rows >= 1 && (!slabs || layout->cut_into_slabs()) &&
              (strips <= 1 || layout->cut_into_strips(strips)),
          "these steps cannot go band by band");
  for (ChainLayout::Link& link : layout->links) link.band_rows = round_up(band_rows, link.step->op->traits().row_grain);
  return make_chain(std::move(*layout));
}

}  // namespace pineon
