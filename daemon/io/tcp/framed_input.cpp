#include "daemon/io/tcp/framed_input.hpp"

#include <algorithm>

#include "daemon/io/tcp/framed_connection.hpp"
#include "daemon/io/tcp/tcp_settings.hpp"
#include "daemon/net/dialer.hpp"
#include "daemon/net/listener.hpp"
#include "pipeline/base/text.hpp"

namespace spectrad {
namespace {

using namespace std::chrono_literals;

constexpr Count most_connections = 64;

// Changes that come faster than this share an acknowledgement. It is longer for more connections.
constexpr auto review_spacing = 200us;

// When stopping, senders that have moved nothing for so long have nothing more on its way. One
// that keeps on gets a few such spells, and can give the rest to the next run.
constexpr auto quiet_before_closing = 50ms;
constexpr int spells_before_closing = 4;

// It lives on one loop, and its connections take turns among all.
class FramedInput final : public Input {
 public:
  FramedInput(const std::string& stream, const InputConfig& config, Ring& ring,
              std::shared_ptr<const Port> port, IoThreads& threads)
      : stream_(stream),
        config_(config),
        ring_(ring),
        loop_(threads.next()),
        assembly_(config, ring, activity(),
                  {[this] { review_soon(); },
                   [this](const std::string& text) { losses_("{}: {}", stream_, text); }}),
        spacing_(loop_),
        inspection_(loop_),
        closing_(loop_) {
    for (Count index = 0; index < threads.most(); ++index) loops_.push_back(&threads.next());
    if (port) {
      listener_.emplace(loop_, std::move(port), config.access);
    } else {
      dialer_.emplace(loop_, stream, config.source->as<TcpSource>().address);
      set_state(InputState::connecting);
    }
  }

  ~FramedInput() override { ring_.watch(nullptr); }

  std::string kind() const override { return listener_ ? "listen" : "connect"; }
  std::string location() const override {
    return (listener_ ? listener_->address() : dialer_->address()).text();
  }

  InputStatus status() const override {
    InputStatus status = Input::status();
    status.problem = assembly_.problem();
    return status;
  }

  void start(Senders /*inherited*/) override {
    assembly_.begin();
    ring_.watch([this] { review_soon(); });
    asio::post(loop_, [this] {
      const auto admitting = [this](Socket socket) { admit(std::move(socket)); };
      if (listener_) return listener_->start(admitting);
      dialer_->start(admitting,
                     [this](const std::string& why) { set_state(InputState::connecting, why); });
    });
  }

  void stop() override {
    asio::post(loop_, [this] {
      if (stop_at_) return close_at_once(false);
      stop_admitting(most_in_transit);
      close_when_quiet(connections_.empty() ? ring_.next_sample() : -1);
    });
  }

  // Its senders connect again by themselves, and go on from what the successor has received.
  void interrupt() override {
    asio::post(loop_, [this] {
      stop_admitting(0);
      close_at_once(true);
    });
  }

  void restrict_to(const Access& access) override {
    asio::post(loop_, [this, access] {
      if (!listener_) return;
      const auto may_stay = listener_->restrict_to(access);
      for (const auto& connection : connections_) {
        if (!may_stay(connection->ip()))
          connection->dismiss("is no longer allowed, and was disconnected");
      }
    });
  }

 private:
  bool makes_room() {
    if (std::ranges::count(connections_, false, &FramedConnection::is_dismissed) < most_connections)
      return true;
    const auto silent = std::ranges::find_if(connections_, [](const auto& connection) {
      return !connection->has_spoken() && !connection->is_dismissed();
    });
    if (silent != connections_.end()) (*silent)->dismiss("made way for another");
    return silent != connections_.end();
  }

  void admit(Socket socket) {
    if (!makes_room()) {
      warnings_("{}: turned away sender {}, because the limit is {} connections", stream_,
                peer_of(socket), most_connections);
      return turn_away(socket);
    }
    const auto& connection = connections_.emplace_back(std::make_shared<FramedConnection>(
        adopt(*loops_[admitted_++ % loops_.size()], release(socket)), assembly_,
        config_.signal.layout,
        [this](const FramedConnection* closed, const FramedConnection::Farewell& farewell) {
          asio::post(loop_, [this, closed, farewell] { dismiss(closed, farewell); });
        }));
    arrivals_("{}: sender {} connected", stream_, connection->peer());
    show_senders();
    connection->poke();
  }

