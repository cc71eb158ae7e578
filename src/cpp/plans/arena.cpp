#include "plans/arena.hpp"

#include <limits>

namespace pineon {
namespace {

// Best fit, with neighbouring holes merged.
class Heap {
 public:
  Index size() const { return size_; }

  Index take(Index bytes) {
    auto best = holes_.end();
    for (auto hole = holes_.begin(); hole != holes_.end(); ++hole)
      if (hole->size() >= bytes && (best == holes_.end() || hole->size() < best->size())) best = hole;
    if (best == holes_.end()) return grow(bytes);
    // Taking a hole's far end when it does not begin the arena leaves a chain's tensors at opposite ends.
    const bool from_start = best->begin == 0 || best->end < size_;
    const Index offset = from_start ? best->begin : best->end - bytes;
    from_start ? best->begin += bytes : best->end -= bytes;
    if (best->empty()) holes_.erase(best);
    return offset;
  }

  void give(Range freed) {
    auto next = std::ranges::lower_bound(holes_, freed.begin, {}, &Range::begin);
    if (next != holes_.end() && next->begin == freed.end) freed.end = next->end, next = holes_.erase(next);
    if (next != holes_.begin() && next[-1].end == freed.begin) {
      next[-1].end = freed.end;
    } else {
      holes_.insert(next, freed);
    }
  }

 private:
  Index grow(Index bytes) {
    Index offset = size_;
    if (!holes_.empty() && holes_.back().end == size_) offset = holes_.back().begin, holes_.pop_back();
    require(bytes <= std::numeric_limits<Index>::max() - kCacheLine - offset,
            "the arena is too large for this machine");
    size_ = offset + bytes;
    return offset;
  }

  std::vector<Range> holes_;  // in order
  Index size_ = 0;
};

struct Event {
  Index step;
  bool frees;
  size_t order, place;
  auto operator<=>(const Event&) const = default;
};

}  // namespace

void place_in_arena(const std::vector<Step>& steps, std::span<const Index> sizes, Storage& storage) {
  const size_t first_place = storage.arguments + storage.constants.size();
  struct Life {
    Index first = -1, last = -1;
    size_t first_order = 0, last_order = 0;
  };
  std::vector<Life> lives(sizes.size());
  std::vector<Range> loops(steps.size());  // the steps that each one goes round with
  size_t order = 0;
  for (Index n = 0; n < std::ssize(steps); ++n) {
    loops[n] = {n && steps[n].loop && steps[n].loop == steps[n - 1].loop ? loops[n - 1].begin : n, n + 1};
    loops[loops[n].begin].end = n + 1;
    for (const auto* operands : {&steps[n].inputs, &steps[n].outputs}) {
      for (const Operand& operand : *operands) {
        if (operand.buffer < first_place) continue;
        Life& life = lives.at(operand.buffer - first_place);
        if (life.first < 0) life.first = n, life.first_order = order;
        life.last = n, life.last_order = order++;
      }
    }
  }

  std::vector<Event> events;
  events.reserve(2 * lives.size());
  for (size_t place = 0; place < lives.size(); ++place) {
    Life life = lives[place];
    if (life.first < 0) continue;
    // What enters or leaves a loop is needed through all of every turn.
    const Index from = loops[life.first].begin, to = loops[life.last].begin;
    if (from != to) life.first = from, life.last = loops[to].end - 1;
    events.push_back({life.first, false, life.first_order, place});
    events.push_back({life.last, true, life.last_order, place});
  }
  std::ranges::sort(events);

  Heap heap;
  storage.arena_offsets.assign(sizes.size(), 0);
  for (const Event& event : events) {
    const Index bytes = round_up(std::max<Index>(sizes[event.place], 1), kCacheLine);
    Index& offset = storage.arena_offsets[event.place];
    event.frees ? heap.give({offset, offset + bytes}) : void(offset = heap.take(bytes));
  }
  storage.arena_bytes = heap.size();
}

}  // namespace pineon
