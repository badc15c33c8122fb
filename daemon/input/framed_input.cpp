#include "daemon/input/framed_input.hpp"

#include <algorithm>

#include "daemon/input/framed_connection.hpp"
#include "daemon/net/dialer.hpp"
#include "pipeline/plan/text.hpp"

namespace spectrad {
namespace {

using namespace std::chrono_literals;

constexpr std::size_t most_connections = 64;

// Changes that come faster than this share an acknowledgement. It is longer for more connections.
constexpr auto review_spacing = 200us;

// When stopping, senders that have moved nothing for so long have nothing more on its way. One
// that keeps on gets a few such spells, and can give the rest to the next run.
constexpr auto quiet_before_closing = 50ms;
constexpr int spells_before_closing = 4;

// It lives on one loop, and its connections take turns among all.
class FramedInput final : public Input {
 public:
  FramedInput(const std::string& stream, const InputConfig& config, Ring& ring, IoThreads& threads)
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
    if (const auto* listen = std::get_if<ListenSource>(&config.source)) {
      listener_.emplace(loop_, listen->address);
    } else {
      dialer_.emplace(loop_, stream, std::get<ConnectSource>(config.source).address);
    }
    ring_.watch([this] { review_soon(); });
  }

  ~FramedInput() override { ring_.watch(nullptr); }

  std::string kind() const override { return listener_ ? "listen" : "connect"; }
  std::string location() const override {
    return (listener_ ? listener_->address() : dialer_->address()).text();
  }

  void start() override {
    const auto admitting = [this](Socket socket) { admit(std::move(socket)); };
    if (listener_) return listener_->start(admitting);
    set_state(InputState::connecting);
    dialer_->start(admitting,
                   [this](const std::string& why) { set_state(InputState::connecting, why); });
  }

  void stop() override {
    asio::post(loop_, [this] {
      listener_ ? listener_->close() : dialer_->close();
      stop_at_ = ring_.next_sample() + most_in_transit / config_.signal.layout.sample_bytes();
      close_when_quiet(connections_.empty() ? ring_.next_sample() : -1);
    });
  }

 private:
  void admit(Socket socket) {
    if (connections_.size() == most_connections) {
      warnings_("{}: turned away sender {}, because the limit is {} connections", stream_,
                peer_of(socket), most_connections);
      return turn_away(socket);
    }
    ErrorCode gone;
    const Tcp protocol = socket.local_endpoint(gone).protocol();
    const auto& connection = connections_.emplace_back(std::make_shared<FramedConnection>(
        Socket(*loops_[admitted_++ % loops_.size()], protocol, socket.release()), assembly_,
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

  void close_when_quiet(SampleIndex before) {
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
    const auto told = [this](const auto& connection) {
      return connection->delivered_as_told() == ring_.next_sample();
    };
    if (std::ranges::all_of(connections_, told)) return set_state(InputState::ended);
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
  int spells_ = 0;
  std::optional<SampleIndex> stop_at_;
  log::Throttle arrivals_{log::Level::info};
  log::Throttle warnings_{log::Level::warning};
  log::Throttle losses_{log::Level::warning};  // Under the assembly's lock.
};

}  // namespace

std::unique_ptr<Input> take_framed_samples(const std::string& stream, const InputConfig& config,
                                           Ring& ring, IoThreads& threads) {
  return std::make_unique<FramedInput>(stream, config, ring, threads);
}

}  // namespace spectrad
