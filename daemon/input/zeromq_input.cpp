#include "daemon/input/zeromq_input.hpp"

#include <array>
#include <cmath>
#include <cstring>

#include "daemon/input/gnuradio_tags.hpp"
#include "daemon/input/intake.hpp"
#include "daemon/net/zeromq.hpp"
#include "pipeline/plan/text.hpp"

namespace spectrad {
namespace {

using namespace std::chrono_literals;

constexpr std::int64_t largest_message = 64 * MiB;
constexpr int most_queued_messages = 64;
// With -1, which means never, libzmq would drop what it has received when the sender leaves.
constexpr int never_in_milliseconds = 1'000'000'000;
constexpr long tick_milliseconds = 100;
constexpr auto handshake_timeout = 3s;

class ZeroMqInput final : public RawInput {
 public:
  ZeroMqInput(const std::string& stream, const InputConfig& config, Ring& ring, ZeroMqSource source)
      : RawInput(stream, config, ring), source_(std::move(source)), signal_(config.signal) {
    set_state(InputState::connecting);
  }

  std::string kind() const override { return "zeromq"; }
  std::string location() const override { return source_.endpoint; }

  void start(Senders /*inherited*/) override {
    intake().begin();
    intake().end();
    thread_ = std::jthread([this](const std::stop_token& quit) { run(quit); });
  }

  void stop() override { stopping_ = true; }

 private:
  void run(const std::stop_token& quit) try {
    for (quit_ = quit; !stopping_ && !quit.stop_requested();) {
      if (std::optional<ZmqSocket> socket = connect()) {
        receive_from(*socket);
      } else {
        std::this_thread::sleep_for(100ms);
      }
    }
    set_state(InputState::ended);
  } catch (const Refusal& refusal) {
    intake().end();
    log::error("{}: {}", intake().stream(), refusal.what());
    set_state(InputState::failed, refusal.what());
  }

  // Only the kind that fits the sender gets through the handshake. PULL goes first, because before
  // libzmq 4.3.3 a sender that pushes hands messages even to a peer that it is about to refuse.
  std::optional<ZmqSocket> connect() {
    std::string why = "it is no ZeroMQ socket of the kind PUSH or PUB";
    for (const int kind : {ZMQ_PULL, ZMQ_SUB}) {
      ZmqSocket socket = dial(kind);
      const std::optional<int> event = await_handshake(socket);
      publishes_ = kind == ZMQ_SUB;
      if (event == ZMQ_EVENT_HANDSHAKE_SUCCEEDED) return socket;
      if (event == ZMQ_EVENT_DISCONNECTED) continue;
      why = "no answer";
      break;
    }
    if (!stopping_ && std::exchange(last_failure_, why) != why) {
      warnings_("{}: cannot connect to {}: {}; trying until it answers", intake().stream(),
                location(), why);
    }
    set_state(InputState::connecting, why);
    return std::nullopt;
  }

  // It does not connect again by itself, which would hide the break between two runs of the sender.
  ZmqSocket dial(int kind) const {
    ZmqSocket socket(kind, true);
    if (kind == ZMQ_SUB) socket.set_bytes(ZMQ_SUBSCRIBE, std::as_bytes(std::span(source_.topic)));
    socket.set(ZMQ_RECONNECT_IVL, never_in_milliseconds);
    socket.set(ZMQ_RCVHWM, most_queued_messages);
    socket.set(ZMQ_MAXMSGSIZE, largest_message);
    socket.set(ZMQ_IPV6, source_.endpoint.find('[') != std::string::npos ? 1 : 0);
    socket.connect(source_.endpoint);
    return socket;
  }

  std::optional<int> await_handshake(ZmqSocket& socket) const {
    for (const Instant deadline = Clock::now() + handshake_timeout;
         Clock::now() < deadline && !stopping_;) {
      zmq_pollitem_t item = socket.awaiting_events();
      if (::zmq_poll(&item, 1, tick_milliseconds) > 0) return socket.next_event();
    }
    return std::nullopt;
  }

