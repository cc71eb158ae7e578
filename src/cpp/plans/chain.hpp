// Several banded steps as one operator. The tensors between them exist only as rings of rows in a thread's scratch.
//
// The last step pulls: before a step runs a band, the steps that it reads run as many of their own bands as it needs.
// Each thread starts its own rings, so the rows that two threads both need are computed twice.
//
// Where no step after the first mixes channels, the chain can also go a slab of channels at a time. Its rings are then
// narrow, and threads can share it out by channel, with nothing computed twice. Where even a few whole rows are too
// much for the cache, it goes a strip of columns at a time, and computes the columns between two strips twice.
// Threads can share out the strips as well as the rows. A signal is an image of one row, so it always goes by strips.
#pragma once
#include <optional>

#include "cpu/tuning.hpp"
#include "pineon/plan.hpp"

namespace pineon {

constexpr size_t kLongestChain = 16;

// How the steps are joined. It is quick to make, so that the scheduler can try many.
class ChainLayout {
 public:
  struct Ring {
    size_t buffer;
    Index rows, width, pixel_stride;  // of the whole tensor
    bool strided;                     // every step that uses it takes any pixel stride
    Index element_bytes;
    Index held_rows = 0, held_width = 0, slab_channels = 0;

    Index held_pixel_stride() const;
    Index held_bytes() const { return round_up(held_rows * held_width * held_pixel_stride(), kCacheLine); }
  };
  // Step `producer` writes some of the channels that are another step's `input`.
  struct Feed {
    size_t input, producer, ring;
  };
  struct Link {
    const Step* step;
    std::vector<Feed> feeds;
    size_t ring = 0;  // that it writes, unless it is the last
    Index band_rows = 1;
    double repeats = 1;  // the columns that all the strips compute, over those that it has
  };
  using Rows = std::array<Range, kLongestChain>;  // for each link

  // Nothing if the steps cannot be joined. Only the last step's outputs may be used afterwards.
  static std::optional<ChainLayout> of(std::span<const Step> steps);

  // Returns false, and changes nothing, if the steps mix channels or have too few.
  bool cut_into_slabs();

  // Likewise if a step cannot split its columns.
  bool cut_into_strips(Index count);
  // Sets the rings' widths and the links' repeats, from every strip or else from this many of them.
  void measure_strips(Index samples);
  // Of each link. A link that the strip does not need has none.
  Rows columns_for(Index strip) const;
  // The columns of a ring that are held while the links compute these.
  Range held_columns(size_t ring, const Rows& columns) const;

  // The rows of each link that some rows of the last one need.
  Rows rows_for(Range last) const;

  // Calls `run(link, rows)` for each band in turn. `left` is what remains to be done.
  template <class Run>
  void pull(size_t link, Index until, Rows& left, Run&& run) const {
    const Link& own = links[link];
    while (left[link].begin < std::min(until, left[link].end)) {
      const Index first = left[link].begin;
      const Range band{first, std::min((first / own.band_rows + 1) * own.band_rows, left[link].end)};
      for (const Feed& feed : own.feeds) pull(feed.producer, own.step->op->input_rows(feed.input, band).end, left, run);
      run(link, band);
      left[link].begin = band.end;
    }
  }

  // Grows the rings to what a tile that begins at `first` needs until it has done the last link's row `until`.
  void hold_rings_for(Index first, Index until);

  // Throw std::logic_error unless the rings hold all that these rows of the last link, or this strip, read and write.
  void check_rows(Range last) const;
  void check_strip(Index strip) const;

  const Ring* ring_of(const Operand& operand) const;
  double held_bytes() const {
    double bytes = 0;
    for (const Ring& ring : rings) bytes += ring.held_bytes();
    return bytes;
  }
  Index last_rows() const { return links.back().step->op->traits().rows; }
  bool is_signal() const { return last_rows() == 1; }
  Index slabs() const { return slab_channels ? ceil_div(links.back().step->op->traits().channels, slab_channels) : 1; }
  // What one more band of a step costs, over all the slabs and strips.
  double band_cycles(const Operator::Traits& step) const {
    return call_cost * strips * (step.tile_cycles + 300.0 * slabs() - 200);
  }
  Operator::Traits traits() const;

  std::vector<Link> links;
  std::vector<Ring> rings;
  double call_cost = tuning().call_cost;
  Index strips = 1;
  Index slab_channels = 0, channel_grain = 0;  // 0 unless it goes by slabs

 private:
  bool add_link(const Step& step, bool last);
};

Step make_chain(ChainLayout layout);

}  // namespace pineon
