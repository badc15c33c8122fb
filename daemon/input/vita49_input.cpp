// When the context packets tell of a rate or a frequency that the products were not planned for,
// the input holds the packets and says so in its status. The daemon then plans the stream anew, and
// the next input goes on with them.
#include "daemon/input/vita49_input.hpp"

#include <poll.h>

#include <boost/asio/ip/udp.hpp>
#include <cmath>

#include "daemon/input/intake.hpp"
#include "daemon/input/vita49_flow.hpp"
#include "pipeline/plan/text.hpp"

namespace spectrad {
namespace {

using namespace std::chrono_literals;
using Joint = vita49::Flow::Joint;

constexpr auto straggler_patience = 20ms;
constexpr int most_datagrams_at_once = 256;

class Vita49Input final : public RawInput {
 public:
  Vita49Input(const std::string& stream, const InputConfig& config, Ring& ring,
              std::shared_ptr<const Port> port)
      : RawInput(stream, config, ring),
        source_(std::get<Vita49Source>(config.source)),
        signal_(config.signal),
        silence_(to_duration(config.hole_timeout)),
        port_(std::move(port)),
        access_(config.access) {}

  std::string kind() const override { return "vita49"; }
  std::string location() const override { return port_->address.text(); }

  void start(Senders inherited) override {
    if (inherited.flow && inherited.flow->port == port_->key &&
        (!source_.stream_id || source_.stream_id == inherited.flow->stream_id)) {
      flow_ = std::move(inherited.flow);
    }
    flow_->port = port_->key;
    if (!flow_->sender.empty()) set_state(InputState::connected, flow_->sender);
    intake().begin();
    intake().end();
    thread_ = std::jthread([this](const std::stop_token& quit) { run(quit); });
  }

  void stop() override { stopping_ = true; }
  Senders release_senders() override { return {.flow = flow_}; }

  void restrict_to(const Access& access) override {
    const std::scoped_lock lock(mutex_);
    access_ = access;
  }

  void refuse_tuning(const Tuning& tuning, const std::string& reason) override {
    const std::scoped_lock lock(mutex_);
    refused_ = {tuning, reason};
  }

 private:
  void run(const std::stop_token& quit) {
    quit_ = quit;
    for (heard_ = Clock::now(); !stopping_ && !quit.stop_requested();) {
      pollfd watched{port_->socket.get(), POLLIN, 0};
      ::poll(&watched, 1, flow_->next_data() != nullptr ? 5 : 50);
      receive();
      const Duration quiet = Clock::now() - heard_;
      pass_on(quiet < straggler_patience);
      if (quiet > silence_) part();
    }
    const Instant deadline = Clock::now() + 100ms;
    while (receive() && Clock::now() < deadline) pass_on(true);
    pass_on(false);
    intake().end();
    set_state(InputState::ended);
  }

  // Packets that were held for a new plan may begin a segment after their sender has gone.
  void part() {
    const Count samples = intake().end();
    if (flow_->sender.empty()) return;
    connections_("{}: {} has gone silent after {}", intake().stream(),
                 std::exchange(flow_->sender, ""), plural(samples, "sample"));
    set_state(InputState::unconnected);
  }

  // True if there may be more.
  bool receive() {
    for (int count = 0; count < most_datagrams_at_once; ++count) {
      boost::asio::ip::udp::endpoint peer;
      socklen_t size = peer.capacity();
      const ssize_t bytes = ::recvfrom(port_->socket.get(), datagram_.data(), datagram_.size(),
                                       MSG_DONTWAIT, peer.data(), &size);
      if (bytes < 0) return false;
      if (!lets_in(peer)) continue;
      for (std::span<const std::byte> rest = std::span(datagram_).first(bytes); !rest.empty();) {
        std::optional<vita49::Packet> packet = vita49::take_packet(rest);
        if (!packet) {
          warnings_("{}: passed over a datagram from {} that is no VITA 49 packet",
                    intake().stream(), peer.address().to_string());
          break;
        }
        if (packet->kind != vita49::Packet::Kind::other) admit(std::move(*packet), peer);
      }
    }
    return true;
  }

