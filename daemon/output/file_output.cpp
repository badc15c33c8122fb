#include "daemon/output/file_output.hpp"

#include <condition_variable>
#include <deque>
#include <mutex>
#include <utility>

#include "daemon/log/log.hpp"
#include "daemon/output/npy_file.hpp"
#include "pipeline/plan/text.hpp"

namespace spectrad {
namespace {

class FileOutput final : public Output {
 public:
  FileOutput(const FileTarget& target, const Description& description)
      : target_(target),
        description_(description),
        name_(description.name()),
        file_(std::make_unique<NpyFile>(target, description)) {}

  std::string kind() const override { return "file"; }
  std::string location() const override {
    const std::scoped_lock lock(mutex_);
    return file_->path();
  }

  OutputStatus status() const override {
    const std::scoped_lock lock(mutex_);
    return status_;
  }

  void start() override {
    thread_ = std::jthread([this](const std::stop_token& stop) { run(stop); });
  }

  // The queue needs no bound of its own: the stream waits for what is in it.
  void deliver(const DeliveryPointer& delivery) override {
    const std::scoped_lock lock(mutex_);
    queue_.push_back(delivery);
    changed_.notify_one();
  }

  void finish() override {
    thread_ = {};
    file_->finish();
  }

 private:
  void run(const std::stop_token& stop) {
    std::unique_lock lock(mutex_);
    while (changed_.wait(lock, stop, [this] { return !queue_.empty(); }) &&
           !stop.stop_requested()) {
      const DeliveryPointer delivery = std::move(queue_.front());
      queue_.pop_front();
      OutputStatus status = status_;
      lock.unlock();
      write(*delivery, status);
      lock.lock();
      status_ = std::move(status);
    }
  }

  // What cannot be written becomes a gap, which is noted as soon as anything can be.
  void write(const Delivery& delivery, OutputStatus& status) {
    const auto* results = std::get_if<Results>(&delivery);
    try {
      if (file_->orphaned()) start_afresh();
      if (unwritten_) file_->append(*unwritten_);
      unwritten_.reset();
      std::visit([this](const auto& item) { file_->append(item); }, delivery);
      if (results != nullptr && !std::exchange(status.problem, "").empty()) {
        log::info("{}: {} can be written again", name_, location());
      }
    } catch (const std::runtime_error& error) {
      const auto* failed_call = dynamic_cast<const std::system_error*>(&error);
      status.problem = failed_call == nullptr ? error.what()
                                              : fmt::format("cannot write {}: {}", location(),
                                                            failed_call->code().message());
      if (results == nullptr) return failures_("{}: {}", name_, status.problem);
      if (!unwritten_) unwritten_ = results->as_gap(GapCause::disk_full);
      unwritten_->samples = results->first_sample + results->samples - unwritten_->first_sample;
      status.samples_lost += results->samples;
      failures_("{}: {}; lost {} from sample {} on", name_, status.problem,
                plural(results->count, "result"), results->first_sample);
    }
  }

  void start_afresh() {
    if (target_.replace) throw std::system_error(ENOENT, std::generic_category());
    auto fresh = std::make_unique<NpyFile>(target_, description_);
    failures_("{}: {} was deleted; going on in {}", name_, location(), fresh->path().native());
    const std::scoped_lock lock(mutex_);
    file_ = std::move(fresh);
  }

  const FileTarget target_;
  const Description description_;
  const std::string name_;
  std::unique_ptr<NpyFile> file_;  // Replaced only by the thread, and under the mutex.
  std::optional<Gap> unwritten_;
  log::Throttle failures_{log::Level::error};

  mutable std::mutex mutex_;
  std::condition_variable_any changed_;
  std::deque<DeliveryPointer> queue_;
  OutputStatus status_;
  std::jthread thread_;
};

}  // namespace

std::unique_ptr<Output> write_to_file(const FileTarget& target, const Description& description) {
  return std::make_unique<FileOutput>(target, description);
}

}  // namespace spectrad
