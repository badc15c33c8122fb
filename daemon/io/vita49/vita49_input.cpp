// Receives the datagrams, and picks the packets of one stream out of them. `Flow` puts those in
// order, and `Unpacker` moves them into the ring.
#include "daemon/io/vita49/vita49_input.hpp"

#include <poll.h>

#include <boost/asio/ip/udp.hpp>

#include "daemon/io/vita49/unpacker.hpp"
#include "pipeline/base/text.hpp"

namespace spectrad {
namespace {

using namespace std::chrono_literals;
using vita49::Outlook;
using vita49::Packet;

constexpr auto straggler_patience = 20ms;
constexpr int most_datagrams_at_once = 256;
constexpr std::size_t most_early_contexts = 64;

class Vita49Input final : public RawInput {
 public:
  Vita49Input(const InputContext& context, std::shared_ptr<const Port> port)
      : RawInput(context.stream, context.config, context.ring),
        source_(context.config.source->as<Vita49Source>()),
        silence_(to_duration(context.config.hole_timeout)),
        port_(std::move(port)),
        unpacker_(context.config, intake(), context.retune),
        access_(context.config.access) {}

  std::string kind() const override { return "vita49"; }
  std::string location() const override { return port_->address.text(); }

  void start(Senders inherited) override {
    intake().begin();
    if (!inherited.position.empty()) inherit(inherited.position);
    if (!flow_) intake().end();
    thread_ = std::jthread([this](const std::stop_token& quit) { run(quit); });
  }

  void stop() override { stopping_ = true; }

  void interrupt() override {
    is_interrupted_ = true;
    stop();
  }

  Senders release_senders() override {
    return flow_ ? Senders{.position = flow_->save(port_->key)} : Senders{};
  }

  void restrict_to(const Access& access) override {
    const std::scoped_lock lock(mutex_);
    access_ = access;
  }

  void refuse_tuning(const std::optional<TuningRefusal>& refusal) override {
    const std::scoped_lock lock(mutex_);
    refusal_ = refusal;
  }

 private:
  using Peer = boost::asio::ip::udp::endpoint;

  void inherit(const std::vector<std::uint8_t>& position) try {
    flow_ = vita49::Flow::load(position, port_->key, source_.trusts_time);
    if (!flow_ || source_.stream_id.value_or(flow_->stream_id()) == flow_->stream_id()) return;
    unpacker_.give_up(*flow_);
    flow_.reset();
  } catch (const std::exception& error) {
    log::warning("{}: cannot go on from the last input's packets: {}", intake().stream(),
                 error.what());
  }

  void run(const std::stop_token& quit) {
    for (heard_ = Clock::now(); !stopping_ && !quit.stop_requested();) {
      pollfd watched{port_->socket.get(), POLLIN, 0};
      ::poll(&watched, 1, flow_ && flow_->holds_data() ? 5 : 50);
      receive();
      const Duration quiet = Clock::now() - heard_;
      pass_on(quiet > silence_             ? Outlook::nothing
              : quiet < straggler_patience ? Outlook::stragglers
                                           : Outlook::later,
              quit);
      if (quiet > silence_) part();
    }
    const Instant deadline = Clock::now() + 100ms;
    while (receive() && Clock::now() < deadline) pass_on(Outlook::stragglers, quit);
    pass_on(is_interrupted_ ? Outlook::stragglers : Outlook::nothing, quit);
    if (flow_ && !is_interrupted_) unpacker_.give_up(*flow_);
    is_interrupted_ && !unpacker_.has_wanted_other_width() ? intake().interrupt() : intake().end();
    ask_for_tuning(std::nullopt);
    set_state(InputState::ended);
  }

  void pass_on(Outlook outlook, const std::stop_token& quit) {
    if (!flow_) return;
    std::unique_lock lock(mutex_);
    const std::optional<TuningRefusal> refusal = refusal_;
    lock.unlock();
    unpacker_.pass_on(*flow_, outlook, refusal, quit);
    ask_for_tuning(unpacker_.wanted_tuning());
    set_problem(unpacker_.problem());
  }

  // Packets that were held for a new plan may begin a segment after their sender has gone.
  void part() {
    const Count samples = intake().end();
    if (flow_) flow_->note_silence();
    if (!sender_.empty()) {
      connections_("{}: {} has gone silent after {}", intake().stream(), std::exchange(sender_, ""),
                   plural(samples, "sample"));
    }
    set_state(InputState::unconnected);
  }

  // True if there may be more.
  bool receive() {
    for (int count = 0; count < most_datagrams_at_once; ++count) {
      Peer peer;
      socklen_t size = peer.capacity();
      const ssize_t bytes = ::recvfrom(port_->socket.get(), datagram_.data(), datagram_.size(),
                                       MSG_DONTWAIT, peer.data(), &size);
      if (bytes < 0) return false;
      if (lets_in(peer)) {
        take_apart(std::span(datagram_).first(bytes), peer);
      } else {
        pass_over(bytes,
                  fmt::format("packets from {}, which is not allowed", peer.address().to_string()));
      }
    }
    return true;
  }

