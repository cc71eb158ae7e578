// Makes plans from schedules that are wrong on purpose, and prints what each is told.
#include <cstdio>
#include <functional>

#include "plans/chain.hpp"

namespace {

using namespace pineon;

constexpr Index kRows = 12, kWidth = 40;
constexpr Index kBytes = kRows * kWidth * sizeof(float);
using Reach = std::function<Range(Range)>;

class Reader : public Operator {
 public:
  explicit Reader(Reach reach)
      : Operator({{{DType::f32, {1, kRows, kWidth, 1}}}, {{DType::f32, {1, kRows, kWidth, 1}}}}),
        reach_(std::move(reach)) {
    traits_.rows = kRows;
    traits_.banded = traits_.strided = traits_.splits_columns = true;
  }

  Range input_rows(size_t, Range rows) const override { return reach_(rows); }
  void run(const Tile&, const Call&) const override {}

 private:
  Reach reach_;
};

void report(const std::function<Step()>& make) {
  try {
    const Plan plan({make()}, {2, {}, {0}, kBytes}, 1);
    std::puts("it fits");
  } catch (const std::logic_error& error) {
    std::puts(error.what());
  }
}

Range same_rows(Range rows) { return rows; }

// `spoil` acts on the layout before the chain is made from it.
Step chain_of(Reach second, const std::function<void(ChainLayout&)>& spoil) {
  const Step steps[] = {{std::make_shared<Reader>(same_rows), {{0}}, {{2}}},
                        {std::make_shared<Reader>(std::move(second)), {{2}}, {{1}}}};
  ChainLayout layout = ChainLayout::of(steps).value();
  spoil(layout);
  return make_chain(std::move(layout));
}

}  // namespace

int main() {
  report([] { return chain_of(same_rows, [](ChainLayout& layout) { layout.cut_into_strips(3); }); });
  report([] { return chain_of(same_rows, [](ChainLayout& layout) { --layout.rings[0].held_width; }); });
  // It breaks the rule that a reach never falls, so its last row needs one from before the tile's first.
  const Reach falling = [](Range rows) { return rows.begin + 1 == kRows ? Range{0, 1} : Range{kRows - 1, kRows}; };
  report([&] { return chain_of(falling, [](ChainLayout&) {}); });
  const Reach too_far = [](Range rows) { return Range{rows.begin, rows.end + 1}; };
  report([&] { return Step{std::make_shared<Reader>(too_far), {{0}}, {{1}}}; });
}