  bool lets_in(const boost::asio::ip::udp::endpoint& peer) {
    const std::scoped_lock lock(mutex_);
    if (access_.allow.empty()) return true;
    const std::string host = peer.address().to_string();
    if (access_.allows(parse_ip(host.substr(0, host.find('%'))).value_or(IpAddress{}))) return true;
    warnings_("{}: passed over packets from {}, which is not allowed", intake().stream(), host);
    return false;
  }

  void admit(vita49::Packet packet, const boost::asio::ip::udp::endpoint& peer) {
    const bool is_free = !flow_->stream_id || Clock::now() - heard_ > silence_;
    const std::uint32_t wanted =
        source_.stream_id.value_or(is_free ? packet.stream_id : *flow_->stream_id);
    if (packet.stream_id != wanted) {
      return warnings_("{}: passed over packets of stream_id {}, since it takes {}",
                       intake().stream(), packet.stream_id, wanted);
    }
    if (flow_->stream_id != wanted) {
      *flow_ = {};
      flow_->port = port_->key;
      flow_->stream_id = wanted;
    }
    heard_ = Clock::now();
    if (flow_->sender.empty()) {
      flow_->sender = Address{peer.address().to_string(), peer.port()}.text();
      connections_("{}: packets of stream_id {} come from {}", intake().stream(), wanted,
                   flow_->sender);
      set_state(InputState::connected, flow_->sender);
    }
    if (!source_.trusts_time) packet.stamp = {};
    if (packet.context.reports_loss)
      warnings_("{}: the sender reports that it has lost samples", intake().stream());
    if (!flow_->add(std::move(packet)))
      warnings_("{}: dropping packets, since too many wait for their context", intake().stream());
  }

  void pass_on(bool may_wait) {
    while (const vita49::Packet* next = flow_->next_data()) {
      if (next->payload_bits > 0 && !is_ready()) return;
      if (next->payload_bits == 0 || is_unreadable_) {
        flow_->pass_over();
        continue;
      }
      const double rate = flow_->context().sample_rate.value_or(signal_.sample_rate);
      const std::optional<Joint> joint = flow_->joint(rate, may_wait);
      if (!joint) return;
      if (joint->kind == Joint::Kind::repeat) {
        warnings_("{}: passed over a packet that came twice, or too late", intake().stream());
        flow_->pass_over();
        continue;
      }
      if (joint->kind == Joint::Kind::restart) {
        warnings_("{}: the packets' time has jumped, which ends the segment", intake().stream());
        intake().end();
      }
      intake().skip(joint->lost_samples);
      take(rate);
    }
  }

  // Whether the next packet can be dealt with now: stored, or with a problem, passed over.
  bool is_ready() {
    const vita49::Context& context = flow_->context();
    const bool lacks_rate = source_.follows_rate && !context.sample_rate;
    if (lacks_rate || (!source_.has_format && !context.format)) {
      // They come about once a second, so only a longer wait is a problem.
      if (Clock::now() - waiting_since_.value_or(Clock::now()) > silence_)
        report(fmt::format("no context packet tells the {0}; give {0}",
                           lacks_rate ? "sample_rate" : "format"));
      if (!waiting_since_) waiting_since_ = Clock::now();
      return false;
    }
    waiting_since_.reset();
    const Tuning told{context.sample_rate.value_or(signal_.sample_rate),
                      context.frequency.value_or(signal_.center_frequency)};
    const Tuning wanted{
        source_.follows_rate ? told.sample_rate : signal_.sample_rate,
        source_.follows_frequency ? told.center_frequency : signal_.center_frequency};
    if (std::exchange(told_, told) != told && told != wanted) {
      log::warning(
          "{}: the sender has {} at {}, but the configuration's {} at {} stand", intake().stream(),
          format_si(told.sample_rate, "S/s", 10), format_si(told.center_frequency, "Hz", 13),
          format_si(wanted.sample_rate, "S/s", 10), format_si(wanted.center_frequency, "Hz", 13));
    }
    std::string fault = context.format ? why_unreadable(*context.format) : "";
    if (fault.empty() && wanted != source_.tuning) {
      const std::scoped_lock lock(mutex_);
      if (!refused_ || refused_->first != wanted) {
        ask_for_tuning(wanted);
        return false;
      }
      fault = "its products do not fit the sender's tuning: " + refused_->second;
    }
    ask_for_tuning(std::nullopt);
    is_unreadable_ = !fault.empty();
    if (is_unreadable_) intake().end();
    if (!is_unreadable_ && flow_->doubts_time())
      fault =
          "their timestamps do not fit the sample_rate and format; if those are right, give "
          "timestamps: false";
    report(fault);
    return true;
  }

