// With `when_slow: wait`, readers are lent the result memory itself. Otherwise each gets a copy,
// since memory cannot be taken back from a reader that is in the middle of it.
#include "daemon/io/shared_memory/shared_memory_output.hpp"

#include <fcntl.h>
#include <sys/stat.h>

#include <boost/asio/posix/basic_stream_descriptor.hpp>

#include "daemon/io/fan_out.hpp"
#include "daemon/io/shared_memory/reader_window.hpp"

namespace spectrad {
namespace {

// When the stream is to wait no longer, a reader has so long to give back what it was lent.
constexpr auto recall_patience = std::chrono::seconds(1);

// Asio watches a copy of the descriptor, which it owns. Both become non-blocking.
using Watch = asio::posix::basic_stream_descriptor<EventLoop::executor_type>;
std::unique_ptr<Watch> watch_on(EventLoop& loop, int descriptor) {
  auto watch = std::make_unique<Watch>(
      loop, check_call(::fcntl(descriptor, F_DUPFD_CLOEXEC, 0), "watch a socket"));
  watch->non_blocking(true);
  return watch;
}

struct LocalReader : FanOutReader {
  std::optional<ReaderWindow> window;  // Until it is disconnected.
  std::unique_ptr<Watch> watch;
  Timer recall;
  bool is_recalled = false;
  bool is_busy = false;
};

class SharedMemoryOutput final : public FanOut<LocalReader> {
 public:
  SharedMemoryOutput(const SharedMemoryTarget& target, const OutputContext& context)
      : FanOut(context.description, context.threads.next(), false, target.wait_when_slow),
        listener_(context.ports.open(target.socket, S_IRUSR | S_IWUSR | S_IRGRP | S_IWGRP)),
        pause_(loop_) {}

  std::string kind() const override { return "shared_memory"; }
  std::string location() const override { return listener_->path(); }

  void start(std::vector<Descriptor> /*inherited*/) override {
    asio::post(loop_, [this] {
      door_ = watch_on(loop_, listener_->descriptor());
      accept();
    });
  }

  void revise(const OutputConfig& config) override {
    asio::post(loop_, [this, waits = config.target->as<SharedMemoryTarget>().wait_when_slow] {
      lends_ = waits;
      set_waits(waits);
    });
  }

 private:
  void close_door() override {
    door_.reset();
    pause_.cancel();
  }

  void accept() {
    if (!door_) return;
    for (Descriptor socket; (socket = listener_->accept());) let_in(std::move(socket));
    const auto again = [this](const ErrorCode& error) {
      if (!error) accept();
    };
    if (errno == EAGAIN) return door_->async_wait(Watch::wait_read, again);
    warnings_("{}: cannot accept a reader: {}", name_, std::strerror(errno));
    pause_.expires_after(std::chrono::milliseconds(200));
    pause_.async_wait(again);
  }

  void let_in(Descriptor socket) try {
    const std::string peer = fmt::format("process {}", process_at(socket));
    if (readers_.size() == most_readers)
      return warnings_("{}: turned away reader {}, because the limit is {} readers", name_, peer,
                       most_readers);
    auto watch = watch_on(loop_, socket.get());
    const auto reader = std::make_shared<LocalReader>(
        LocalReader{{peer}, ReaderWindow(std::move(socket)), std::move(watch), Timer(loop_)});
    admit(reader);
    listen_to(reader);
  } catch (const std::system_error& error) {
    warnings_("{}: turned away a reader: {}", name_, error.what());
  }

  void listen_to(const ReaderPointer& reader) {
    if (!reader->window) return;
    reader->watch->async_wait(Watch::wait_read, [this, reader](const ErrorCode& /*error*/) {
      if (!reader->window) return;
      if (!reader->window->hear()) return dismiss(reader, "left");
      listen_to(reader);
      go_on(reader);
      count(*reader);
    });
  }

  // The reader counts in `busy_` until it has taken all that it is owed.
  void count(LocalReader& reader) {
    const bool is_busy = reader.window && (reader.window->untaken() > 0 ||
                                           reader.window->holds_up() || !reader.backlog.empty());
    busy_ += (is_busy ? 1 : 0) - (std::exchange(reader.is_busy, is_busy) ? 1 : 0);
  }

  bool is_ready(const LocalReader& reader) const override {
    return reader.window && reader.window->has_room();
  }
  bool copies_at_once(const LocalReader& reader) const override {
    return reader.backlog.empty() && is_ready(reader);
  }

  void write(const ReaderPointer& reader, PacketPointer packet) override {
    try {
      if (packet->greeting && std::exchange(reader->told, packet->greeting) != packet->greeting)
        reader->window->show(reader->told->line);
      if (packet->outline) reader->window->show(packet, waits_ && lends_ && packet->is_lent);
      count(*reader);
    } catch (const std::system_error& error) {
      reader->backlog.put_back(std::move(packet));
      reader->window->hear();
      dismiss(reader, error.code() == std::errc::broken_pipe
                          ? "left"
                          : fmt::format("was disconnected: {}", error.what()));
    }
  }

  // A reader that is cut off learns from its next release that its values may have changed.
  void detach_written(const ReaderPointer& reader) override {
    lends_ = false;
    if (!reader->window->holds_up() || std::exchange(reader->is_recalled, true)) return;
    reader->recall.expires_after(recall_patience);
    reader->recall.async_wait([this, reader](const ErrorCode& /*error*/) {
      reader->is_recalled = false;
      if (reader->window && !lends_ && reader->window->holds_up())
        dismiss(reader, "did not give back its results, and was disconnected");
    });
  }

  void part_with(const ReaderPointer& reader) override {
    dismiss(reader, reader->is_busy ? "had not taken its last results, and was disconnected"
                                    : "was disconnected");
  }

  std::vector<PacketPointer> disconnect(LocalReader& reader, bool /*is_at_fault*/) override {
    std::vector<PacketPointer> untaken = reader.window->untaken_packets();
    ::shutdown(reader.window->socket().get(), SHUT_RDWR);
    reader.watch.reset();
    reader.recall.cancel();
    reader.window.reset();
    count(reader);
    return untaken;
  }

  const std::shared_ptr<const LocalListener> listener_;
  std::unique_ptr<Watch> door_;
  Timer pause_;
  bool lends_ = true;
};

}  // namespace

std::unique_ptr<Output> SharedMemoryTarget::open(const OutputContext& context) const {
  return std::make_unique<SharedMemoryOutput>(*this, context);
}

}  // namespace spectrad
