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

std::string_view as_chars(std::span<const std::byte> bytes) {
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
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
  if (number_ < tried_until_) return;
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
  if (is_full && forward_together(segment)) return true;
  if (is_full || !segment.interrupted) {
    store(label_of(segment, sent_), bytes_of(segment, {sent_, std::min(left, cutting_.samples())}));
    move_on(segment, is_full ? cutting_.own : left);
  }
  ring_.release(segment.position + signal_.layout.bytes_of(sent_));
  if (!is_full) pop(segment);
  return true;
}

// A backlog goes out several pieces at a time, so that a distant broker does not limit the rate.
// That rests on knowing the queue's next sequence, and so on being its only feeder.
bool Forwarder::forward_together(const Segment& segment) {
  constexpr Count most_together = 8;
  constexpr Count proof_of_being_alone = 8;
  const Count full = divide_up(segment.samples - sent_ - cutting_.samples(), cutting_.own);
  if (full < 2 || number_ < tried_until_ || in_a_row_ < proof_of_being_alone ||
      signal_.layout.bytes_of(cutting_.samples()) > broker_->part_bytes())
    return false;
  std::vector<nats::Broker::Publisher::Draft> drafts;
  for (Count index = 0; index < std::min(full, most_together); ++index) {
    const Count first = sent_ + index * cutting_.own;
    nats::PieceLabel label = label_of(segment, first);
    std::tie(label.source, label.number, label.parts) = std::tuple(source_, number_ + index, 1);
    drafts.push_back({label.id() + "-0", to_text(label),
                      as_chars(bytes_of(segment, {first, cutting_.samples()}))});
  }
  tried_until_ = number_ + std::ssize(drafts);
  in_a_row_ = 0;
  const Count stored =
      publisher_.store_together(*broker_, queue_.subject, drafts, sequence_, retrier_.timeout());
  if (stored == std::ssize(drafts)) in_a_row_ = proof_of_being_alone;
  number_ += stored;
  sequence_ += stored;
  move_on(segment, stored * cutting_.own);
  return true;
}

nats::PieceLabel Forwarder::label_of(const Segment& segment, Count first) const {
  const bool is_full = segment.samples - first > cutting_.samples();
  return {.layout = signal_.layout,
          .claimed = claimed_by(signal_),
          .segment = segment.first_sample + start_,
          .dating = segment.dating.after(start_, sample_rate_),
          .samples = {first - start_, std::min(segment.samples - first, cutting_.samples())},
          .own = is_full ? std::optional(cutting_.own) : std::nullopt,
          .stray_bytes = is_full ? 0 : segment.stray_bytes};
}

std::span<const std::byte> Forwarder::bytes_of(const Segment& segment, Range samples) const {
  const SampleLayout& layout = signal_.layout;
  return ring_.bytes_at(segment.position + layout.bytes_of(samples.first),
                        layout.bytes_of(samples.count));
}

void Forwarder::move_on(const Segment& segment, Count samples) {
  sent_ += samples;
  ring_.mark_delivered(segment.first_sample + sent_);
  ring_.release(segment.position + signal_.layout.bytes_of(sent_));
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
  const std::string_view body = as_chars(bytes);
  tried_until_ = std::max(tried_until_, number_ + 1);
  try {
    for (; parts_stored_ < label.parts; ++parts_stored_) {
      const bool is_last = parts_stored_ + 1 == label.parts;
      const Count sequence =
          publisher_.store(*broker_, is_last ? queue_.subject : parts_.subject + "." + label.id(),
                           fmt::format("{}-{}", label.id(), parts_stored_),
                           is_last ? to_text(label) : std::to_string(parts_stored_),
                           body.substr(parts_stored_ * part_bytes, part_bytes), retrier_.timeout());
      if (is_last) in_a_row_ = sequence == sequence_ + 1 ? in_a_row_ + 1 : 0;
      if (is_last && std::exchange(sequence_, sequence) < sequence - 1 && number_ > 0 && sent_ > 0)
        warnings_("{}: another feeder is sending to this stream too, and the results take turns",
                  stream_);
    }
  } catch (const nats::Trouble& trouble) {
    if (!trouble.is_full()) throw;
    throw nats::Trouble(fmt::format(
        "the queue takes no more ({}); the pool is too slow, or not running", trouble.what()));
  }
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
