#include "plans/pool.hpp"

#include <linux/futex.h>
#include <pthread.h>
#include <signal.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <climits>

namespace pineon {

void Signal::sleep_while(uint32_t seen) {
  ++sleepers_;
  if (value.load() == seen) syscall(SYS_futex, &value, FUTEX_WAIT_PRIVATE, seen, nullptr, nullptr, 0);
  --sleepers_;
}

void Signal::wake_sleepers() { syscall(SYS_futex, &value, FUTEX_WAKE_PRIVATE, INT_MAX, nullptr, nullptr, 0); }

namespace {

// Never destroyed, and its workers are detached: at exit they are asleep, and nothing waits for them.
class Pool {
 public:
  void run(Job& job, int threads) {
    if (busy_.exchange(true, std::memory_order_acquire)) return job.work(0);
    grow(threads);
    job_ = &job;
    threads_ = threads = std::min(threads, started_);
    door_.value.fetch_or(kOpen);
    for (int thread = 1; thread < threads; ++thread) {
      ++calls_[thread].value;
      calls_[thread].wake();
    }
    try {
      job.work(0);
    } catch (...) {  // from the caller's own look for an interrupt
      close();
      throw;
    }
    close();
  }

  static Pool& instance() {
    static constinit Pool pool;
    return pool;
  }

  // The child of a fork has none of the workers, and the pool may have been in the middle of a job.
  static void abandon() { new (&instance()) Pool; }

 private:
  static constexpr uint32_t kOpen = 1, kInside = 2;

  void close() {
    door_.value.fetch_and(~kOpen);
    door_.wait([](uint32_t door) { return door == 0; });
    busy_.store(false, std::memory_order_release);
  }

  // If the system refuses a thread, the job goes to those that there are.
  void grow(int threads) {
    if (started_ >= threads) return;
    sigset_t all, before;  // signals belong to the program's own threads
    sigfillset(&all);
    for (int fault : {SIGSEGV, SIGBUS, SIGILL, SIGFPE}) sigdelset(&all, fault);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
    pthread_attr_setstacksize(&attributes, 1 << 20);
    for (pthread_t handle; started_ < threads; ++started_)
      if (pthread_create(&handle, &attributes, serve, &calls_[started_])) break;
    pthread_attr_destroy(&attributes);
    pthread_sigmask(SIG_SETMASK, &before, nullptr);
  }

  static void* serve(void* own_call) {
    Pool& pool = instance();
    Signal& call = *static_cast<Signal*>(own_call);
    const int thread = static_cast<int>(&call - pool.calls_);
    for (uint32_t answered = 0;;) {
      answered = call.wait([&](uint32_t calls) { return calls != answered; }, true);
      if ((pool.door_.value.fetch_add(kInside) & kOpen) && thread < pool.threads_) pool.job_->work(thread);
      if (pool.door_.value.fetch_sub(kInside) == kInside) pool.door_.wake();
    }
  }

  std::atomic<bool> busy_{false};
  int started_ = 1, threads_ = 0;
  Job* job_ = nullptr;
  Signal door_;  // kOpen while a job may be joined, plus kInside for each worker in it
  Signal calls_[kMaxThreads];
};

const int fork_handler = pthread_atfork(nullptr, nullptr, Pool::abandon);

}  // namespace

void run_on_pool(Job& job, int threads) {
  if (threads > 1) return Pool::instance().run(job, std::min(threads, kMaxThreads));
  job.work(0);
}

}  // namespace pineon
