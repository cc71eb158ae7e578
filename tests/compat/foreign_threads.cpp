// Runs a model from threads that Python did not start. Each turn has a length of its own, and checks that y is -x.
#include <atomic>
#include <chrono>
#include <cstdint>
#include <thread>
#include <vector>

struct Interface {
  void* (*view)(void* memory, void* data, size_t bytes, const int64_t* shape, size_t rank, int element, void** out);
  void* (*run)(void* session, void* options, const char* const* input_names, void* const* inputs, size_t input_count,
               const char* const* output_names, size_t output_count, void** outputs);
  void* (*data)(void* tensor, float** out);
  void (*release)(void* tensor);
  void *memory, *session;
};

namespace {

bool negates(const Interface& c, int64_t length, float value) {
  std::vector<float> values(length, value);
  const char *x_name = "x", *y_name = "y";
  void *x = nullptr, *y = nullptr;
  float* results;
  const bool is_right = !c.view(c.memory, values.data(), 4 * length, &length, 1, 1, &x) &&
                        !c.run(c.session, nullptr, &x_name, &x, 1, &y_name, 1, &y) && !c.data(y, &results) &&
                        results[0] == -value && results[length - 1] == -value;
  c.release(x), c.release(y);
  return is_right;
}

std::atomic<int> right_turns, ended_threads;

}  // namespace

// Gives the number of right turns. It stops waiting after a minute, since a thread may be waiting for our caller's GIL.
extern "C" int run_in_threads(const Interface* given, int threads, int turns) {
  right_turns = ended_threads = 0;
  std::vector<std::thread> all;
  for (int n = 0; n < threads; ++n) {
    all.emplace_back([c = *given, n, turns] {
      for (int turn = 0; turn < turns; ++turn) right_turns += negates(c, 2 + 997 * turn + n, n + turn + 1);
      ++ended_threads;
    });
  }
  for (int waits = 0; ended_threads < threads && waits < 6000; ++waits)
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
  for (std::thread& thread : all) ended_threads == threads ? thread.join() : thread.detach();
  return right_turns;
}
