// The process's one pool of threads.
#pragma once
#include <sched.h>

#include <atomic>
#include <cstdint>

#include "pineon/memory.hpp"

namespace pineon {

constexpr int kMaxThreads = 64;

// A number that threads wait on: first by spinning for a counted number of turns, then asleep.
class alignas(kCacheLine) Signal {
 public:
  std::atomic<uint32_t> value{0};

  // A polite thread lets others have its core while it spins.
  template <class Ready>
  uint32_t wait(Ready ready, bool polite = false) {
    for (int turns = 0;; ++turns) {
      const uint32_t seen = value.load(std::memory_order_acquire);
      if (ready(seen)) return seen;
      if (turns < kSpinTurns) {
        pause();
        if (polite && turns % (kSpinTurns / 100) == 0) sched_yield();
      } else {
        sleep_while(seen);
        turns = kSpinTurns;
      }
    }
  }

  // Call after changing `value` in sequentially consistent order.
  void wake() {
    if (sleepers_.load()) wake_sleepers();
  }

 private:
  // A few tenths of a millisecond: longer than the wait at a barrier, and than the gap between two calls in a loop.
#if defined(__x86_64__)
  static constexpr int kSpinTurns = 2000;
  static void pause() { __builtin_ia32_pause(); }
#elif defined(__aarch64__)
  static constexpr int kSpinTurns = 20000;
  static void pause() { asm volatile("isb"); }  // `yield` takes no time on these cores
#else
  static constexpr int kSpinTurns = 100000;
  static void pause() { asm volatile(""); }
#endif
  void sleep_while(uint32_t seen);
  void wake_sleepers();

  std::atomic<uint32_t> sleepers_{0};
};

class Job {
 public:
  // Thread 0 is the caller, and must be able to finish alone: any other may come late, twice or never.
  virtual void work(int thread) = 0;

 protected:
  ~Job() = default;
};

// Returns when every thread has left the job. A caller that finds the pool busy works alone.
void run_on_pool(Job& job, int threads);

}  // namespace pineon
