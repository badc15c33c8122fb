// The producer has the ring's memory, but none of its accounts: it asks for room and reports what
// it wrote in messages. So whatever it does, and whenever it dies, only its samples can be wrong.
#include "daemon/io/shared_memory/shared_memory_input.hpp"

#include <poll.h>
#include <spectrad.h>
#include <sys/eventfd.h>
#include <sys/stat.h>

#include <array>
#include <utility>

#include "daemon/io/framing.hpp"
#include "daemon/log/log.hpp"
#include "daemon/net/local_socket.hpp"
#include "pipeline/base/text.hpp"
#include "pipeline/link/channel.hpp"

namespace spectrad {
namespace {

class SharedMemoryInput final : public Input {
 public:
  SharedMemoryInput(std::string stream, const InputConfig& config, Ring& ring,
                    const std::filesystem::path& socket, Ports& ports)
      : stream_(std::move(stream)),
        config_(config),
        layout_(config.signal.layout),
        ring_(ring),
        listener_(ports.open(socket, S_IRUSR | S_IWUSR | S_IRGRP | S_IWGRP)),
        wakeup_(check_call(::eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK), "make an event")) {
    if (layout_.bytes_of(ring.most_reservable()) < ring.capacity() / 8 && layout_.planar == 1) {
      log::warning("{}: a producer can reserve only {} at once; a larger buffer gives it more",
                   stream_, plural(ring.most_reservable(), "sample"));
    }
  }

  std::string kind() const override { return "shared_memory"; }
  std::string location() const override { return listener_->path(); }

  void start(Senders /*inherited*/) override {
    thread_ = std::jthread([this](const std::stop_token& stop) { run(stop); });
  }

  void stop() override { thread_.request_stop(); }

 private:
  void run(const std::stop_token& stop) {
    const std::stop_callback wake(stop, [this] { ::eventfd_write(wakeup_.get(), 1); });
    while (!stop.stop_requested()) {
      std::array watched{pollfd{wakeup_.get(), POLLIN}, pollfd{listener_->descriptor(), POLLIN},
                         pollfd{producer_.get(), held_ ? short{0} : short{POLLIN}}};
      ::poll(watched.data(), watched.size(), -1);
      if (eventfd_t count = 0; watched[0].revents != 0) ::eventfd_read(wakeup_.get(), &count);
      // One that has died waits for nothing, and its successor waits until all that it said is
      // heard.
      if ((watched[2].revents & POLLHUP) != 0) hear_out();
      if (producer_) hear();
      if (watched[1].revents != 0 && (watched[2].revents & POLLHUP) == 0)
        admit(listener_->accept());
    }
    stopping_ = true;
    if (producer_) ::shutdown(producer_.get(), SHUT_RD);
    hear_out();
    ring_.await_room(0, nullptr);
    set_state(InputState::ended);
  }

  void admit(Descriptor newcomer) {
    if (!newcomer) return std::this_thread::sleep_for(std::chrono::milliseconds(100));
    const bool fills_bytes = layout_.sample_bits() % 8 == 0;
    spectrad_stream greeting{fills_bytes ? SPECTRAD_PROTOCOL : SPECTRAD_PACKED_PROTOCOL,
                             ring_.capacity(),
                             fills_bytes ? layout_.bytes_of(1) : 0,
                             layout_.channels,
                             layout_.granule_samples(),
                             ring_.most_reservable(),
                             ring_.next_sample()};
    layout_.format.full_name().copy(greeting.format, sizeof(greeting.format) - 1);
    const pid_t peer = process_at(newcomer);
    if (producer_) {
      warnings_("{}: turned away producer {}, because {} is writing", stream_, peer, pid_);
      fmt::format("process {} is writing to this input", pid_)
          .copy(greeting.refusal, sizeof(greeting.refusal) - 1);
      send_with_files(newcomer, std::as_bytes(std::span(&greeting, 1)), {});
      return;
    }
    send_with_files(newcomer, std::as_bytes(std::span(&greeting, 1)),
                    std::array{ring_.descriptor()});
    producer_ = std::move(newcomer);
    pid_ = peer;
    began_ = greeting.first_sample;
    granted_ = 0;
    arrivals_("{}: producer {} connected", stream_, pid_);
    set_state(InputState::connected, fmt::format("process {}", pid_));
  }

  // Until there is nothing more to read, or a request has to wait for room.
  void hear() try {
    for (int turn = 0; turn < 256 && producer_; ++turn) {
      spectrad_request request{};
      if (held_) {
        request = *std::exchange(held_, std::nullopt);
      } else if (const Count bytes =
                     ::recv(producer_.get(), &request, sizeof(request), MSG_DONTWAIT | MSG_TRUNC);
                 bytes != sizeof(request)) {
        // A peer that leaves an answer unread is reported as a reset, ahead of its last words.
        if (bytes < 0 && (errno == EAGAIN || errno == ECONNRESET)) return;
        return bytes > 0 ? throw Refusal("it does not speak spectrad.h")
                         : dismiss(stopping_ ? "was disconnected" : "left");
      }
      if (!obey(request)) {
        held_ = request;
        return;
      }
    }
  } catch (const Refusal& refusal) {
    warnings_("{}: disconnecting producer {}: {}", stream_, pid_, refusal.what());
    dismiss("was disconnected");
  }

