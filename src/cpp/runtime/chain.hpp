// Several banded steps as one operator. The tensors between them exist only as rings of rows in a thread's scratch.
//
// The last step pulls: before a step runs a band, the steps that it reads run as many of their own bands as it needs.
// Each thread starts its own rings, so the rows that two threads both need are computed twice.
#pragma once
#include <optional>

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
    Index held_rows = 0;

    Index held_pixel_stride() const;
    Index held_bytes() const { return round_up(held_rows * width * held_pixel_stride(), kCacheLine); }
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
  };
  using Rows = std::array<Range, kLongestChain>;  // for each link

  // Nothing if the steps cannot be joined. Only the last step's outputs may be used afterwards.
  static std::optional<ChainLayout> of(std::span<const Step> steps);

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

  const Ring* ring_of(const Operand& operand) const;
  Index last_rows() const { return links.back().step->op->traits().rows; }
  Operator::Traits traits() const;

  std::vector<Link> links;
  std::vector<Ring> rings;

 private:
  bool add_link(const Step& step, bool last);
};

Step make_chain(ChainLayout layout);

}  // namespace pineon
