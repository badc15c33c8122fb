#include "daemon/io/zeromq/zeromq_input.hpp"

#include <array>
#include <cmath>
#include <cstring>
#include <nlohmann/json.hpp>

#include "daemon/io/intake.hpp"
#include "daemon/io/zeromq/gnuradio_tags.hpp"
#include "daemon/io/zeromq/socket.hpp"
#include "pipeline/base/text.hpp"

namespace spectrad {

// A connection to a sender, which passes to the next input at a reload.
struct ZeroMqLink {
  // What its messages have shown so far. This much also passes to the next process.
  struct Sender {
    std::optional<bool> has_tags;  // As its first message shows.
    bool in_message = false;
    std::uint64_t last_item = 0;
    Count last_bytes = 0;
    Count item_bytes = 0;
  };

  ZeroMqSource source;
  ZmqSocket socket;
  bool publishes = false;
  bool is_gone = false;
  Sender sender;
};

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

  void start(Senders inherited) override {
    intake().begin(inherited.unwanted_bytes);
    auto* link = std::any_cast<std::shared_ptr<ZeroMqLink>>(&inherited.own_state);
    if (link != nullptr && (*link)->source == source_) {
      link_ = std::move(*link);
    } else {
      intake().end();
      const auto position = nlohmann::json::from_cbor(inherited.position, true, false);
      if (position.is_object() && position.value("endpoint", "") == source_.endpoint) {
        left_off_ = {.last_item = position.value("last_item", std::uint64_t{0}),
                     .last_bytes = position.value("last_bytes", Count{0}),
                     .item_bytes = position.value("item_bytes", Count{0})};
      }
    }
    thread_ = std::jthread([this](const std::stop_token& quit) { run(quit); });
  }

  void stop() override { stopping_ = true; }

  void interrupt() override {
    is_interrupted_ = true;
    stop();
  }

  Senders release_senders() override {
    if (!link_) return {};
    const nlohmann::json position{{"endpoint", source_.endpoint},
                                  {"last_item", sender().last_item},
                                  {"last_bytes", sender().last_bytes},
                                  {"item_bytes", sender().item_bytes}};
    return {.unwanted_bytes = unwanted_bytes_,
            .own_state = std::move(link_),
            .position = nlohmann::json::to_cbor(position)};
  }

 private:
  void run(const std::stop_token& quit) try {
    quit_ = quit;
    if (link_) receive();
    while (!stopping_ && !is_interrupted_ && !quit.stop_requested()) {
      link_ = connect();
      link_ ? receive() : std::this_thread::sleep_for(100ms);
    }
    set_state(InputState::ended);
  } catch (const Refusal& refusal) {
    intake().end();
    log::error("{}: {}", intake().stream(), refusal.what());
    set_state(InputState::failed, refusal.what());
  }