  void hear_out() {
    for (leaving_ = true; producer_;) hear();
    leaving_ = false;
  }

  // False if it has to wait.
  bool obey(const spectrad_request& request) {
    const SampleIndex next = ring_.next_sample();
    if (request.count < 0) throw Refusal("a count is negative");
    switch (request.kind) {
      case SPECTRAD_WAIT:
      case SPECTRAD_ASK: return leaving_ || grant(request.count, request.kind == SPECTRAD_WAIT);
      case SPECTRAD_COMMIT: return commit(next, request.count);
      case SPECTRAD_GAP:
        if (request.count % layout_.granule_samples() != 0 ||
            request.count > framing::last_sample - next) {
          throw Refusal(fmt::format("there cannot be a gap of {} from {} on",
                                    plural(request.count, "sample"), next));
        }
        if (request.count == 0) return true;
        warnings_("{}: a gap of {} from sample {} on, which the producer lost", stream_,
                  plural(request.count, "sample"), next);
        ring_.skip(request.count, GapCause::sender);
        in_segment_ = false;
        return true;
      case SPECTRAD_END: end_segment(); return true;
      case SPECTRAD_TIME:
        if (request.count >= Count{1} << 40 || request.nanoseconds < 0 ||
            request.nanoseconds > 999'999'999) {
          throw Refusal("a time is out of range");
        }
        time_ = {next, {request.count, request.nanoseconds}};
        return true;
      default: throw Refusal("it does not speak spectrad.h");
    }
  }

  bool has_room(SampleIndex first) {
    if (!ring_.reserve(first).empty()) return true;
    ring_.await_room(first, [this] { ::eventfd_write(wakeup_.get(), 1); });
    return false;
  }

  bool grant(Count samples, bool waits) {
    if (samples < 1 || samples > ring_.most_reservable())
      throw Refusal("it asks for more room than there can be");
    const SampleIndex next = ring_.next_sample();
    if (waits && !has_room(next + round_down(samples - 1, layout_.granule_samples()))) return false;
    granted_ = std::max(granted_, layout_.samples_in(std::ssize(ring_.reserve(next))));
    const spectrad_room room{ring_.next_offset(), granted_};
    ::send(producer_.get(), &room, sizeof(room), MSG_NOSIGNAL | MSG_DONTWAIT);
    return true;
  }

  bool commit(SampleIndex first, Count samples) {
    if (samples > granted_ || samples % layout_.granule_samples() != 0)
      throw Refusal("it commits what it has not reserved");
    if (samples == 0) return true;
    if (!in_segment_) {
      // The ring may have all the segments that it can remember. A socket holds few more.
      if (!leaving_ && !has_room(first)) return false;
      ring_.open_segment(time_ ? Dating{time_->second, TimeSource::sender}.after(
                                     first - time_->first, config_.signal.sample_rate)
                               : own_dating(config_, first));
      in_segment_ = true;
    }
    ring_.commit(first, samples);
    granted_ -= samples;
    activity().last_arrival = Clock::now();
    return true;
  }

  void end_segment() {
    ring_.end_segment();
    in_segment_ = false;
    time_.reset();
  }

  void dismiss(std::string_view how) {
    end_segment();
    producer_ = {};
    held_.reset();
    arrivals_("{}: producer {} {} after {}", stream_, pid_, how,
              plural(ring_.next_sample() - began_, "sample"));
    set_state(InputState::unconnected);
  }

  const std::string stream_;
  const InputConfig config_;
  const SampleLayout layout_;
  Ring& ring_;
  std::shared_ptr<const LocalListener> listener_;
  Descriptor wakeup_;
  Descriptor producer_;
  int pid_ = 0;
  SampleIndex began_ = 0;
  Count granted_ = 0;
  std::optional<spectrad_request> held_;
  std::optional<std::pair<SampleIndex, Timestamp>> time_;
  bool in_segment_ = false;
  bool leaving_ = false;
  bool stopping_ = false;
  log::Throttle arrivals_{log::Level::info};
  log::Throttle warnings_{log::Level::warning};
  std::jthread thread_;
};

}  // namespace

std::unique_ptr<Input> share_ring(const std::string& stream, const InputConfig& config, Ring& ring,
                                  const std::filesystem::path& socket, Ports& ports) {
  return std::make_unique<SharedMemoryInput>(stream, config, ring, socket, ports);
}

}  // namespace spectrad
