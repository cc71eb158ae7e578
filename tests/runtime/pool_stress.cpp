// Many callers share plans and the pool. Built with ThreadSanitizer by `./dev test sanitizers`.
#include <chrono>
#include <cstdio>
#include <numeric>
#include <thread>

#include "pineon/plan.hpp"

namespace {

using namespace pineon;

constexpr Index kRows = 64, kWidth = 16, kSteps = 7;
constexpr Index kBytes = kRows * kWidth * sizeof(int32_t);

// Row r becomes the mirrored row plus one, so each step reads what other threads wrote in the step before.
class MirrorAndCount : public Operator {
 public:
  MirrorAndCount() : Operator({{{DType::i32, {kRows, kWidth, 1}}}, {{DType::i32, {kRows, kWidth, 1}}}}) {
    traits_.rows = kRows;
    traits_.cycles = 1e7;  // worth every thread
  }

  void run(const Tile& tile, const Call& call) const override {
    for (Index row = tile.rows.begin; row < tile.rows.end; ++row)
      for (Index x = 0; x < kWidth; ++x)
        call.outputs[0].row<int32_t>(row)[x] = call.inputs[0].row<int32_t>(kRows - 1 - row)[x] + 1;
  }
};

Plan make_plan(int threads) {
  const auto op = std::make_shared<MirrorAndCount>();
  std::vector<Step> steps;
  for (size_t n = 0, from = 0; n < kSteps; ++n) {
    const size_t to = n + 1 == kSteps ? 1 : 2 + n % 2;
    steps.push_back({op, {{from}}, {{to}}});
    from = to;
  }
  return Plan(std::move(steps), {2, {}, {0, kBytes}, 2 * kBytes}, threads);
}

bool runs_right(const Plan& plan) {
  std::vector<int32_t> x(kRows * kWidth), y(x.size());
  std::iota(x.begin(), x.end(), 0);
  const Buffer buffers[] = {{x.data(), kBytes, false}, {y.data(), kBytes, true}};
  plan.run(buffers);
  for (Index n = 0; n < kRows * kWidth; ++n)
    if (y[n] != x[(kRows - 1 - n / kWidth) * kWidth + n % kWidth] + kSteps) return false;
  return true;
}

}  // namespace

int main() {
  constexpr int kRuns = 300;
  const Plan plans[] = {make_plan(2), make_plan(4), make_plan(7)};
  std::atomic<int> runs = 0, wrong = 0;
  for (int callers : {1, 8}) {
    std::vector<std::jthread> threads;
    for (int caller = 0; caller < callers; ++caller)
      threads.emplace_back([&] {
        for (int n = 0; n < kRuns; ++n, ++runs) {
          wrong += !runs_right(plans[n % 3]);
          if (n % 50 == 0) std::this_thread::sleep_for(std::chrono::milliseconds(20));  // the workers fall asleep
        }
      });
  }
  std::printf("%d runs, %d wrong\n", runs.load(), wrong.load());
  return wrong != 0;
}
