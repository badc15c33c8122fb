#include "daemon/io/nats/forwarder.hpp"

#include "pipeline/base/text.hpp"

namespace spectrad {
namespace {

using namespace std::chrono_literals;

nats::Claimed claimed_by(const InputSignal& signal) {
  nats::Claimed claimed;
  if (signal.sample_rate.is_known()) claimed.sample_rate = signal.sample_rate.value();
  if (signal.center_frequency != 0) claimed.center_frequency = signal.center_frequency;
  return claimed;
}

std::string describe(const SampleLayout& layout, const nats::Claimed& claimed) {
  std::string text = layout.format.full_name() + " in " + plural(layout.channels, "channel");
  if (layout.planar > 1) text += fmt::format(" (planar {})", layout.planar);
  if (claimed.sample_rate) text += " at " + format_si(*claimed.sample_rate, "S/s", 10);
  if (claimed.center_frequency) text += " around " + format_si(*claimed.center_frequency, "Hz", 13);
  return text;
}

class ForwardingInput final : public Input {
 public:
  ForwardingInput(std::unique_ptr<Input> input, const std::string& stream,
                  const InputConfig& config, const BrokerConfig& broker, Ring& ring)
      : input_(std::move(input)), forwarder_(stream, config.signal, broker, ring) {}

  std::string kind() const override { return input_->kind(); }
  std::string location() const override { return input_->location(); }
  void restrict_to(const Access& access) override { input_->restrict_to(access); }
  void refuse_tuning(const std::optional<TuningRefusal>& refusal) override {
    input_->refuse_tuning(refusal);
  }

  void start(Senders inherited) override {
    input_->start(std::move(inherited));
    forwarder_.start();
  }

  Senders release_senders() override { return input_->release_senders(); }
  void stop() override { input_->stop(); }
  void interrupt() override { input_->interrupt(); }
  void give_up() override { forwarder_.give_up(); }

  InputStatus status() const override {
    InputStatus status = input_->status();
    status.problem = join_problems(status.problem, forwarder_.problem());
    status.queue = {forwarder_.queued_pieces()};
    return status;
  }

