// Each pixel's channels, picked from the same pixel of several inputs: copies, concatenation, padding and shuffles.
#include "operators/common/copy_rows.hpp"

namespace pineon {
namespace {

constexpr Index kFill = -1;
constexpr Index kBlockBytes = 8192;  // every run passes over this much output before the next block, to stay in cache

struct Source {
  Index input = kFill, channel = 0;
  Source after(Index channels) const { return {input, input == kFill ? 0 : channel + channels}; }
  bool operator==(const Source&) const = default;
};

// `count` channels `step` apart from `a`. If `woven`, each is followed by the matching one from `b`.
// Otherwise the run comes `repeats` times, each starting one channel further on, which is a shuffle of `count` groups.
struct Run {
  Source a;
  Index step, count;
  bool woven = false;
  Source b = {};
  Index repeats = 1;
  Index width() const { return (woven ? 2 : repeats) * count; }
};

// The longest run that a list of sources begins with.
Run first_run(std::span<const Source> list) {
  const Source a = list[0];
  const Index size = std::ssize(list);
  const auto matching = [&](Index first, Index every, Index step) {
    Index n = 0;
    while (first + n * every < size && list[first + n * every] == list[first].after(n * step)) ++n;
    return n;
  };
  if (size < 2 || a.input == kFill) return {a, 1, matching(0, 1, 1)};
  const Index step = list[1].input == a.input ? list[1].channel - a.channel : 1;
  const Index count = matching(0, 1, step);
  if (count <= 2 && list[1].input != kFill) {
    Index pairs = 1;
    while (2 * pairs + 1 < size && list[2 * pairs] == a.after(pairs) && list[2 * pairs + 1] == list[1].after(pairs)) {
      ++pairs;
    }
    if (pairs > 1) return {a, 1, pairs, true, list[1]};
  }
  if (count > 2 && step > 2) {
    Index length = count;
    while (length < size && list[length] == list[length - count].after(1)) ++length;
    return {a, step, count, false, {}, length / count};
  }
  // Any two channels make a run; that must not break up a better one that starts at the second.
  return count == 2 && step != 1 ? Run{a, 1, 1} : Run{a, step, count};
}

class GatherChannels final : public Operator {
 public:
  GatherChannels(Signature signature, const Attributes& attributes) : Operator(std::move(signature)) {
    require_move(this->signature(), this->signature().inputs.size());
    const TensorType& y = output();
    for (const TensorType& x : this->signature().inputs) {
      require(x.dtype == y.dtype && x.rows() == y.rows() && x.width() == y.width(), "channels: the pixels differ");
    }
    value_ = FillValue(attributes, y.dtype);
    element_ = size_of(y.dtype), width_ = y.width();
    block_ = std::max<Index>(1, kBlockBytes / std::max<Index>(1, y.pixel_bytes()));
    attributes.has("runs") ? read_runs(attributes) : find_runs(attributes);

    Index channels = 0, pieces = 0;
    for (const Run& run : runs_) {
      require_inside(run.a, run);
      if (run.woven) require_inside(run.b, run);
      if (run.woven) use(interleave_, "interleave");
      if (run.step == 2) use(every_other_, "every_other");
      if (run.repeats > 1 && !transpose_) {
        transpose_ = &choose_kernel<TransposeKernel>(unsigned_of(element_));
        traits_.kernels.push_back(&transpose_->id);
      }
      channels = exact_sum(channels, run.width());
      pieces += run.step == 1 || run.step == 2 ? 1 : run.count;
    }
    require(channels == y.channels(), "channels: the runs do not cover the output");
    traits_.rows = y.rows();
    traits_.channels = y.channels();
    traits_.strided = traits_.banded = traits_.splits_columns = true;
    traits_.cycles = move_cycles(y.bytes(), pieces * y.rows() * width_);
  }

  Range input_rows(size_t, Range rows) const override { return rows; }

  void run(const Tile& tile, const Call& call) const override {
    const Range columns = tile.columns;
    for (Index row = tile.rows.begin, rows; row < tile.rows.end; row += rows) {
      rows = columns.size() == width_ ? call.outputs[0].adjacent_rows({row, tile.rows.end}) : 1;
      for (const View& x : call.inputs) rows = x.adjacent_rows({row, row + rows});
      const Index pixels = rows * columns.size(), block = runs_.size() == 1 && runs_[0].step == 1 ? pixels : block_;
      for (Index at = 0; at < pixels; at += block)
        move_pixels(call, row, columns.begin + at, std::min(block, pixels - at));
    }
  }

