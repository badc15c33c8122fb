// The output `capture`. All its work is done on a thread that the disk may block.
#include "daemon/io/capture/capturer.hpp"
#include "daemon/io/file/disk_thread.hpp"

namespace spectrad {
namespace {

class CaptureOutput final : public Output {
 public:
  CaptureOutput(const CaptureTarget& target, const OutputContext& context)
      : location_(target.path),
        shared_(std::make_shared<Shared>(target, context)),
        thread_([shared = shared_] { shared->perform(&Capturer::look_after); }) {}

  ~CaptureOutput() override {
    thread_.end_with([] {});
  }

  std::string kind() const override { return "capture"; }
  std::string location() const override { return location_; }
  Recipient recipient() const override { return Recipient::disk; }

  OutputStatus status() const override {
    const bool is_idle = thread_.is_idle();
    const std::scoped_lock lock(shared_->mutex);
    OutputStatus status = shared_->status;
    status.flushed = is_idle;
    status.holds_up = !is_idle;
    if (thread_.silence() > DiskThread::patience) {
      status.problem = fmt::format("cannot write {}: its disk does not answer", location_);
      status.closed = is_closing_;
    }
    return status;
  }

  void start(std::vector<Descriptor> /*inherited*/) override {
    shared_->capturer.hold();
    enqueue(&Capturer::take_up_earlier_files);
  }

  void deliver(const DeliveryPointer& delivery) override {
    enqueue([outline = outline_of(*delivery)](Capturer& capturer) { capturer.take(outline); });
  }

  void switch_to(const Description& description, SampleIndex first_sample) override {
    enqueue([description, first_sample](Capturer& capturer) {
      capturer.switch_to(description, first_sample);
    });
  }

  void revise(const OutputConfig& config) override {
    enqueue([target = config.target->as<CaptureTarget>()](Capturer& capturer) {
      capturer.revise(target);
    });
  }

  void let_go() override {}

  void close() override {
    enqueue(&Capturer::close);
    is_closing_ = true;
  }

 private:
  using Action = std::function<void(Capturer&)>;

  struct Shared {
    Shared(const CaptureTarget& target, const OutputContext& context)
        : capturer(target, context), status(capturer.status()) {}

    void perform(const Action& action) {
      action(capturer);
      const std::scoped_lock lock(mutex);
      status = capturer.status();
    }

    Capturer capturer;
    std::mutex mutex;
    OutputStatus status;  // As the disk's thread last found it.
  };

  void enqueue(Action action) {
    thread_.enqueue({[shared = shared_, action = std::move(action)] { shared->perform(action); }});
  }

  const std::string location_;
  const std::shared_ptr<Shared> shared_;
  std::atomic<bool> is_closing_ = false;
  DiskThread thread_;
};

}  // namespace

std::unique_ptr<Output> CaptureTarget::open(const OutputContext& context) const {
  if (const std::string why = warning(); !why.empty()) throw Refusal(why);
  return std::make_unique<CaptureOutput>(*this, context);
}

}  // namespace spectrad