  void report(const std::string& problem) {
    if (std::exchange(problem_, problem) == problem) return;
    if (!problem.empty()) errors_("{}: trouble with the packets: {}", intake().stream(), problem);
    set_problem(problem.empty() ? problem : "trouble with the packets: " + problem);
  }

  std::string why_unreadable(const vita49::PayloadFormat& format) const {
    const SampleFormat& own = signal_.layout.format;
    const bool fits = source_.has_format
                          ? format.bits == 8 * own.scalar_bytes() &&
                                format.floating == own.floating() && own.midpoint() == 0
                          : format.bits >= 4 && format.bits <= 16 && !format.floating;
    if (format.is_plain && fits && format.complex == own.complex) return {};
    if (!format.is_plain) return "their numbers are not signed, Cartesian and packed end to end";
    return fmt::format("they hold {} {} of {} bits, {}", format.complex ? "complex" : "real",
                       format.floating ? "floats" : "integers", format.bits,
                       source_.has_format ? "but format is " + own.name() : "which needs a format");
  }

  void take(double rate) {
    const SampleLayout& layout = signal_.layout;
    const int own_bits = static_cast<int>(8 * layout.format.scalar_bytes());
    const int bits = source_.has_format
                         ? own_bits
                         : flow_->context().format.value_or(vita49::PayloadFormat{}).bits;
    const Count parts = layout.sample_bytes() / layout.format.scalar_bytes();
    const Count samples = flow_->next_data()->payload_bits / bits / parts;
    const vita49::Packet packet = flow_->take(samples, rate);
    if (bits != own_bits) vita49::widen(packet.payload, bits, samples * parts, wide_);
    intake().date(packet.stamp.utc(rate));
    intake().store(
        std::span(bits != own_bits ? wide_ : packet.payload).first(samples * layout.sample_bytes()),
        quit_);
  }

  const Vita49Source source_;
  const Signal signal_;
  const Duration silence_;
  const std::shared_ptr<const Port> port_;
  std::shared_ptr<vita49::Flow> flow_ = std::make_shared<vita49::Flow>();
  std::vector<std::byte> datagram_ = std::vector<std::byte>(64 * KiB);
  std::vector<std::byte> wide_;

  Instant heard_;
  std::optional<Instant> waiting_since_;
  Tuning told_;

  std::string problem_;
  bool is_unreadable_ = false;
  log::Throttle connections_{log::Level::info};
  log::Throttle warnings_{log::Level::warning};
  log::Throttle errors_{log::Level::error};

  std::mutex mutex_;
  Access access_;
  std::optional<std::pair<Tuning, std::string>> refused_;

  std::atomic<bool> stopping_ = false;  // What has arrived is still taken in,
  std::stop_token quit_;                // until this.
  std::jthread thread_;
};

}  // namespace

std::unique_ptr<Input> take_from_vita49(const std::string& stream, const InputConfig& config,
                                        Ring& ring, std::shared_ptr<const Port> port) {
  return std::make_unique<Vita49Input>(stream, config, ring, std::move(port));
}

}  // namespace spectrad
