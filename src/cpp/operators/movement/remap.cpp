// The general move: a dense output filled by nested loops, each of which steps along one axis of the input.
#include <limits>

#include "operators/common/border.hpp"
#include "operators/common/copy_rows.hpp"

namespace pineon {
namespace {

constexpr size_t kMostAxes = 64;
constexpr Index kFarthest = std::numeric_limits<Index>::max() / 4;  // so that positions can be subtracted freely
constexpr Index kPieceBytes = 16384;                                // the most that one unit of work moves
constexpr int kAlwaysInside = -1;

// An axis of the input that the loops leave at some point.
struct Edge {
  Index size, start, stride;
};

struct Loop {
  Index count = 1;
  Index x_stride = 0;  // bytes, or positions if it walks an Edge
  Index y_stride = 0;
  int edge = kAlwaysInside;
};

// Contiguous innermost loops are merged into a cell. One loop, the line, is handed whole to `copy_rows`; where another
// reads neighbouring cells, the two go together to a transpose kernel. The others are counted off around them.
class Remap final : public Operator {
 public:
  Remap(Signature signature, const Attributes& attributes) : Operator(std::move(signature)) {
    require_move(this->signature());
    border_ = border_named(attributes.text("border"));
    value_ = FillValue(attributes, output().dtype);
    cell_ = size_of(output().dtype);
    traits_.rows = 0;
    if (output().elements() == 0) return;
    read_loops(attributes);
    merge_loops();
    choose_inner_loops();
    cut_into_pieces();
  }

  void run(const Tile& tile, const Call& call) const override {
    Index turns[kMostAxes + 2];
    const Index depth = std::ssize(outer_);
    Index rest = tile.rows.begin;
    for (Index n = depth; n-- > 0; rest /= outer_[n].count) turns[n] = rest % outer_[n].count;
    for (Index piece = tile.rows.begin; piece < tile.rows.end; ++piece) {
      move_piece(turns, call.inputs[0].data(), call.outputs[0].data(), traits_.scratch_bytes ? call.scratch : nullptr);
      for (Index n = depth; n-- > 0 && ++turns[n] == outer_[n].count;) turns[n] = 0;
    }
  }

 private:
  void read_loops(const Attributes& attributes) {
    const auto sizes = attributes.integers("sizes"), starts = attributes.integers("starts", std::ssize(sizes));
    const auto counts = attributes.integers("counts"), axes = attributes.integers("axes", std::ssize(counts));
    const auto steps = attributes.integers("steps", std::ssize(counts));
    require(sizes.size() <= kMostAxes, "remap: too many axes");
    require(exact_product(sizes) == input().elements(), "remap: the sizes do not cover the input");
    require(exact_product(counts) == output().elements(), "remap: the loops do not cover the output");

    std::vector<Index> lows = starts, highs = starts;
    for (size_t n = 0; n < counts.size(); ++n) {
      require(axes[n] >= 0 && axes[n] < std::ssize(sizes), "remap: no such axis");
      Index& end = (steps[n] < 0 ? lows : highs)[axes[n]];
      end = exact_sum(end, exact_product(counts[n] - 1, steps[n]));
    }
    std::vector<Index> strides(sizes.size());
    std::vector<int> edge_of(sizes.size(), kAlwaysInside);
    Index stride = cell_;
    for (size_t axis = sizes.size(); axis-- > 0; stride = exact_product(stride, sizes[axis])) {
      strides[axis] = stride;
      if (lows[axis] >= 0 && highs[axis] < sizes[axis]) {
        origin_ += starts[axis] * stride;
        continue;
      }
      require(border_ != Border::none, "remap: the loops leave the input");
      require(border_ == Border::constant || sizes[axis] > 0, "remap: an empty axis has no border to repeat");
      require(lows[axis] == starts[axis], "remap: a loop steps backwards over a border");
      require(lows[axis] > -kFarthest && std::max(highs[axis], sizes[axis]) < kFarthest, "remap: a size overflows");
      edge_of[axis] = static_cast<int>(edges_.size());
      edges_.push_back({sizes[axis], starts[axis], stride});
    }
    for (size_t n = 0; n < counts.size(); ++n) {
      if (counts[n] == 1) continue;
      const int edge = steps[n] == 0 ? kAlwaysInside : edge_of[axes[n]];
      outer_.push_back({counts[n], edge == kAlwaysInside ? steps[n] * strides[axes[n]] : steps[n], 0, edge});
    }
  }

  void merge_loops() {
    std::vector<Loop> merged;
    for (const Loop& loop : outer_) {
      if (!merged.empty() && merged.back().edge == loop.edge && merged.back().x_stride == loop.count * loop.x_stride) {
        merged.back().count *= loop.count;
        merged.back().x_stride = loop.x_stride;
      } else {
        merged.push_back(loop);
      }
    }
    outer_ = std::move(merged);
    if (!outer_.empty() && contiguous(outer_.back()) && outer_.back().count * cell_ <= kPieceBytes) {
      cell_ *= take(outer_.end() - 1).count;
    }
    Index y_stride = cell_;
    for (size_t n = outer_.size(); n-- > 0; y_stride *= outer_[n].count) outer_[n].y_stride = y_stride;
  }

