#include "pipeline/cpu/threaded_device.hpp"

#include <condition_variable>
#include <deque>
#include <future>
#include <mutex>
#include <thread>

namespace spectrad {
namespace {

class ThreadedDevice final : public Device {
 public:
  ThreadedDevice(std::vector<std::unique_ptr<Device>> devices, Count slots)
      : devices_(std::move(devices)), outcomes_(slots) {
    for (Count index = 0; index < std::ssize(devices_); ++index) {
      threads_.emplace_back([this, index](const std::stop_token& stop) { work(index, stop); });
    }
  }

  void load(Count stream, std::shared_ptr<const PlanVersions> plans, StreamMemory memory) override {
    for (const auto& device : devices_) device->load(stream, plans, memory);
    plans_[stream] = std::move(plans);
  }

  // A run's sums stay with the thread that begins it, so that thread gets all its legs at once.
  void submit(const Task& task, const Leg& leg, Count slot) override {
    if (leg.index > 0) return;
    Waiting next{task, task.legs(plans_.at(task.stream)->newest()->plan)};
    next.outcomes.resize(next.legs.size());
    outcomes_[slot].clear();
    for (std::promise<TaskTimes>& outcome : next.outcomes)
      outcomes_[slot].push_back(outcome.get_future());
    const std::scoped_lock lock(mutex_);
    waiting_.push_back(std::move(next));
    changed_.notify_one();
  }

  TaskTimes wait(Count slot, const Leg& leg, bool /*eagerly*/) override {
    return outcomes_[slot][leg.index].get();
  }

  void rehearse_hang() override { devices_.front()->rehearse_hang(); }
  void rehearse_error() override { devices_.front()->rehearse_error(); }

 private:
  struct Waiting {
    Task task;
    std::vector<Leg> legs;
    std::vector<std::promise<TaskTimes>> outcomes;  // By leg.
  };

  void run(Waiting& next, Count thread) {
    for (const Leg& leg : next.legs) {
      try {
        devices_[thread]->submit(next.task, leg, 0);
        TaskTimes times = devices_[thread]->wait(0, leg, false);
        times.thread = thread;
        next.outcomes[leg.index].set_value(times);
      } catch (...) {
        return next.outcomes[leg.index].set_exception(std::current_exception());
      }
    }
  }

  void work(Count thread, const std::stop_token& stop) {
    std::unique_lock lock(mutex_);
    while (changed_.wait(lock, stop, [this] { return !waiting_.empty(); })) {
      Waiting next = std::move(waiting_.front());
      waiting_.pop_front();
      lock.unlock();
      run(next, thread);
      lock.lock();
    }
  }

  std::vector<std::unique_ptr<Device>> devices_;
  std::map<Count, std::shared_ptr<const PlanVersions>> plans_;
  std::vector<std::vector<std::future<TaskTimes>>> outcomes_;  // By slot, then by leg.
  std::mutex mutex_;
  std::condition_variable_any changed_;
  std::deque<Waiting> waiting_;
  std::vector<std::jthread> threads_;
};

}  // namespace

std::unique_ptr<Device> run_on_threads(std::vector<std::unique_ptr<Device>> devices, Count slots) {
  return std::make_unique<ThreadedDevice>(std::move(devices), slots);
}

}  // namespace spectrad
