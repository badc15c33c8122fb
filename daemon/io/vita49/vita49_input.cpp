// Picks the packets of one stream out of the datagrams. `Flow` puts those in
// order, and `Unpacker` moves them into the ring.
#include "daemon/io/vita49/vita49_input.hpp"

#include "daemon/io/packet_receiver.hpp"
#include "daemon/io/vita49/unpacker.hpp"
#include "pipeline/base/text.hpp"

namespace spectrad {
namespace {

using namespace std::chrono_literals;
using vita49::Outlook;
using vita49::Packet;

constexpr std::size_t most_early_contexts = 64;

class Vita49Input final : public RawInput {
 public:
  explicit Vita49Input(const InputContext& context)
      : RawInput(context.stream, context.config, context.ring),
        source_(context.config.source->as<Vita49Source>()),
        rules_{source_.trusts_time, source_.packets.readers()},
        silence_(to_duration(context.config.hole_timeout)),
        receiver_(context, source_.packets),
        unpacker_(context.config, intake(), context.retune) {}

  std::string kind() const override { return "vita49"; }
  std::string location() const override { return receiver_.location(); }

  void start(Senders inherited) override {
    intake().begin();
    if (!inherited.position.empty()) inherit(inherited.position);
    if (!flow_) intake().end();
    receiver_.start();
    thread_ = std::jthread([this](const std::stop_token& quit) {
      quit_ = quit;
      run();
    });
  }

  void stop() override { stopping_ = true; }

  void interrupt() override {
    is_interrupted_ = true;
    stop();
  }

  Senders release_senders() override {
    return flow_ ? Senders{.position = flow_->save(receiver_.key())} : Senders{};
  }

  void restrict_to(const Access& access) override { receiver_.restrict_to(access); }

  void refuse_tuning(const std::optional<TuningRefusal>& refusal) override {
    const std::scoped_lock lock(mutex_);
    refusal_ = refusal;
  }

 private:
  void inherit(const std::vector<std::uint8_t>& position) try {
    flow_ = vita49::Flow::load(position, receiver_.key(), rules_);
    if (!flow_ || source_.stream_id.value_or(flow_->stream_id()) == flow_->stream_id()) return;
    unpacker_.give_up(*flow_);
    flow_.reset();
  } catch (const std::exception& error) {
    log::warning("{}: cannot go on from the last input's packets: {}", intake().stream(),
                 error.what());
  }

  void run() {
    for (heard_ = Clock::now(); !stopping_ && !quit_.stop_requested();) {
      receive(flow_ && flow_->holds_data() ? 5ms : 50ms);
      const Duration quiet = receiver_.caught_up() - heard_;
      pass_on(quiet > silence_                  ? Outlook::nothing
              : quiet < source_.packets.reorder ? Outlook::stragglers
                                                : Outlook::later);
      if (quiet > silence_) part();
    }
    for (receiver_.finish(); !receiver_.has_finished(); pass_on(Outlook::stragglers)) receive(5ms);
    pass_on(is_interrupted_ ? Outlook::stragglers : Outlook::nothing);
    if (flow_ && !is_interrupted_) unpacker_.give_up(*flow_);
    is_interrupted_ && !unpacker_.has_wanted_other_width() ? intake().interrupt() : intake().end();
    ask_for_tuning(std::nullopt);
    set_state(InputState::ended);
  }

  std::optional<TuningRefusal> refusal() {
    const std::scoped_lock lock(mutex_);
    return refusal_;
  }