 private:
  const std::unique_ptr<Input> input_;
  Forwarder forwarder_;
};

}  // namespace

nats::Terms find_terms(const std::optional<nats::BrokerStreamFacts>& queue,
                       const std::string& stream, const InputSignal* signal) {
  if (!queue)
    throw nats::Trouble(fmt::format(
        "it has no queue for {}, which a daemon of the pool makes when it starts", stream));
  const std::optional<nats::Terms> terms = nats::read_terms(queue->description);
  if (!terms) throw nats::Trouble("its queue is not spectrad's, or is of a later version");
  if (signal != nullptr &&
      (signal->layout != terms->layout || !claimed_by(*signal).agrees_with(*terms))) {
    throw nats::Trouble(
        fmt::format("the pool takes {}, and this is {}",
                    describe(terms->layout, {terms->sample_rate, terms->center_frequency}),
                    describe(signal->layout, claimed_by(*signal))));
  }
  return *terms;
}

Forwarder::Forwarder(const std::string& stream, InputSignal signal, const BrokerConfig& broker,
                     Ring& ring)
    : stream_(stream),
      signal_(std::move(signal)),
      ring_(ring),
      broker_(nats::Broker::shared(broker)),
      queue_(nats::BrokerStream::Kind::queue, stream),
      parts_(nats::BrokerStream::Kind::parts, stream),
      retrier_(stream, broker) {}

void Forwarder::start() {
  thread_ = std::jthread([this](const std::stop_token& quit) { run(quit); });
}

// The pause grows while nothing comes, so that hundreds of slow streams cost little.
void Forwarder::run(const std::stop_token& quit) {
  Duration pause = 0ms;
  while (!quit.stop_requested()) {
    bool is_idle = true;
    if (has_given_up_) {
      abandon();
    } else {
      retrier_.attempt([&] {
        if (Clock::now() >= next_look_) look_at_queue();
        is_idle = !forward();
      });
    }
    pause = is_idle ? std::clamp<Duration>(4 * pause, 2ms, 60ms) : 0ms;
    std::this_thread::sleep_for(pause);
  }
}

void Forwarder::look_at_queue() {
  const std::optional<nats::BrokerStreamFacts> facts = broker_->look_at(queue_);
  queued_pieces_ = facts ? facts->messages : 0;
  if (is_storing_) return;
  const nats::Terms terms = find_terms(facts, stream_, &signal_);
  const Count needed =
      2 * terms.layout.bytes_of(terms.cutting.samples() + terms.layout.granule_samples());
  if (needed > ring_.capacity())
    throw nats::Trouble(
        fmt::format("the pool's pieces need a buffer of {} MiB here", divide_up(needed, MiB)));
  // A feeder that died within a large piece has left parts that nothing will ask for.
  if (next_look_ == Instant{} && queued_pieces_ == 0 && broker_->look_at(parts_))
    broker_->purge(parts_, parts_.subject + ".*");
  if (std::exchange(cutting_, terms.cutting) != terms.cutting || next_look_ == Instant{})
    log::routine(
        fmt::format("{}: cuts pieces of {} for the pool", stream_, plural(cutting_.own, "sample")));
  sample_rate_ = terms.sample_rate;
  if ((sent_ - start_) % cutting_.step != 0) start_ = sent_;
  next_look_ = Clock::now() + 1s;
}

bool Forwarder::forward() {
  const std::optional<Ring::Record> record = ring_.front();
  if (!record) return false;
  if (const auto* segment = std::get_if<Segment>(&*record)) return forward(*segment);
  const Gap& gap = std::get<Gap>(*record);
  store({.gap = gap}, {});
  ring_.pop();
  ring_.mark_delivered(gap.end());
  return true;
}

bool Forwarder::forward(const Segment& segment) {
  const Count left = segment.samples - sent_;
  // A full piece waits for one more sample, so that the last is never empty.
  const bool is_full = left > cutting_.samples();
  if (!is_full && !segment.ended) return false;
  const SampleLayout& layout = signal_.layout;
  if (is_full || !segment.interrupted) {
    const Count samples = std::min(left, cutting_.samples());
    store({.layout = layout,
           .claimed = claimed_by(signal_),
           .segment = segment.first_sample + start_,
           .dating = segment.dating.after(start_, sample_rate_),
           .samples = {sent_ - start_, samples},
           .own = is_full ? std::optional(cutting_.own) : std::nullopt,
           .stray_bytes = is_full ? 0 : segment.stray_bytes},
          ring_.bytes_at(segment.position + layout.bytes_of(sent_), layout.bytes_of(samples)));
    sent_ += is_full ? cutting_.own : left;
    ring_.mark_delivered(segment.first_sample + sent_);
  }
  ring_.release(segment.position + layout.bytes_of(sent_));
  if (!is_full) pop(segment);
  return true;
}

// An interrupted segment leaves all after `sent_` to the next input, with any part of a sample.
void Forwarder::pop(const Segment& segment) {
  segment.interrupted ? ring_.pop_interrupted({{"pool", segment.first_sample + sent_}})
                      : ring_.pop();
  sent_ = start_ = 0;
}

void Forwarder::store(nats::PieceLabel label, std::span<const std::byte> bytes) {
  const Count part_bytes = broker_->part_bytes();
  label.source = source_;
  label.number = number_;
  label.parts = std::max<Count>(1, divide_up(std::ssize(bytes), part_bytes));
  const std::string_view body(reinterpret_cast<const char*>(bytes.data()), bytes.size());
  try {
    for (is_storing_ = true; parts_stored_ < label.parts; ++parts_stored_) {
      const bool is_last = parts_stored_ + 1 == label.parts;
      const Count sequence =
          publisher_.store(*broker_, is_last ? queue_.subject : parts_.subject + "." + label.id(),
                           fmt::format("{}-{}", label.id(), parts_stored_),
                           is_last ? to_text(label) : std::to_string(parts_stored_),
                           body.substr(parts_stored_ * part_bytes, part_bytes), retrier_.timeout());
      if (is_last && std::exchange(sequence_, sequence) < sequence - 1 && number_ > 0 && sent_ > 0)
        warnings_("{}: another feeder is sending to this stream too, and the results take turns",
                  stream_);
    }
  } catch (const nats::Trouble& trouble) {
    if (!trouble.is_full()) throw;
    throw nats::Trouble(fmt::format(
        "the queue takes no more ({}); the pool is too slow, or not running", trouble.what()));
  }
  is_storing_ = false;
  parts_stored_ = 0;
  ++number_;
}

// Readers find the gap by themselves, when the next feeder counts on from beyond it. Only they can
// know its start, since the broker may yet store a piece that it has not confirmed.
void Forwarder::abandon() {
  while (const std::optional<Ring::Record> record = ring_.front()) {
    const auto* segment = std::get_if<Segment>(&*record);
    if (segment == nullptr) {
      ring_.pop();
      continue;
    }
    if (!segment->ended) return;
    if (const Count sent = std::exchange(sent_, segment->samples); sent < segment->samples) {
      const std::string reason = fmt::format(
          "samples {} to {} were not forwarded within the shutdown_timeout, and are lost",
          segment->first_sample + sent, segment->first_sample + segment->samples);
      warnings_("{}: {}", stream_, reason);
      ring_.discard(signal_.layout.bytes_of(segment->samples - sent), reason);
    }
    ring_.release(segment->position + signal_.layout.bytes_of(segment->samples));
    pop(*segment);
  }
}

std::unique_ptr<Input> forwarding(std::unique_ptr<Input> input, const std::string& stream,
                                  const InputConfig& config, const BrokerConfig& broker,
                                  Ring& ring) {
  return std::make_unique<ForwardingInput>(std::move(input), stream, config, broker, ring);
}

}  // namespace spectrad
