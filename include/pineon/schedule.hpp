// Depth-first execution: runs of steps that go band by band, so that the tensors between them stay in cache.
#pragma once
#include "pineon/plan.hpp"

namespace pineon {

struct ScheduledStep {
  Step step;
  Range covers;  // of the steps that were given
};

// Joins the runs that are estimated to be quicker so. Buffers in `keep` exist whole. The results do not change.
// No tensor of under `least_bytes` becomes a ring: the search takes time, and those stay in cache anyway.
// With `like`, which are the `covers` of the same steps at similar sizes, it tries no other runs.
std::vector<ScheduledStep> fuse_chains(std::vector<Step> steps, const std::vector<size_t>& keep, int threads,
                                       Index least_bytes = 0, std::span<const Range> like = {});

// All the steps as one, each going `band_rows` at a time, and perhaps in slabs of channels and strips of columns.
// Throws std::invalid_argument if they cannot be joined so.
Step fuse_chain(const std::vector<Step>& steps, Index band_rows, bool slabs, Index strips);

// Into how many of each a chain's work is cut. Any other operator has one of each.
struct Cut {
  Index strips = 1, slabs = 1, bands = 1;
};
Cut cut_of(const Operator& op);

}  // namespace pineon