 private:
  void read_runs(const Attributes& attributes) {
    const auto numbers = attributes.integers("runs");
    require(numbers.size() % 4 == 0, "channels: a run is four numbers");
    for (size_t n = 0; n < numbers.size(); n += 4) {
      if (numbers[n + 3] != 0) runs_.push_back({{numbers[n], numbers[n + 1]}, numbers[n + 2], numbers[n + 3]});
    }
  }

  void find_runs(const Attributes& attributes) {
    const Index count = output().channels();
    const auto* picks = static_cast<const int64_t*>(attributes.elements("sources", DType::i64, count));
    std::vector<Index> firsts = {0};
    for (const TensorType& x : signature().inputs) firsts.push_back(firsts.back() + x.channels());
    std::vector<Source> list(count);
    for (Index c = 0; c < count; ++c) {
      require(picks[c] >= kFill && picks[c] < firsts.back(), "channels: no such channel");
      if (picks[c] == kFill) continue;
      const Index n = std::upper_bound(firsts.begin(), firsts.end(), picks[c]) - firsts.begin() - 1;
      list[c] = {n, static_cast<Index>(picks[c]) - firsts[n]};
    }
    for (Index c = 0; c < count; c += runs_.back().width()) runs_.push_back(first_run(std::span(list).subspan(c)));
  }

  void require_inside(Source source, const Run& run) const {
    require(run.count > 0, "channels: a negative count");
    if (source.input == kFill) return;
    require(source.input >= 0 && source.input < std::ssize(signature().inputs), "channels: no such input");
    for (Index c : {source.channel, exact_sum(source.channel, exact_product(run.count - 1, run.step))}) {
      require(c >= 0 && c < input(source.input).channels(), "channels: no such channel");
    }
  }

  void use(const ShuffleKernel*& kernel, const char* variant) {
    if (kernel) return;
    kernel = &choose_variant<ShuffleKernel>(unsigned_of(element_), variant);
    traits_.kernels.push_back(&kernel->id);
  }

  void move_pixels(const Call& call, Index row, Index first, Index pixels) const {
    const auto rows_of = [&](Source source) {
      const View& x = call.inputs[source.input];
      return SourceRows{x.pixel(row, first) + source.channel * element_, x.pixel_stride};
    };
    TargetRows y{call.outputs[0].pixel(row, first), call.outputs[0].pixel_stride};
    for (const Run& run : runs_) {
      if (run.a.input == kFill) {
        fill_rows(value_, y, pixels, run.count * element_);
      } else if (run.woven) {
        interleave_->run(rows_of(run.a), rows_of(run.b), y, pixels, run.count);
      } else if (run.repeats > 1) {
        const SourceRows x = rows_of(run.a);
        for (Index p = 0; p < pixels; ++p) {
          transpose_->run({x[p], run.step * element_}, {y[p], run.count * element_}, run.count, run.repeats);
        }
      } else if (run.step == 1) {
        copy_rows(rows_of(run.a), y, pixels, run.count * element_);
      } else if (run.step == 2) {
        every_other_->run(rows_of(run.a), {}, y, pixels, run.count);
      } else {
        move_elements(rows_of(run.a), y, pixels, run);
      }
      y.first += run.width() * element_;
    }
  }

  // The longer of the two loops goes inside.
  void move_elements(SourceRows x, TargetRows y, Index pixels, const Run& run) const {
    const Index step = run.step * element_;
    if (run.count >= pixels) {
      for (Index p = 0; p < pixels; ++p) copy_rows({x[p], step}, {y[p], element_}, run.count, element_);
      return;
    }
    for (Index c = 0; c < run.count; ++c) {
      copy_rows({x.first + c * step, x.stride}, {y.first + c * element_, y.stride}, pixels, element_);
    }
  }

  std::vector<Run> runs_;
  FillValue value_;
  Index element_, width_, block_;
  const ShuffleKernel *interleave_ = nullptr, *every_other_ = nullptr;
  const TransposeKernel* transpose_ = nullptr;
};

const Registration registration("gather_channels", construct<GatherChannels>);

}  // namespace
}  // namespace pineon
