#include "cpu/threads.hpp"

#include <algorithm>
#include <atomic>
#include <chrono>
#include <condition_variable>
#include <exception>
#include <mutex>
#include <thread>

#ifndef _WIN32
#include <pthread.h>
#endif

namespace judder::cpu {
namespace {

// Waking a sleeping thread takes about 30 µs, the time of this many operations.
constexpr double kMinParallelCost = 1e6;
// A worker spins this long after a job, which covers the Python code between two kernel calls.
constexpr std::chrono::microseconds kSpinDuration{200};

struct Job {
  const std::function<void(Index)>& task;
  Index count;
  std::atomic<Index> next{0};
  std::atomic<int> worker_count{0};
  std::atomic_flag failed{};
  std::exception_ptr error{};

  void run_tasks() {
    try {
      for (Index i; (i = next++) < count;) task(i);
    } catch (...) {
      next = count;
      if (!failed.test_and_set()) error = std::current_exception();
    }
  }
};

class Pool {
 public:
  // Returns false, having done nothing, if another job holds the pool.
  bool try_run(Job& job, int worker_count) {
    {
      std::lock_guard lock(mutex_);
      if (job_) return false;
      for (; started_count_ < worker_count; ++started_count_)
        std::thread([this] { run_worker_loop(); }).detach();
      job_ = &job;
      open_slots_ = worker_count;
    }
    for (int i = 0; i < worker_count; ++i) wake_.notify_one();
    job.run_tasks();
    {
      std::lock_guard lock(mutex_);
      job_ = nullptr;
      open_slots_ = 0;
    }
    while (job.worker_count > 0) std::this_thread::yield();
    return true;
  }

 private:
  void run_worker_loop() {
    for (;;) {
      const auto deadline = std::chrono::steady_clock::now() + kSpinDuration;
      while (open_slots_ == 0 && std::chrono::steady_clock::now() < deadline)
        std::this_thread::yield();
      std::unique_lock lock(mutex_);
      wake_.wait(lock, [this] { return open_slots_ > 0; });
      --open_slots_;
      Job& job = *job_;
      ++job.worker_count;
      lock.unlock();
      job.run_tasks();
      --job.worker_count;
    }
  }

  std::mutex mutex_;
  std::condition_variable wake_;
  Job* job_ = nullptr;
  std::atomic<int> open_slots_{0};
  int started_count_ = 0;
};

// Never destroyed: its threads outlive the interpreter, and a forked child has none of them.
Pool& get_pool() {
  static Pool* current = [] {
#ifndef _WIN32
    pthread_atfork(nullptr, nullptr, [] { current = new Pool; });
#endif
    return new Pool;
  }();
  return *current;
}

std::atomic<int> thread_limit{1};

}  // namespace

void set_num_threads(int count) { thread_limit = count; }
int num_threads() { return thread_limit; }

void parallel_for(Index count, double cost, const std::function<void(Index)>& task) {
  const auto thread_count =
      std::min({static_cast<double>(count), static_cast<double>(num_threads()),
                1 + cost / kMinParallelCost});
  Job job{task, count};
  if (thread_count < 2 || !get_pool().try_run(job, static_cast<int>(thread_count) - 1))
    job.run_tasks();
  if (job.error) std::rethrow_exception(job.error);
}

}  // namespace judder::cpu