  void choose_inner_loops() {
    if (outer_.empty()) return;
    const auto innermost = outer_.end() - 1;
    const auto across = std::find_if(outer_.begin(), innermost, [&](const Loop& loop) { return contiguous(loop); });
    const bool cell_is_an_element = cell_ == size_of(output().dtype);
    if (edges_.empty() && cell_is_an_element && across != innermost && across->count * innermost->count >= 16) {
      transpose_ = &choose_kernel<TransposeKernel>(unsigned_of(cell_));
      traits_.kernels = {&transpose_->id};
      const auto position = across - outer_.begin();
      line_ = take(innermost);
      across_ = take(outer_.begin() + position);
      if (std::min(line_.count, across_.count) > 4) traits_.scratch_bytes = transpose_stage_bytes(output().bytes());
      return;
    }
    // A short line would be all overhead: take a longer loop from further out while its output stays in cache.
    auto line = innermost;
    for (auto loop = innermost; line->count < 16 && loop != outer_.begin() && (--loop)->y_stride <= 1024;) {
      if (loop->count > line->count) line = loop;
    }
    line_ = take(line);
    if (cell_is_an_element && line_.edge == kAlwaysInside && line_.x_stride == 2 * cell_ && line_.y_stride == cell_) {
      every_other_ = &choose_variant<ShuffleKernel>(unsigned_of(cell_), "every_other");
      traits_.kernels = {&every_other_->id};
    }
  }

  // The pieces of `across_` and `line_` become the two innermost of the outer loops.
  void cut_into_pieces() {
    const Index cells = std::max<Index>(1, kPieceBytes / cell_);
    const auto even_pieces = [](Index count, Index most) {
      return std::min(count, round_up(ceil_div(count, ceil_div(count, most)), most >= 16 ? 16 : 1));
    };
    across_piece_ = even_pieces(across_.count, std::max<Index>(128, cells / line_.count));
    line_piece_ = even_pieces(line_.count, transpose_ ? std::max<Index>(256, cells / across_piece_) : cells);
    for (const auto& [loop, piece] : {std::pair(across_, across_piece_), std::pair(line_, line_piece_)}) {
      outer_.push_back({ceil_div(loop.count, piece), loop.x_stride * piece, loop.y_stride * piece, loop.edge});
    }
    traits_.rows = 1;
    for (const Loop& loop : outer_) traits_.rows *= loop.count;
    const bool in_bulk = transpose_ || every_other_ || contiguous(line_);
    traits_.cycles = move_cycles(output().bytes(), in_bulk ? 0 : output().bytes() / cell_) + 30.0 * traits_.rows;
  }

  bool contiguous(const Loop& loop) const { return loop.edge == kAlwaysInside && loop.x_stride == cell_; }

  Loop take(std::vector<Loop>::iterator position) {
    const Loop loop = *position;
    outer_.erase(position);
    return loop;
  }

  void move_piece(const Index* turns, const std::byte* x, std::byte* y, std::byte* stage) const {
    Index positions[kMostAxes], offset = origin_;
    for (size_t n = 0; n < edges_.size(); ++n) positions[n] = edges_[n].start;
    const size_t depth = outer_.size();
    for (size_t n = 0; n < depth; ++n) {
      const Loop& loop = outer_[n];
      (loop.edge == kAlwaysInside ? offset : positions[loop.edge]) += turns[n] * loop.x_stride;
      y += turns[n] * loop.y_stride;
    }
    const Index count = std::min(line_piece_, line_.count - turns[depth - 1] * line_piece_);
    if (transpose_) {
      const Index columns = std::min(across_piece_, across_.count - turns[depth - 2] * across_piece_);
      return transpose(*transpose_, {x + offset, line_.x_stride}, {y, across_.y_stride}, count, columns, stage);
    }
    const TargetRows target{y, line_.y_stride};
    for (int n = 0; n < std::ssize(edges_); ++n) {
      if (n == line_.edge) continue;
      const Index at = inside(border_, positions[n], edges_[n].size);
      if (at < 0) return fill_rows(value_, target, count, cell_);
      offset += at * edges_[n].stride;
    }
    if (every_other_) return every_other_->run({x + offset, 0}, {}, target, 1, count);
    if (line_.edge == kAlwaysInside) return copy_rows({x + offset, line_.x_stride}, target, count, cell_);
    move_line_over_edge(x + offset, positions[line_.edge], target, count);
  }

  void move_line_over_edge(const std::byte* x, Index start, TargetRows y, Index count) const {
    const Edge& edge = edges_[line_.edge];
    const SourceRows cells{x, edge.stride};
    const Index step = line_.x_stride;
    const Range in = turns_inside(start, step, count, edge.size);
    if (!in.empty()) {
      const Index stride = std::min(step, edge.size) * edge.stride;  // a longer step is never taken
      copy_rows({cells[start + in.begin * step], stride}, {y[in.begin], y.stride}, in.size(), cell_);
    }
    for (const Range out : {Range{0, in.begin}, Range{in.end, count}}) {
      if (border_ == Border::constant) {
        if (!out.empty()) fill_rows(value_, {y[out.begin], y.stride}, out.size(), cell_);
        continue;
      }
      for (Index n = out.begin; n < out.end; ++n) {
        copy_rows({cells[inside(border_, start + n * step, edge.size)], 0}, {y[n], 0}, 1, cell_);
      }
    }
  }

  Border border_;
  FillValue value_;
  Index cell_, origin_ = 0;
  std::vector<Edge> edges_;
  std::vector<Loop> outer_;
  Loop line_, across_;
  Index line_piece_ = 1, across_piece_ = 1;
  const TransposeKernel* transpose_ = nullptr;
  const ShuffleKernel* every_other_ = nullptr;
};

const Registration registration("remap", construct<Remap>);

}  // namespace
}  // namespace pineon