  bool lets_in(const Peer& peer) {
    const std::scoped_lock lock(mutex_);
    if (access_.allow.empty()) return true;
    const std::string host = peer.address().to_string();
    return access_.allows(parse_ip(host.substr(0, host.find('%'))).value_or(IpAddress{}));
  }

  void take_apart(std::span<const std::byte> datagram, const Peer& peer) {
    while (!datagram.empty()) {
      const std::span<const std::byte> rest = datagram;
      std::optional<Packet> packet = vita49::take_packet(datagram);
      if (!packet) return pass_over_rubbish(rest, peer);
      if (packet->kind == Packet::Kind::context) {
        admit_context(std::move(*packet));
      } else if (packet->kind == Packet::Kind::spectrum) {
        pass_over(std::ssize(packet->bytes), "packets that hold spectra, and not samples");
      } else if (packet->kind == Packet::Kind::data && packet->payload_bits > 0) {
        admit_data(std::move(*packet), peer);
      }
    }
  }

  // Only data choose the stream. The context of another is kept, in case its data are chosen.
  void admit_context(Packet packet) {
    if (flow_ && flow_->stream_id() == packet.stream_id) return add(std::move(packet));
    if (source_.stream_id.value_or(packet.stream_id) != packet.stream_id) return;
    if (early_contexts_.size() == most_early_contexts) early_contexts_.pop_front();
    early_contexts_.push_back(std::move(packet));
  }

  void admit_data(Packet packet, const Peer& peer) {
    const bool is_free = !flow_ || Clock::now() - heard_ > silence_;
    const std::uint32_t wanted =
        source_.stream_id.value_or(is_free ? packet.stream_id : flow_->stream_id());
    if (packet.stream_id != wanted) {
      return pass_over(
          std::ssize(packet.bytes),
          fmt::format("packets of stream_id {}, since it takes {}", packet.stream_id, wanted));
    }
    if (!flow_ || flow_->stream_id() != wanted) follow(wanted);
    heard_ = Clock::now();
    if (sender_.empty()) {
      sender_ = Address{peer.address().to_string(), peer.port()}.text();
      connections_("{}: packets of stream_id {} come from {}", intake().stream(), wanted, sender_);
      set_state(InputState::connected, sender_);
    }
    add(std::move(packet));
  }

  void follow(std::uint32_t stream_id) {
    if (flow_) unpacker_.give_up(*flow_);
    part();
    flow_.emplace(stream_id, source_.trusts_time);
    for (Packet& context : std::exchange(early_contexts_, {})) {
      if (context.stream_id == stream_id) add(std::move(context));
    }
  }

  void add(Packet packet) {
    if (packet.indicators.sample_loss) {
      warnings_("{}: the sender reports that it has lost samples", intake().stream());
      intake().ring().report_loss();
    }
    if (packet.indicators.over_range)
      warnings_("{}: the sender reports that its samples are over range", intake().stream());
    flow_->add(std::move(packet));
  }

  void pass_over_rubbish(std::span<const std::byte> bytes, const Peer& peer) {
    const std::string host = peer.address().to_string();
    if (!flow_ || vita49::stream_id_of_data(bytes) != flow_->stream_id())
      return pass_over(std::ssize(bytes), "a datagram from " + host + " that is no VITA 49 packet");
    const std::string story = "passed over a data packet from " + host + " that is cut short";
    warnings_("{}: {}", intake().stream(), story);
    intake().ring().discard(std::ssize(bytes), story);
  }

  void pass_over(Count bytes, const std::string& what) {
    warnings_("{}: passed over {}", intake().stream(), what);
    intake().ring().pass_over(bytes, "passed over " + what);
  }

  const Vita49Source source_;
  const Duration silence_;
  const std::shared_ptr<const Port> port_;
  vita49::Unpacker unpacker_;
  std::optional<vita49::Flow> flow_;
  std::deque<Packet> early_contexts_;
  std::vector<std::byte> datagram_ = std::vector<std::byte>(64 * KiB);
  std::string sender_;  // Empty while it is silent.
  Instant heard_;
  log::Throttle connections_{log::Level::info};
  log::Throttle warnings_{log::Level::warning};

  std::mutex mutex_;
  Access access_;
  std::optional<TuningRefusal> refusal_;

  std::atomic<bool> stopping_ = false;  // What has arrived is still taken in.
  std::atomic<bool> is_interrupted_ = false;
  std::jthread thread_;
};

}  // namespace

std::unique_ptr<Input> take_from_vita49(const InputContext& context,
                                        std::shared_ptr<const Port> port) {
  return std::make_unique<Vita49Input>(context, std::move(port));
}

}  // namespace spectrad
