#include "plans/chain.hpp"

#include <numeric>

#include "cpu/memory_cost.hpp"
#include "pineon/schedule.hpp"

namespace pineon {
namespace {

Index stride_of(const TensorType& type, const Operand& operand) {
  return operand.pixel_stride ? operand.pixel_stride : type.pixel_bytes();
}

// Whether two operands may have a byte in common. They have none if they are different channels of the same pixels.
bool overlap(const TensorType& a_type, const Operand& a, const TensorType& b_type, const Operand& b) {
  if (a.buffer != b.buffer) return false;
  const Index stride = stride_of(a_type, a), a_end = a.offset + a_type.pixel_bytes(),
              b_end = b.offset + b_type.pixel_bytes();
  return stride != stride_of(b_type, b) || std::max(a_end, b_end) > stride || (a.offset < b_end && b.offset < a_end);
}

bool fits(const ChainLayout::Ring& ring, const TensorType& type, const Operand& operand) {
  return type.rows() == ring.rows && type.width() == ring.width && stride_of(type, operand) == ring.pixel_stride &&
         operand.offset >= 0 && operand.offset + type.pixel_bytes() <= ring.pixel_stride;
}

void widen(Range& range, Range more) {
  if (more.empty()) return;
  range = range.empty() ? more : Range{std::min(range.begin, more.begin), std::max(range.end, more.end)};
}

class Chain final : public Operator {
 public:
  Chain(ChainLayout layout, Signature signature) : Operator(std::move(signature)), layout_(std::move(layout)) {
    traits_ = layout_.traits();
    std::vector<Index> ring_offsets;
    for (const ChainLayout::Ring& ring : layout_.rings) {
      ring_offsets.push_back(traits_.scratch_bytes);
      traits_.scratch_bytes += ring.held_bytes();
    }
    steps_.reserve(layout_.links.size());
    size_t outer_inputs = 0;
    Index step_scratch = 0;
    for (ChainLayout::Link& link : layout_.links) {
      Step& step = steps_.emplace_back(*link.step);
      link.step = &step;
      first_places_.push_back(places_.size());
      const auto place = [&](Operand& operand, bool output, size_t& outer) {
        const ChainLayout::Ring* ring = layout_.ring_of(operand);
        if (!ring) return places_.push_back({{}, 0, 0, output, outer++});
        operand.pixel_stride = ring->held_pixel_stride();
        const View view{nullptr, ring->held_width * operand.pixel_stride, operand.pixel_stride, ring->held_rows};
        places_.push_back({view, ring_offsets[ring - layout_.rings.data()] + operand.offset, ring->element_bytes,
                           output, size_t(ring - layout_.rings.data())});
      };
      size_t outer_outputs = 0;
      for (Operand& operand : step.inputs) place(operand, false, outer_inputs);
      for (Operand& operand : step.outputs) place(operand, true, outer_outputs);
      step_scratch = std::max(step_scratch, step.scratch_bytes());
      for (const Kernel* kernel : step.op->traits().kernels) traits_.kernels.push_back(kernel);
    }
    views_offset_ = traits_.scratch_bytes;
    step_scratch_offset_ = views_offset_ + round_up(places_.size() * sizeof(View), kCacheLine);
    traits_.scratch_bytes = step_scratch_offset_ + step_scratch;
  }

  void run(const Tile& tile, const Call& call) const override {
    const Index slab = layout_.slab_channels;
    const auto [rows, strips] = part_of(tile);
    for (Index strip = strips.begin; strip < strips.end; ++strip) {
      const ChainLayout::Rows columns = layout_.columns_for(strip);
      if (!slab) run_bands(rows, columns, {}, call);
      for (Index channel = tile.channels.begin; slab && channel < tile.channels.end; channel += slab)
        run_bands(rows, columns, {channel, std::min(channel + slab, tile.channels.end)}, call);
    }
  }