  // Only the kind that fits the sender gets through the handshake. PULL goes first, because before
  // libzmq 4.3.3 a sender that pushes hands messages even to a peer that it is about to refuse.
  std::shared_ptr<ZeroMqLink> connect() {
    std::string why = "it is no ZeroMQ socket of the kind PUSH or PUB";
    for (const int kind : {ZMQ_PULL, ZMQ_SUB}) {
      ZmqSocket socket = dial(kind);
      const std::optional<int> event = await_handshake(socket);
      if (event == ZMQ_EVENT_HANDSHAKE_SUCCEEDED) {
        last_failure_.clear();
        connections_("{}: connected to {}, which {}", intake().stream(), location(),
                     kind == ZMQ_SUB ? "publishes" : "pushes");
        return std::make_shared<ZeroMqLink>(ZeroMqLink{source_, std::move(socket), kind == ZMQ_SUB,
                                                       false, std::exchange(left_off_, {})});
      }
      if (event == ZMQ_EVENT_DISCONNECTED) continue;
      why = "no answer";
      break;
    }
    if (!stopping_ && std::exchange(last_failure_, why) != why) {
      warnings_("{}: cannot connect to {}: {}; trying until it answers", intake().stream(),
                location(), why);
    }
    set_state(InputState::connecting, why);
    return nullptr;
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

  void receive() {
    set_state(InputState::connected, location());
    ZmqSocket& socket = link_->socket;
    int left_after_stop = 2 * most_queued_messages;
    while (!quit_.stop_requested() && (!stopping_ || left_after_stop-- > 0)) {
      if (ZmqMessage message; socket.receive(message)) {
        // A publisher's first part of several is its topic.
        if (!std::exchange(sender().in_message, message.has_more()) && link_->publishes &&
            message.has_more())
          continue;
        take(message.bytes());
        continue;
      }
      if (stopping_) break;
      std::array items{socket.awaiting(ZMQ_POLLIN), socket.awaiting_events()};
      // The news that the sender has left can come just before its last messages.
      if (::zmq_poll(items.data(), items.size(), tick_milliseconds) == 0 && link_->is_gone) break;
      if (socket.next_event() == ZMQ_EVENT_DISCONNECTED) link_->is_gone = true;
    }
    if (is_interrupted_) {
      unwanted_bytes_ = intake().interrupt();
      return;
    }
    link_.reset();
    intake().date(std::nullopt);
    connections_("{}: {} {} after {}", intake().stream(), location(),
                 stopping_ ? "was disconnected" : "left", plural(intake().end(), "sample"));
    set_state(InputState::connecting);
  }

  void take(std::span<const std::byte> message) {
    if (message.empty()) return;
    const std::optional<TaggedSamples> tagged =
        sender().has_tags != false ? read_tags(message) : std::nullopt;
    if (!sender().has_tags) sender().has_tags = tagged.has_value();
    if (sender().has_tags == false) return store(message);
    if (!tagged) {
      // The next message's header shows how many samples this one held, and makes them a gap.
      warnings_("{}: passed over a message whose tags cannot be read", intake().stream());
      return intake().ring().discard(std::ssize(message),
                                     "passed over messages whose tags cannot be read");
    }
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
    if (sender().item_bytes > 0) return sender().item_bytes;
    // GNU Radio has no packed types, so it sends those as bytes.
    return signal_.layout.format.is_packed() ? 1 : signal_.layout.bytes_of(1);
  }

  // An item may be part of a sample, or many. Two messages in a row show its size, and a loss
  // between them could only make it seem smaller.
  void find_losses(std::uint64_t first_item, Count bytes) {
    const auto items =
        static_cast<Count>(first_item - std::exchange(sender().last_item, first_item));
    const Count last_bytes = std::exchange(sender().last_bytes, bytes);
    if (last_bytes == 0) return;
    if (items > 0 && last_bytes % items == 0)
      sender().item_bytes = std::max(sender().item_bytes, last_bytes / items);
    const double missing = static_cast<double>(items) * static_cast<double>(item_bytes()) -
                           static_cast<double>(last_bytes);
    if (missing > 0 && missing < 0x1p53) {
      intake().skip_bytes(static_cast<Count>(missing));
    } else if (missing != 0) {
      intake().end();
    }
  }

  void store(std::span<const std::byte> bytes) { intake().store(bytes, quit_); }

  ZeroMqLink::Sender& sender() const { return link_->sender; }

  const ZeroMqSource source_;
  const InputSignal signal_;
  std::shared_ptr<ZeroMqLink> link_;
  ZeroMqLink::Sender left_off_;  // By the last process, for the first connection.
  Count unwanted_bytes_ = 0;
  std::string last_failure_;
  log::Throttle connections_{log::Level::info};
  log::Throttle warnings_{log::Level::warning};
  std::atomic<bool> stopping_ = false;  // What has arrived is still taken in,
  std::stop_token quit_;                // until this.
  std::atomic<bool> is_interrupted_ = false;
  std::jthread thread_;
};

}  // namespace

std::unique_ptr<Input> take_from_zeromq(const std::string& stream, const InputConfig& config,
                                        Ring& ring, const ZeroMqSource& source) {
  return std::make_unique<ZeroMqInput>(stream, config, ring, source);
}

}  // namespace spectrad
