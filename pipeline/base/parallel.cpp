#include "pipeline/base/parallel.hpp"

#include <pthread.h>
#include <sched.h>

#include <algorithm>
#include <condition_variable>
#include <list>
#include <mutex>
#include <thread>

namespace spectrad {
namespace {

constexpr int most_helpers = 11;  // More would only wait for the memory.

class Helpers {
 public:
  Helpers() {
    cpu_set_t cores{};
    ::sched_getaffinity(0, sizeof(cores), &cores);
    for (int count = std::min(most_helpers, CPU_COUNT(&cores) - 1); count > 0; --count) {
      std::thread thread([this] { help(); });
      ::pthread_setname_np(thread.native_handle(), "helper");
      thread.detach();
    }
  }

  void run(Count count, const std::function<void(Count)>& work) {
    Job job{work, count};
    std::unique_lock lock(mutex_);
    open_.push_back(&job);
    for (Count index = std::min<Count>(count - 1, most_helpers); index > 0; --index)
      opened_.notify_one();
    while (job.begun < count) do_next(job, lock);
    job.finished.wait(lock, [&job] { return job.done == job.count; });
    if (job.failure) std::rethrow_exception(job.failure);
  }

 private:
  struct Job {
    const std::function<void(Count)>& work;
    Count count;
    Count begun = 0;
    Count done = 0;
    std::exception_ptr failure;
    std::condition_variable finished;
  };

  [[noreturn]] void help() {
    for (std::unique_lock lock(mutex_);;) {
      opened_.wait(lock, [this] { return !open_.empty(); });
      do_next(*open_.front(), lock);
    }
  }

  void do_next(Job& job, std::unique_lock<std::mutex>& lock) {
    const Count index = job.begun++;
    if (job.begun == job.count) open_.remove(&job);
    lock.unlock();
    std::exception_ptr failure;
    try {
      job.work(index);
    } catch (...) {
      failure = std::current_exception();
    }
    lock.lock();
    if (failure) job.failure = std::move(failure);
    if (++job.done == job.count) job.finished.notify_one();
  }

  std::mutex mutex_;
  std::condition_variable opened_;
  std::list<Job*> open_;  // Those with work that nobody has begun.
};

}  // namespace

void in_parallel(Count count, const std::function<void(Count)>& work) {
  if (count == 1) work(0);
  if (count <= 1) return;
  // It is never destroyed, so that a helper that is stuck in a read cannot keep the process alive.
  static Helpers& helpers = *new Helpers;
  helpers.run(count, work);
}

void copy_in_parallel(std::span<const std::byte> bytes, std::byte* destination) {
  constexpr Count share = 2 * MiB;
  in_parallel(divide_up(std::ssize(bytes), share), [&](Count index) {
    const Count first = index * share;
    std::copy_n(bytes.data() + first, std::min(share, std::ssize(bytes) - first),
                destination + first);
  });
}

}  // namespace spectrad
