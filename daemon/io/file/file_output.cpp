#include "daemon/io/file/file_output.hpp"

#include <future>

#include "daemon/io/file/disk_thread.hpp"
#include "daemon/io/file/file_writer.hpp"
#include "pipeline/base/text.hpp"

namespace spectrad {
namespace {

// The writer, which only the disk's thread touches, and what that thread last said of it.
class ReportingWriter {
 public:
  ReportingWriter(const FileTarget& target, const Description& description,
                  std::shared_ptr<FolderIndex> folder)
      : writer_(std::in_place, target, description, std::move(folder)), path_(writer_->path()) {}

  void perform(const std::function<void(FileWriter&)>& action) {
    action(*writer_);
    const std::scoped_lock lock(mutex_);
    status_ = writer_->status();
    path_ = writer_->path();
  }

  void destroy() { writer_.reset(); }  // It closes the files, and removes an unused one.

  OutputStatus status() const {
    const std::scoped_lock lock(mutex_);
    return status_;
  }

  std::string path() const {
    const std::scoped_lock lock(mutex_);
    return path_;
  }

 private:
  std::optional<FileWriter> writer_;
  mutable std::mutex mutex_;
  OutputStatus status_;
  std::string path_;
};

class FileOutput final : public Output {
 public:
  FileOutput(const FileTarget& target, const Description& description,
             std::shared_ptr<FolderIndex> folder)
      : name_(description.name()),
        is_patient_(target.replace),
        writer_(std::make_shared<ReportingWriter>(target, description, std::move(folder))),
        thread_([writer = writer_] { writer->perform(&FileWriter::look_after); }) {}

  ~FileOutput() override { end(); }

  void open() { call(&FileWriter::open); }

  std::string kind() const override { return "file"; }
  std::string location() const override { return writer_->path(); }

  Recipient recipient() const override { return Recipient::disk; }

  OutputStatus status() const override {
    // This is read first, so that the writer's status is that of all the steps that are done.
    const bool is_idle = thread_.is_idle();
    OutputStatus status = writer_->status();
    status.flushed = is_idle;
    status.holds_up = !is_idle;
    if (!is_patient_ && thread_.silence() > DiskThread::patience) {
      status.problem = fmt::format("cannot write {}: its disk does not answer", location());
      if (is_closing_) abandon();
    }
    status.closed = (status.closed && is_idle) || is_abandoned_;
    return status;
  }

  void start(std::vector<Descriptor> /*inherited*/) override { enqueue(&FileWriter::start); }

  void deliver(const DeliveryPointer& delivery) override {
    const auto loan = std::make_shared<Loan>(delivery);
    enqueue([loan](FileWriter& writer) { writer.write(*loan); }, loan);
  }

  void switch_to(const Description& description, SampleIndex /*first_sample*/) override {
    enqueue([description](FileWriter& writer) { writer.switch_to(description); });
  }

  void revise(const OutputConfig& config) override {
    enqueue(
        [target = config.target->as<FileTarget>()](FileWriter& writer) { writer.revise(target); });
  }

  void let_go() override { thread_.let_go(); }

  void close() override {
    enqueue(&FileWriter::close);
    is_closing_ = true;
  }

  // A daemon's outputs all finish at once, and are waited for when they are destroyed.
  void finish() override {
    is_patient_ ? call(&FileWriter::finish) : enqueue(&FileWriter::finish);
    end();
  }

 private:
  using Action = std::function<void(FileWriter&)>;

  void enqueue(Action action, std::shared_ptr<Loan> loan = nullptr) {
    thread_.enqueue({[writer = writer_, action = std::move(action)] { writer->perform(action); },
                     std::move(loan)});
  }

  // Waits for the action and throws what it throws, unless the disk hangs.
  void call(Action action) {
    const auto task = std::make_shared<std::packaged_task<void(FileWriter&)>>(std::move(action));
    std::future<void> outcome = task->get_future();
    enqueue([task](FileWriter& writer) { (*task)(writer); });
    if (is_patient_) outcome.wait();
    if (thread_.wait() || is_patient_) outcome.get();
  }

  void end() {
    thread_.end_with([writer = writer_] { writer->destroy(); });
  }

  void abandon() const {
    thread_.let_go();
    if (is_abandoned_.exchange(true)) return;
    log::warning("{}: the disk of {} does not answer; its last results may never be written", name_,
                 location());
  }

  const std::string name_;
  const bool is_patient_;  // `process` has nothing else to do, so it waits as long as it takes.
  const std::shared_ptr<ReportingWriter> writer_;
  std::atomic<bool> is_closing_ = false;
  // Whoever waits for the output to close polls its status, so that is where a hang is noticed.
  mutable std::atomic<bool> is_abandoned_ = false;
  mutable DiskThread thread_;
};

}  // namespace

std::unique_ptr<Output> write_to_file(const FileTarget& target, const Description& description,
                                      std::shared_ptr<FolderIndex> folder) {
  auto output = std::make_unique<FileOutput>(target, description, std::move(folder));
  output->open();
  return output;
}

}  // namespace spectrad