  void pass_on(Outlook outlook) {
    if (!flow_) return;
    flow_->run_out_of_patience(receiver_.caught_up() - source_.packets.reorder);
    unpacker_.pass_on(*flow_, outlook, refusal(), quit_);
    unpacker_.store_run(quit_);
    if (flow_->holds_data() && receiver_.is_short_of_memory()) flow_->copy_to_own_memory();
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

  // Packets are passed on while their headers are still in the processor's cache. One that has to
  // wait for the daemon is left to the end.
  void receive(Duration patience) {
    const std::vector<Datagrams> all = receiver_.take(patience);
    const std::optional<TuningRefusal> answer = refusal();
    for (const Datagrams& some : all) {
      for_each_datagram(some, [&](std::span<const std::byte> bytes) { take_apart(bytes, some); });
      if (flow_ && !unpacker_.is_waiting())
        unpacker_.pass_on(*flow_, Outlook::stragglers, answer, quit_);
    }
  }

  void take_apart(std::span<const std::byte> datagram, const Datagrams& origin) {
    while (!datagram.empty()) {
      const std::span<const std::byte> rest = datagram;
      std::optional<Packet> packet = vita49::take_packet(datagram);
      if (!packet) return pass_over_rubbish(rest, origin);
      packet->memory = origin.memory;
      packet->arrived = origin.arrived;
      if (packet->kind == Packet::Kind::context) {
        admit_context(std::move(*packet));
      } else if (packet->kind == Packet::Kind::spectrum) {
        pass_over(std::ssize(packet->bytes), "packets that hold spectra, and not samples");
      } else if (packet->kind == Packet::Kind::data && packet->payload_bits > 0) {
        admit_data(std::move(*packet), origin);
      }
    }
  }

  // Only data choose the stream. The context of another is kept, in case its data are chosen.
  void admit_context(Packet&& packet) {
    if (flow_ && flow_->stream_id() == packet.stream_id) return add(std::move(packet));
    if (source_.stream_id.value_or(packet.stream_id) != packet.stream_id) return;
    if (early_contexts_.size() == most_early_contexts) early_contexts_.pop_front();
    early_contexts_.emplace_back(std::move(packet)).copy_to_own_memory();
  }

  void admit_data(Packet&& packet, const Datagrams& origin) {
    const bool is_free = !flow_ || packet.arrived - heard_ > silence_;
    const std::uint32_t wanted =
        source_.stream_id.value_or(is_free ? packet.stream_id : flow_->stream_id());
    if (packet.stream_id != wanted) {
      return pass_over(
          std::ssize(packet.bytes),
          fmt::format("packets of stream_id {}, since it takes {}", packet.stream_id, wanted));
    }
    if (!flow_ || flow_->stream_id() != wanted) follow(wanted);
    heard_ = std::max(heard_, packet.arrived);
    if (sender_.empty()) {
      sender_ = sender_of(origin).text();
      connections_("{}: packets of stream_id {} come from {}", intake().stream(), wanted, sender_);
      set_state(InputState::connected, sender_);
    }
    add(std::move(packet));
  }

  void follow(std::uint32_t stream_id) {
    unpacker_.store_run(quit_);
    if (flow_) unpacker_.give_up(*flow_);
    part();
    flow_.emplace(stream_id, rules_);
    for (Packet& context : std::exchange(early_contexts_, {})) {
      if (context.stream_id == stream_id) add(std::move(context));
    }
  }

  void add(Packet&& packet) {
    if (packet.indicators.sample_loss) {
      warnings_("{}: the sender reports that it has lost samples", intake().stream());
      intake().ring().report_loss();
    }
    if (packet.indicators.over_range)
      warnings_("{}: the sender reports that its samples are over range", intake().stream());
    flow_->add(std::move(packet));
  }

  void pass_over_rubbish(std::span<const std::byte> bytes, const Datagrams& origin) {
    const std::string host = sender_of(origin).host;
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
  const vita49::Flow::Rules rules_;
  const Duration silence_;
  PacketReceiver receiver_;
  vita49::Unpacker unpacker_;
  std::optional<vita49::Flow> flow_;
  std::deque<Packet> early_contexts_;
  std::string sender_;  // Empty while it is silent.
  Instant heard_;
  log::Throttle connections_{log::Level::info};
  log::Throttle warnings_{log::Level::warning};

  std::mutex mutex_;
  std::optional<TuningRefusal> refusal_;

  std::atomic<bool> stopping_ = false;  // What has arrived is still taken in.
  std::atomic<bool> is_interrupted_ = false;
  std::stop_token quit_;  // Of the thread.
  std::jthread thread_;
};

}  // namespace

std::unique_ptr<Input> take_from_vita49(const InputContext& context) {
  return std::make_unique<Vita49Input>(context);
}

}  // namespace spectrad