  void check(const Tile& tile) const override {
    Operator::check(tile);
    const auto [rows, strips] = part_of(tile);
    layout_.check_rows(rows);
    for (Index strip = strips.begin; strip < strips.end; ++strip) layout_.check_strip(strip);
  }

  void list_weights(std::vector<const Entry*>& all) const override {
    for (const Step& step : steps_) step.op->list_weights(all);
  }

  void list_state(Lines& lines) const override {
    lines.add(this, sizeof *this), lines.add(steps_), lines.add(places_), lines.add(first_places_);
    lines.add(layout_.links), lines.add(layout_.rings);
    for (const ChainLayout::Link& link : layout_.links) lines.add(link.feeds), link.step->op->list_state(lines);
  }

  Cut cut() const {
    return {layout_.strips, layout_.slabs(), ceil_div(layout_.last_rows(), layout_.links.back().band_rows)};
  }

 private:
  struct Part {
    Range rows, strips;
  };

  // As `ChainLayout::traits` counts the work.
  Part part_of(const Tile& tile) const {
    if (layout_.is_signal()) return {{0, 1}, tile.rows};
    return {tile.rows, layout_.slab_channels ? Range{0, layout_.strips} : tile.parts};
  }

  // An empty slab stands for all of a step's channels.
  void run_bands(Range last_rows, const ChainLayout::Rows& columns, Range slab, const Call& call) const {
    View* views = reinterpret_cast<View*>(call.scratch + views_offset_);
    for (size_t n = 0; n < places_.size(); ++n) {
      const Place& place = places_[n];
      views[n] = place.ring.ring_rows ? place.ring : (place.output ? call.outputs : call.inputs)[place.number];
      if (!place.ring.ring_rows) continue;
      const Index first_column = layout_.strips > 1 ? layout_.held_columns(place.number, columns).begin : 0;
      views[n].base = call.scratch +
                      (place.ring_offset - first_column * place.ring.pixel_stride - slab.begin * place.element_bytes);
    }
    ChainLayout::Rows left = layout_.rows_for(last_rows);
    layout_.pull(steps_.size() - 1, last_rows.end, left, [&](size_t link, Range rows) {
      if (columns[link].empty()) return;  // the strip's windows lie in the padding
      const Step& step = steps_[link];
      const std::span<const View> inputs(views + first_places_[link], step.inputs.size());
      const std::span<const View> outputs(inputs.data() + inputs.size(), step.outputs.size());
      const Operator::Traits& own = step.op->traits();
      const Tile tile{rows, slab.empty() ? Range{0, own.channels} : slab, columns[link], {0, own.parts}};
      step.op->run(tile, {inputs, outputs, call.scratch + step_scratch_offset_, call.fault, nullptr, nullptr,
                          call.next_weights});
    });
  }

  // Where a step's operand is: in a ring, or else one of the chain's own.
  struct Place {
    View ring;
    Index ring_offset, element_bytes;
    bool output;
    size_t number;  // of the ring, or of the input or output
  };