  void dismiss(const FramedConnection* closed, const FramedConnection::Farewell& farewell) {
    (farewell.is_warning ? warnings_ : arrivals_)("{}: sender {} {}", stream_, closed->peer(),
                                                  farewell.story);
    std::erase_if(connections_, [closed](const auto& other) { return other.get() == closed; });
    if (ending_ && connections_.empty()) set_state(InputState::ended);
    if (stop_at_) return;
    show_senders();
    if (dialer_) dialer_->redial(farewell.samples > 0);
  }

  void show_senders() {
    if (connections_.empty()) return set_state(InputState::unconnected);
    const Count more = std::ssize(connections_) - 1;
    set_state(InputState::connected,
              connections_.front()->peer() + (more > 0 ? fmt::format(" and {} more", more) : ""));
  }

  // For any thread, and under any lock.
  void review_soon() {
    if (changes_++ == 0) asio::post(loop_, [this] { review(); });
  }

  void review() {
    if (ending_) return;
    const Count seen = changes_;
    for (const auto& connection : connections_) connection->poke();
    if (!inspecting_) inspect_later();
    spacing_.expires_after(review_spacing * std::clamp<Count>(std::ssize(connections_), 1, 10));
    spacing_.async_wait([this, seen](const ErrorCode& /*error*/) {
      if ((changes_ -= seen) > 0) review();
    });
  }

  void inspect_later() {
    inspecting_ = !stop_at_ && assembly_.has_hole();
    if (!inspecting_) return;
    inspection_.expires_after(
        to_duration(config_.hole_timeout / Assembly::inspections_per_timeout));
    inspection_.async_wait([this](const ErrorCode& /*error*/) {
      if (!stop_at_) assembly_.inspect();
      inspect_later();
    });
  }

  void stop_admitting(Count more_bytes) {
    listener_ ? listener_->close() : dialer_->close();
    stop_at_ = ring_.next_sample() + config_.signal.layout.samples_in(round_up(
                                         more_bytes, config_.signal.layout.granule_bytes()));
  }

  void close_at_once(bool interrupts) {
    assembly_.close(interrupts)
        ? end()
        : asio::post(loop_, [this, interrupts] { close_at_once(interrupts); });
  }

  void end() {
    if (std::exchange(ending_, true)) return;
    closing_.cancel();
    ring_.watch(nullptr);
    spacing_.cancel();
    inspection_.cancel();
    for (const auto& connection : connections_) connection->dismiss("was disconnected");
    if (connections_.empty()) set_state(InputState::ended);
  }

  void close_when_quiet(SampleIndex before) {
    if (ending_) return;
    const RingStatus ring = ring_.status();
    const bool has_room = ring.window > ring.next_sample;
    const bool enough =
        has_room && (ring.next_sample == before || ++spells_ > spells_before_closing);
    if ((enough || ring.next_sample >= *stop_at_) && assembly_.close()) return end_when_told();
    closing_.expires_after(quiet_before_closing);
    closing_.async_wait(
        [this, next = ring.next_sample](const ErrorCode& /*error*/) { close_when_quiet(next); });
  }

  // A sender that was not told of the last results would send their samples to the next run too.
  void end_when_told() {
    if (ending_) return;
    const auto told = [this](const auto& connection) {
      return connection->delivered_as_told() == ring_.next_sample();
    };
    if (std::ranges::all_of(connections_, told)) return end();
    closing_.expires_after(2ms);
    closing_.async_wait([this](const ErrorCode& /*error*/) { end_when_told(); });
  }

  const std::string stream_;
  const InputConfig config_;
  Ring& ring_;
  EventLoop& loop_;
  std::vector<EventLoop*> loops_;
  Assembly assembly_;
  std::optional<Listener> listener_;
  std::optional<Dialer> dialer_;
  std::vector<std::shared_ptr<FramedConnection>> connections_;
  std::size_t admitted_ = 0;
  std::atomic<Count> changes_ = 0;
  Timer spacing_;
  Timer inspection_;
  Timer closing_;
  bool inspecting_ = false;
  bool ending_ = false;
  int spells_ = 0;
  std::optional<SampleIndex> stop_at_;
  log::Throttle arrivals_{log::Level::info};
  log::Throttle warnings_{log::Level::warning};
  log::Throttle losses_{log::Level::warning};  // Under the assembly's lock.
};

}  // namespace

std::unique_ptr<Input> take_framed_samples(const InputContext& context,
                                           std::shared_ptr<const Port> port) {
  return std::make_unique<FramedInput>(context.stream, context.config, context.ring,
                                       std::move(port), context.threads);
}

}  // namespace spectrad
