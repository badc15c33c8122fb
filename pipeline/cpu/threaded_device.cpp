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

  void load(Count stream, RingPlan plan, StreamMemory memory) override {
    for (const auto& device : devices_) device->load(stream, plan, memory);
  }

  void submit(const Task& task, Count slot) override {
    const std::scoped_lock lock(mutex_);
    outcomes_[slot] = waiting_
                          .emplace_back([this, task](Count thread) {
                            devices_[thread]->submit(task, 0);
                            TaskTimes times = devices_[thread]->wait(0, false);
                            times.thread = thread;
                            return times;
                          })
                          .get_future();
    changed_.notify_one();
  }

  TaskTimes wait(Count slot, bool /*eagerly*/) override { return outcomes_[slot].get(); }

  void rehearse_hang() override { devices_.front()->rehearse_hang(); }
  void rehearse_error() override { devices_.front()->rehearse_error(); }

 private:
  void work(Count thread, const std::stop_token& stop) {
    std::unique_lock lock(mutex_);
    while (changed_.wait(lock, stop, [this] { return !waiting_.empty(); })) {
      std::packaged_task<TaskTimes(Count)> next = std::move(waiting_.front());
      waiting_.pop_front();
      lock.unlock();
      next(thread);
      lock.lock();
    }
  }

  std::vector<std::unique_ptr<Device>> devices_;
  std::vector<std::future<TaskTimes>> outcomes_;
  std::mutex mutex_;
  std::condition_variable_any changed_;
  std::deque<std::packaged_task<TaskTimes(Count)>> waiting_;
  std::vector<std::jthread> threads_;
};

}  // namespace

std::unique_ptr<Device> run_on_threads(std::vector<std::unique_ptr<Device>> devices, Count slots) {
  return std::make_unique<ThreadedDevice>(std::move(devices), slots);
}

}  // namespace spectrad