  ChainLayout layout_;
  std::vector<Step> steps_;
  std::vector<Place> places_;
  std::vector<size_t> first_places_;
  Index views_offset_, step_scratch_offset_;
};

}  // namespace

// Pixels a large power of two apart would all fall in a few of the first-level cache's sets.
Index ChainLayout::Ring::held_pixel_stride() const {
  if (slab_channels) return slab_channels * element_bytes;
  return strided && pixel_stride % (8 * kCacheLine) == 0 ? pixel_stride + kCacheLine : pixel_stride;
}

const ChainLayout::Ring* ChainLayout::ring_of(const Operand& operand) const {
  const auto found = std::ranges::find(rings, operand.buffer, &Ring::buffer);
  return found == rings.end() ? nullptr : &*found;
}

std::optional<ChainLayout> ChainLayout::of(std::span<const Step> steps) {
  if (steps.empty() || steps.size() > kLongestChain) return {};
  ChainLayout layout;
  for (const Step& step : steps.first(steps.size() - 1)) {
    if (step.outputs.size() != 1 || step.op->traits().writes_whole_output) return {};
    const TensorType& type = step.op->output();
    if (step.op->traits().rows != type.rows()) return {};
    if (!layout.ring_of(step.outputs[0]))
      layout.rings.push_back({step.outputs[0].buffer, type.rows(), type.width(), stride_of(type, step.outputs[0]), true,
                              size_of(type.dtype), 0, type.width()});
  }
  for (const Step& step : steps)
    if (!layout.add_link(step, &step == &steps.back())) return {};
  return layout;
}

bool ChainLayout::add_link(const Step& step, bool last) {
  const Operator& op = *step.op;
  const Signature& types = op.signature();
  if (!op.traits().banded || op.traits().rows < 1 || op.traits().channels < 1) return false;
  if (step.inputs.size() != types.inputs.size() || step.outputs.size() != types.outputs.size()) return false;
  Link& link = links.emplace_back(&step);
  const auto use = [&](const Ring* ring, const TensorType& type, const Operand& operand) {
    rings[ring - rings.data()].strided &= op.traits().strided;
    return fits(*ring, type, operand) && (op.traits().strided || ring->pixel_stride == type.pixel_bytes());
  };
  for (size_t n = 0; n < step.inputs.size(); ++n) {
    const Ring* ring = ring_of(step.inputs[n]);
    if (op.input(n).elements() == 0 || (ring && !use(ring, op.input(n), step.inputs[n]))) return false;
    for (size_t earlier = 0; ring && earlier + 1 < links.size(); ++earlier) {
      const Step& producer = *links[earlier].step;
      if (overlap(producer.op->output(), producer.outputs[0], op.input(n), step.inputs[n]))
        link.feeds.push_back({n, earlier, links[earlier].ring});
    }
  }
  for (size_t n = 0; n < step.outputs.size(); ++n) {
    const Operand& written = step.outputs[n];
    const Ring* ring = ring_of(written);
    if (op.output(n).elements() == 0 || (last ? ring != nullptr : !use(ring, op.output(n), written))) return false;
    if (ring) link.ring = ring - rings.data();
    // Bands run in another order than whole steps do, so nothing may be overwritten.
    for (const Link& other : links) {
      const Step& earlier = *other.step;
      for (size_t k = 0; k < earlier.inputs.size(); ++k)
        if (overlap(earlier.op->input(k), earlier.inputs[k], op.output(n), written)) return false;
      if (&earlier != &step && overlap(earlier.op->output(), earlier.outputs[0], op.output(n), written)) return false;
    }
  }
  return true;
}

bool ChainLayout::cut_into_slabs() {
  const Index channels = links.back().step->op->traits().channels;
  Index grain = 1;
  for (const Link& link : links) {
    const Operator& op = *link.step->op;
    const Operator::Traits& t = op.traits();
    if (!t.strided || !t.channel_grain || (!t.channelwise && !link.feeds.empty())) return false;
    if (t.channels != channels || op.output().channels() != channels) return false;
    for (const Feed& feed : link.feeds)
      if (op.input(feed.input).channels() != channels) return false;
    grain = std::lcm(grain, t.channel_grain);
  }
  if (std::ranges::any_of(rings, [&](const Ring& ring) { return ring.pixel_stride != channels * ring.element_bytes; }))
    return false;
  const Index slab = round_up(2 * kCacheLine / size_of(links[0].step->op->output().dtype), grain);
  if (slab >= channels) return false;
  channel_grain = grain, slab_channels = slab;
  for (Ring& ring : rings) ring.slab_channels = slab;
  return true;
}

bool ChainLayout::cut_into_strips(Index count) {
  const auto splits = [](const Link& link) { return link.step->op->traits().splits_columns; };
  if (!std::ranges::all_of(links, splits) || count > links.back().step->op->output().width()) return false;
  constexpr Index kSamples = 3;  // a signal may have hundreds of strips
  strips = count;
  measure_strips(is_signal() ? std::min(kSamples, count) : count);
  return true;
}

void ChainLayout::measure_strips(Index samples) {
  for (Ring& ring : rings) ring.held_width = 1;
  for (Link& link : links) link.repeats = 0;
  for (Index sample = 0; sample < samples; ++sample) {
    const Rows columns = columns_for((2 * int64_t{sample} + 1) * strips / (2 * samples));
    for (size_t n = 0; n < rings.size(); ++n)
      rings[n].held_width = std::max(rings[n].held_width, held_columns(n, columns).size());
    for (size_t n = 0; n < links.size(); ++n) {
      const Operator& op = *links[n].step->op;
      const Index group = op.traits().columns_together;
      const double groups = ceil_div(columns[n].end, group) - columns[n].begin / group;
      links[n].repeats += groups / ceil_div(op.output().width(), group) * strips / samples;
    }
  }
}

ChainLayout::Rows ChainLayout::columns_for(Index strip) const {
  Rows columns{};
  if (strips == 1) {  // whole rows, since those join into longer runs
    for (size_t link = 0; link < links.size(); ++link) columns[link] = {0, links[link].step->op->output().width()};
    return columns;
  }
  const int64_t width = links.back().step->op->output().width();
  columns[links.size() - 1] = {Index(width * strip / strips), Index(width * (strip + 1) / strips)};
  for (size_t link = links.size(); link-- > 0;)
    for (const Feed& feed : links[link].feeds)
      if (!columns[link].empty())
        widen(columns[feed.producer], links[link].step->op->input_columns(feed.input, columns[link]));
  return columns;
}

Range ChainLayout::held_columns(size_t ring, const Rows& columns) const {
  Range held;
  for (size_t link = 0; link + 1 < links.size(); ++link)
    if (links[link].ring == ring && !columns[link].empty()) widen(held, columns[link]);
  return held;
}

ChainLayout::Rows ChainLayout::rows_for(Range last) const {
  Rows rows{};
  rows[links.size() - 1] = last;
  for (size_t link = links.size(); link-- > 0;) {
    if (rows[link].empty()) continue;
    const Operator& op = *links[link].step->op;
    rows[link].begin -= rows[link].begin % op.traits().row_grain;
    for (const Feed& feed : links[link].feeds) widen(rows[feed.producer], op.input_rows(feed.input, rows[link]));
  }
  return rows;
}

void ChainLayout::hold_rings_for(Index first, Index until) {
  Rows left = rows_for({first, last_rows()});
  pull(links.size() - 1, until, left, [&](size_t link, Range band) {
    const auto hold = [&](size_t ring, Index rows) { rings[ring].held_rows = std::max(rings[ring].held_rows, rows); };
    if (link + 1 < links.size()) hold(links[link].ring, band.size());
    for (const Feed& feed : links[link].feeds)
      hold(feed.ring, left[feed.producer].begin - links[link].step->op->input_rows(feed.input, band).begin);
  });
}

// It goes through the bands as a run does, and keeps count of the rows that each ring still holds.
void ChainLayout::check_rows(Range last) const {
  const Rows needed = rows_for(last);
  Rows left = needed;
  pull(links.size() - 1, last.end, left, [&](size_t link, Range band) {
    const Operator& op = *links[link].step->op;
    Tile tile = op.whole();
    tile.rows = band;
    op.check(tile);
    require_fit(link + 1 == links.size() || band.size() <= rings[links[link].ring].held_rows,
                "a band is taller than its ring");
    for (const Feed& feed : links[link].feeds) {
      const Index written = left[feed.producer].begin;
      const Range held{std::max(needed[feed.producer].begin, written - rings[feed.ring].held_rows), written};
      require_fit(held.contains(op.input_rows(feed.input, band)), "a band reads rows that its ring does not hold");
    }
  });
}

void ChainLayout::check_strip(Index strip) const {
  const Rows columns = columns_for(strip);
  for (size_t link = 0; link < links.size(); ++link) {
    if (columns[link].empty()) continue;
    const Operator& op = *links[link].step->op;
    Tile tile = op.whole();
    tile.columns = columns[link];
    op.check(tile);
    if (link + 1 < links.size()) {
      const Index first = held_columns(links[link].ring, columns).begin;
      require_fit(Range{first, first + rings[links[link].ring].held_width}.contains(columns[link]),
                  "a strip is wider than its ring");
    }
    for (const Feed& feed : links[link].feeds)
      require_fit(columns[feed.producer].contains(op.columns_read(feed.input, columns[link])),
                  "a strip reads columns that its ring does not hold");
  }
}

Operator::Traits ChainLayout::traits() const {
  Operator::Traits chain;
  chain.rows = last_rows();
  chain.row_grain = links.back().step->op->traits().row_grain;
  chain.strided = true;
  if (slab_channels) chain.channels = links.back().step->op->traits().channels, chain.channel_grain = channel_grain;
  const Index middle = chain.rows / 2 / chain.row_grain * chain.row_grain;
  const double ragged_cost = tuning().ragged_band_cost;
  const Rows upper = rows_for({0, middle}), lower = rows_for({middle, chain.rows});
  for (size_t link = 0; link < links.size(); ++link) {
    const Operator::Traits& own = links[link].step->op->traits();
    const Index band = links[link].band_rows;
    chain.cycles += own.cycles * links[link].repeats * (band % own.rows_together && band < own.rows ? ragged_cost : 1) +
                    band_cycles(own) * ceil_div(own.rows, band);
    if (slab_channels && !own.channelwise)
      chain.cycles += slabs() * links[link].step->op->input().bytes() * kCyclesPerCachedByte;
    chain.tile_cycles +=
        own.tile_cycles + own.cycles / own.rows * std::max<Index>(0, upper[link].end - lower[link].begin);
    chain.weight_bytes += own.weight_bytes;
    chain.multiply_adds += own.multiply_adds;
  }
  if (is_signal()) {
    chain.rows = strips, chain.row_grain = 1, chain.tile_cycles = 0;
  } else if (!slab_channels) {
    chain.parts = strips;
  }
  return chain;
}

Cut cut_of(const Operator& op) {
  const auto* chain = dynamic_cast<const Chain*>(&op);
  return chain ? chain->cut() : Cut{};
}

Step make_chain(ChainLayout layout) {
  if (layout.is_signal() && layout.strips > 1) layout.measure_strips(layout.strips);
  // Bands end on multiples of their height, so after its first band a tile goes on as one from row 0 would.
  for (ChainLayout::Ring& ring : layout.rings) ring.held_rows = 1;
  layout.hold_rings_for(0, layout.last_rows());
  for (Index first = 1; first < layout.last_rows(); ++first) layout.hold_rings_for(first, first + 1);

  Step chain;
  Signature signature;
  for (const ChainLayout::Link& link : layout.links) {
    const Step& step = *link.step;
    for (size_t n = 0; n < step.inputs.size(); ++n) {
      if (layout.ring_of(step.inputs[n])) continue;
      require(
          step.op->traits().strided || stride_of(step.op->input(n), step.inputs[n]) == step.op->input(n).pixel_bytes(),
          "an operator cannot take its operand's pixel stride");
      chain.inputs.push_back(step.inputs[n]);
      signature.inputs.push_back(step.op->input(n));
    }
  }
  chain.outputs = layout.links.back().step->outputs;
  signature.outputs = layout.links.back().step->op->signature().outputs;
  chain.op = std::make_shared<Chain>(std::move(layout), std::move(signature));
  return chain;
}

}  // namespace pineon