  void receive_from(ZmqSocket& socket) {
    last_failure_.clear();
    connections_("{}: connected to {}, which {}", intake().stream(), location(),
                 publishes_ ? "publishes" : "pushes");
    set_state(InputState::connected, location());
    sender_ = {};
    int left_after_stop = 2 * most_queued_messages;
    for (bool gone = false; !quit_.stop_requested() && (!stopping_ || left_after_stop-- > 0);) {
      if (ZmqMessage message; socket.receive(message)) {
        // A publisher's first part of several is its topic.
        if (!std::exchange(sender_.in_message, message.has_more()) && publishes_ &&
            message.has_more())
          continue;
        take(message.bytes());
        continue;
      }
      if (stopping_) break;
      std::array items{socket.awaiting(ZMQ_POLLIN), socket.awaiting_events()};
      // The news that the sender has left can come just before its last messages.
      if (::zmq_poll(items.data(), items.size(), tick_milliseconds) == 0 && gone) break;
      if (socket.next_event() == ZMQ_EVENT_DISCONNECTED) gone = true;
    }
    intake().date(std::nullopt);
    connections_("{}: {} {} after {}", intake().stream(), location(),
                 stopping_ ? "was disconnected" : "left", plural(intake().end(), "sample"));
    set_state(InputState::connecting);
  }

  void take(std::span<const std::byte> message) {
    if (message.empty()) return;
    const std::optional<TaggedSamples> tagged =
        sender_.has_tags != false ? read_tags(message) : std::nullopt;
    if (!sender_.has_tags) sender_.has_tags = tagged.has_value();
    if (sender_.has_tags == false) return store(message);
    if (!tagged)
      return warnings_("{}: passed over a message whose tags cannot be read", intake().stream());
    find_losses(tagged->first_item, std::ssize(tagged->samples));
    if (tagged->frequency && std::abs(*tagged->frequency - signal_.center_frequency) > 1) {
      warnings_("{}: the sender is tuned to {}, but center_frequency is {}", intake().stream(),
                format_si(*tagged->frequency, "Hz", 10),
                format_si(signal_.center_frequency, "Hz", 10));
    }
    Count done = 0;
    for (const auto& [item, time] : tagged->times) {
      const std::uint64_t items =
          std::min<std::uint64_t>(item - tagged->first_item, tagged->samples.size());
      const Count place =
          round_down(static_cast<Count>(items) * item_bytes(), signal_.layout.granule_bytes());
      if (place < done || place >= std::ssize(tagged->samples)) continue;
      store(tagged->samples.subspan(done, place - done));
      done = place;
      intake().keep_time(time);
    }
    store(tagged->samples.subspan(done));
  }

  Count item_bytes() const {
    return sender_.item_bytes > 0 ? sender_.item_bytes : signal_.layout.sample_bytes();
  }

  // An item may be part of a sample, or many. Two messages in a row show its size, and a loss
  // between them could only make it seem smaller.
  void find_losses(std::uint64_t first_item, Count bytes) {
    const auto items =
        static_cast<Count>(first_item - std::exchange(sender_.last_item, first_item));
    const Count last_bytes = std::exchange(sender_.last_bytes, bytes);
    if (last_bytes == 0) return;
    if (items > 0 && last_bytes % items == 0)
      sender_.item_bytes = std::max(sender_.item_bytes, last_bytes / items);
    const double missing = static_cast<double>(items) * static_cast<double>(item_bytes()) -
                           static_cast<double>(last_bytes);
    if (missing > 0 && missing < 0x1p53) {
      intake().skip(divide_up(static_cast<Count>(missing), signal_.layout.sample_bytes()));
    } else if (missing != 0) {
      intake().end();
    }
  }

  void store(std::span<const std::byte> bytes) { intake().store(bytes, quit_); }

  struct Sender {
    std::optional<bool> has_tags;  // As its first message shows.
    bool in_message = false;
    std::uint64_t last_item = 0;
    Count last_bytes = 0;
    Count item_bytes = 0;
  };

  const ZeroMqSource source_;
  const Signal signal_;
  Sender sender_;
  bool publishes_ = false;
  std::string last_failure_;
  log::Throttle connections_{log::Level::info};
  log::Throttle warnings_{log::Level::warning};
  std::atomic<bool> stopping_ = false;  // What has arrived is still taken in,
  std::stop_token quit_;                // until this.
  std::jthread thread_;
};

}  // namespace

std::unique_ptr<Input> take_from_zeromq(const std::string& stream, const InputConfig& config,
                                        Ring& ring, const ZeroMqSource& source) {
  return std::make_unique<ZeroMqInput>(stream, config, ring, source);
}

}  // namespace spectrad
