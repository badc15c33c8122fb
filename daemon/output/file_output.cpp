#include "daemon/output/file_output.hpp"

#include <condition_variable>
#include <deque>
#include <functional>
#include <mutex>

#include "daemon/output/file_writer.hpp"
#include "pipeline/plan/clock.hpp"

namespace spectrad {
namespace {

constexpr auto care_interval = std::chrono::seconds(1);

// A disk can keep a thread waiting, so each file has its own.
class FileOutput final : public Output {
 public:
  FileOutput(const FileTarget& target, const Description& description)
      : writer_(target, description), location_(writer_.path()) {}

  std::string kind() const override { return "file"; }
  std::string location() const override {
    const std::scoped_lock lock(mutex_);
    return location_;
  }

  OutputStatus status() const override {
    const std::scoped_lock lock(mutex_);
    OutputStatus status = status_;
    status.flushed = queue_.empty();
    status.holds_up = !status.flushed;
    return status;
  }

  void start(std::vector<Descriptor> /*inherited*/) override {
    thread_ = std::jthread([this](const std::stop_token& stop) { run(stop); });
  }

  void deliver(const DeliveryPointer& delivery) override {
    enqueue([this, delivery] { writer_.write(*delivery); });
  }

  void switch_to(const Description& description, SampleIndex /*first_sample*/) override {
    enqueue([this, description] { writer_.switch_to(description); });
  }

  void revise(const OutputConfig& config) override {
    enqueue([this, target = std::get<FileTarget>(config.target)] { writer_.revise(target); });
  }

  void close() override {
    enqueue([this] { writer_.close(); });
  }

  void finish() override {
    thread_ = {};
    writer_.finish();
  }

 private:
  // The queue needs no bound of its own: the stream waits for what is in it.
  void enqueue(std::function<void()> step) {
    const std::scoped_lock lock(mutex_);
    queue_.push_back(std::move(step));
    changed_.notify_one();
  }

  void run(const std::stop_token& stop) {
    std::unique_lock lock(mutex_);
    for (Instant next_care = Clock::now(); !stop.stop_requested();) {
      const bool has_step =
          changed_.wait_until(lock, stop, next_care, [this] { return !queue_.empty(); });
      std::function<void()> step = has_step ? std::move(queue_.front()) : nullptr;
      lock.unlock();
      if (step) std::exchange(step, nullptr)();
      if (Clock::now() >= next_care) {
        writer_.look_after();
        next_care = Clock::now() + care_interval;
      }
      lock.lock();
      if (has_step) queue_.pop_front();
      status_ = writer_.status();
      location_ = writer_.path();
    }
  }

  FileWriter writer_;

  mutable std::mutex mutex_;
  std::condition_variable_any changed_;
  std::deque<std::function<void()>> queue_;
  OutputStatus status_;
  std::string location_;
  std::jthread thread_;
};

}  // namespace

std::unique_ptr<Output> write_to_file(const FileTarget& target, const Description& description) {
  return std::make_unique<FileOutput>(target, description);
}

}  // namespace spectrad
