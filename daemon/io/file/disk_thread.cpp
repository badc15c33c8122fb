#include "daemon/io/file/disk_thread.hpp"

#include <algorithm>
#include <condition_variable>
#include <deque>
#include <utility>

namespace spectrad {
namespace {

constexpr auto chore_interval = std::chrono::seconds(1);

// Thousands of outputs may share a hung disk, and are waited for one after another. So after one
// wait has lasted in vain, the waits that follow it closely are short, and soon are skipped.
std::atomic<Instant> last_vain_wait{};
constexpr auto patience_after_a_hang = std::chrono::seconds(1);

Duration patience_at(Instant now) {
  const Duration since = now - last_vain_wait.load();
  if (since > DiskThread::patience) return DiskThread::patience;
  return std::max<Duration>(Duration{}, patience_after_a_hang - since);
}

}  // namespace

struct DiskThread::Shared {
  std::mutex mutex;
  std::condition_variable changed;
  std::deque<OutputStep> queue;  // The first stays here while it runs.
  Instant busy_since = never;
  bool ends = false;

  Duration silence() const {
    Instant since = busy_since;
    if (!queue.empty() && queue.front().loan)
      since = std::max(since, queue.front().loan->last_read());
    return since == never ? Duration{} : Clock::now() - since;
  }

  void run(const std::function<void()>& chore) {
    std::unique_lock lock(mutex);
    const auto perform = [&](const auto& action) {
      busy_since = Clock::now();
      lock.unlock();
      action();
      lock.lock();
      busy_since = never;
    };
    for (Instant next_chore = Clock::now() + chore_interval; !ends || !queue.empty();) {
      changed.wait_until(lock, next_chore, [this] { return ends || !queue.empty(); });
      if (!queue.empty()) {
        std::function<void()> step = std::move(queue.front().run);
        perform([&step] { std::exchange(step, nullptr)(); });
        queue.pop_front();
        changed.notify_all();
      }
      if (ends || Clock::now() < next_chore) continue;
      perform(chore);
      next_chore = Clock::now() + chore_interval;
    }
  }
};

DiskThread::DiskThread(std::function<void()> chore)
    : shared_(std::make_shared<Shared>()),
      thread_([shared = shared_, chore = std::move(chore)] { shared->run(chore); }) {}

DiskThread::~DiskThread() {
  end_with([] {});
  if (wait()) {
    thread_.join();
  } else {
    let_go();
    thread_.detach();
  }
}

void DiskThread::enqueue(OutputStep step) {
  const std::scoped_lock lock(shared_->mutex);
  shared_->queue.push_back(std::move(step));
  shared_->changed.notify_all();
}

void DiskThread::end_with(std::function<void()> last) {
  const std::scoped_lock lock(shared_->mutex);
  if (std::exchange(shared_->ends, true)) return;
  shared_->queue.push_back({std::move(last)});
  shared_->changed.notify_all();
}

void DiskThread::let_go() {
  const std::scoped_lock lock(shared_->mutex);
  for (const OutputStep& step : shared_->queue) step.let_go();
}

bool DiskThread::is_idle() const {
  const std::scoped_lock lock(shared_->mutex);
  return shared_->queue.empty();
}

Duration DiskThread::silence() const {
  const std::scoped_lock lock(shared_->mutex);
  return shared_->silence();
}

bool DiskThread::wait() {
  std::unique_lock lock(shared_->mutex);
  const Duration limit = patience_at(Clock::now());
  bool has_waited = false;
  for (; !shared_->queue.empty() && shared_->silence() < limit; has_waited = true)
    shared_->changed.wait_for(lock, limit - shared_->silence());
  if (shared_->queue.empty()) return true;
  if (has_waited && limit == patience) last_vain_wait = Clock::now();
  return false;
}

}  // namespace spectrad
