#include "daemon/io/nats/nats_input.hpp"

#include <list>

#include "daemon/io/nats/labels.hpp"
#include "daemon/io/nats/nats_settings.hpp"
#include "daemon/io/nats/retrier.hpp"
#include "pipeline/base/text.hpp"

namespace spectrad {
namespace {

using namespace std::chrono_literals;
using Answer = nats::Broker::Answer;

constexpr Count default_queue_bytes = 256 * MiB;
constexpr std::size_t most_in_hand = 4;
constexpr Count most_tries = 3;
constexpr auto redeliver_after = 5s;
constexpr auto deserted_after = 3s;
constexpr auto starved_after = 3s;

// How often the queue is looked at, and asked for a piece. A stream that has had none for a while
// is quiet, and asks seldom, so that a thousand of those cost little.
constexpr auto busy_interval = 1s;
constexpr auto quiet_interval = 15s;
constexpr auto quiet_after = 5s;

// A daemon that cannot finish a piece must not keep it from the others for ever.
constexpr auto longest_hold = 60s;

class NatsInput final : public Input {
 public:
  NatsInput(const std::string& stream, const InputConfig& config, Ring& ring)
      : stream_(stream),
        source_(config.source->as<NatsSource>()),
        terms_{"",
               config.signal.layout,
               config.signal.sample_rate,
               config.signal.center_frequency,
               source_.cutting,
               source_.products},
        ring_(ring),
        broker_(nats::Broker::shared(source_.store.broker)),
        queue_(nats::BrokerStream::Kind::queue, stream),
        parts_(nats::BrokerStream::Kind::parts, stream),
        puller_(*broker_, queue_),
        retrier_(stream, source_.store.broker) {
    set_state(InputState::connecting);
  }

  std::string kind() const override { return "nats"; }
  std::string location() const override { return source_.store.broker.text(); }

  void start(Senders inherited) override {
    if (const auto* count = std::any_cast<Count>(&inherited.own_state)) redeliveries_ = *count;
    thread_ = std::jthread([this](const std::stop_token& quit) { run(quit); });
  }

  void stop() override { stopping_ = true; }
  void give_up() override { has_given_up_ = true; }
  Senders release_senders() override { return {.own_state = redeliveries_.load()}; }

  InputStatus status() const override {
    InputStatus status = Input::status();
    status.problem = join_problems(status.problem, retrier_.problem());
    status.queue = {queued_pieces_, redeliveries_};
    return status;
  }

 private:
  struct Claim {
    nats::Message message;
    std::shared_ptr<Piece> piece;
    std::string parts_subject;
    Instant renewed = Clock::now();
  };

  void run(const std::stop_token& quit) {
    bool worked = false;
    while (!quit.stop_requested() && !has_given_up_ && (!stopping_ || !claims_.empty())) {
      const bool works = retrier_.attempt([this] {
        settle();
        if (Clock::now() - looked_at_ >= interval()) look_at_queue();
        pull();
      });
      if (!works) looked_at_ = {};
      if (std::exchange(worked, works) != works)
        set_state(works ? InputState::connected : InputState::connecting, works ? location() : "");
    }
    // The broker would hand them out again by itself, but later.
    if (retrier_.problem().empty()) {
      retrier_.attempt([this] {
        if (const auto late = puller_.next(1ms, std::nullopt))
          broker_->answer(*late, Answer::give_back);
        for (const Claim& claim : claims_) broker_->answer(claim.message, Answer::give_back);
      });
    }
    set_state(InputState::ended);
  }

  Count piece_bytes() const { return terms_.layout.bytes_of(terms_.cutting.samples()); }

  // The daemon that has started last sets the pool's terms, and they last while any works by them.
  void look_at_queue() {
    std::optional<nats::BrokerStreamFacts> facts = broker_->look_at(queue_);
    const bool joins = !facts || !has_joined_ || (is_outdated_ && is_deserted());
    if (joins) {
      const Count bytes =
          std::max(source_.store.bytes.value_or(default_queue_bytes), 2 * piece_bytes());
      if (piece_bytes() > broker_->part_bytes())
        broker_->provide(parts_, source_.store.replicas, bytes);
      terms_.series = nats::new_id();
      broker_->provide(queue_, source_.store.replicas, bytes, to_text(terms_));
      facts = broker_->look_at(queue_);
    }
    if (!facts) throw nats::Trouble("its queue is not there yet");
    const std::optional<nats::Terms> theirs = nats::read_terms(facts->description);
    if (!theirs) throw nats::Trouble(queue_.name + " is not spectrad's, or is of a later version");
    terms_.series = theirs->series;
    if (joins && terms_ != *theirs) {
      log::warning("{}: the pool had another configuration, and now has this daemon's", stream_);
      broker_->describe(queue_, to_text(terms_));
    }
    if (joins || !retrier_.problem().empty()) broker_->provide_consumer(queue_, redeliver_after);
    has_joined_ = true;
    is_outdated_ = !joins && terms_ != *theirs;
    if (!is_outdated_) quiet_since_ = Clock::now();
    if (!is_passed_over(*facts)) served_at_ = Clock::now();
    set_problem(why_it_waits());
    queued_pieces_ = facts->messages;
    floor_ = std::max<Count>(1, facts->first_sequence);
    looked_at_ = Clock::now();
    if (joins || is_outdated_ || facts->messages > 0 || !retrier_.problem().empty())
      busy_at_ = looked_at_;
  }

  Duration interval() const {
    return claims_.empty() && Clock::now() - busy_at_ > quiet_after ? quiet_interval
                                                                    : busy_interval;
  }

  // True if this daemon has asked in vain for a while, although a piece waits that no daemon has
  // been given. The broker does not answer such a request, so nothing else would tell.
  bool is_passed_over(const nats::BrokerStreamFacts& facts) {
    if (facts.messages == 0 || !wants_piece() || Clock::now() - activity().last_arrival.load() < 1s)
      return false;
    const std::optional<nats::Demand> demand = broker_->demand_on(queue_);
    if (!demand) broker_->provide_consumer(queue_, redeliver_after);
    const Count last = demand.value_or(nats::Demand{}).last_handed_out;
    return std::exchange(last_handed_out_, last) == last && last < facts.last_sequence;
  }

  std::string why_it_waits() const {
    if (is_outdated_) {
      return "a daemon with another configuration has taken over the pool; this one waits until "
             "they agree, or that one has gone";
    }
    if (Clock::now() - served_at_ < starved_after) return "";
    return fmt::format(
        "pieces wait in {}, but the broker hands out none; check the settings of its consumer, and "
        "this daemon's permissions",
        queue_.name);
  }

  bool is_deserted() {
    const nats::Demand demand = broker_->demand_on(queue_).value_or(nats::Demand{});
    const bool has_changed = std::exchange(demand_, demand) != demand;
    if (has_changed || demand.open_pulls > 0 || !retrier_.problem().empty())
      quiet_since_ = Clock::now();
    return Clock::now() - quiet_since_ > (demand.in_hand > 0 ? longest_hold : deserted_after);
  }

  void settle() {
    for (auto claim = claims_.begin(); claim != claims_.end();) {
      const Piece& piece = *claim->piece;
      if (piece.products_stored == source_.product_count) {
        // If this daemon dies in between, the next finds no parts, and knows by that.
        if (!claim->parts_subject.empty()) broker_->purge(parts_, claim->parts_subject);
        broker_->answer(claim->message, Answer::done);
      } else if (piece.has_failed) {
        broker_->answer(claim->message, Answer::give_back);
      } else {
        if (Clock::now() - piece.arrived < longest_hold) renew(*claim);
        ++claim;
        continue;
      }
      claim = claims_.erase(claim);
    }
  }

  void renew(Claim& claim) {
    if (Clock::now() - claim.renewed < redeliver_after / 5) return;
    broker_->answer(claim.message, Answer::still_working);
    claim.renewed = Clock::now();
  }

  // Pieces in hand are looked at less often as they age, or an overloaded daemon would do little
  // else.
  Duration patience(bool wants) const {
    if (claims_.empty()) return !wants ? 50ms : interval() == quiet_interval ? 2000ms : 250ms;
    const Duration age = Clock::now() - claims_.back().piece->arrived;
    return std::clamp<Duration>(wants ? 2 * age : age / 2, 2ms, 100ms);
  }

  bool wants_piece() {
    const bool has_room = std::ssize(ring_.reserve(ring_.next_sample())) >= piece_bytes();
    return !stopping_ && !is_outdated_ && claims_.size() < most_in_hand && has_room;
  }

  void pull() {
    const bool wants = wants_piece();
    const std::optional<nats::Message> message =
        puller_.next(patience(wants), wants ? std::optional(interval()) : std::nullopt);
    if (!message) return;
    busy_at_ = Clock::now();
    // The pool's terms may have changed while the stream was quiet.
    if (busy_at_ - looked_at_ > 2 * busy_interval) look_at_queue();
    if (!wants || is_outdated_) return broker_->answer(*message, Answer::give_back);
    if (message->deliveries > 1) ++redeliveries_;
    const std::optional<nats::PieceLabel> label = nats::read_piece_label(message->label);
    if (label) return take({*message, std::make_shared<Piece>()}, *label);
    note_discard(
        std::ssize(message->body),
        fmt::format(
            "dropped message {} of the queue, which is not spectrad's or is of a later version",
            message->sequence));
    broker_->answer(*message, Answer::done);
  }

  void take(Claim claim, const nats::PieceLabel& label) {
    Piece& piece = *claim.piece;
    const Count number = claim.message.sequence;
    const Range samples = label.gap ? Range{label.gap->first_sample, label.gap->samples}
                                    : Range{label.segment + label.samples.first,
                                            label.own.value_or(label.samples.count)};
    piece.place = {terms_.series, number, std::min(floor_, number), label.source, samples};
    piece.is_last_try = claim.message.deliveries >= most_tries;
    piece.gap = label.gap;
    if (label.parts > 1) claim.parts_subject = parts_.subject + "." + label.id();
    const auto discard = [&](std::string_view why) {
      note_discard(
          label.layout.bytes_of(samples.count),
          fmt::format("samples {} to {} {}, and become a gap", samples.first, samples.end(), why));
      piece.gap = Gap{samples.first, samples.count, GapCause::failed};
    };
    if (!piece.gap && !fits(label)) discard("were cut for another configuration");
    if (!piece.gap) {
      const std::optional<Count> bytes = gather(claim, label);
      // The daemon that finishes a piece removes its parts, and may die before it says so.
      if (!bytes && claim.message.deliveries > 1)
        return broker_->answer(claim.message, Answer::done);
      if (bytes != terms_.layout.bytes_of(label.samples.count))
        discard("are not whole in the broker");
    }
    activity().last_arrival = piece.arrived = Clock::now();
    piece.ends_segment = piece.gap || !label.own;
    piece.offset = piece.gap ? 0 : label.samples.first;
    ring_.commit_piece({.first_sample = label.segment,
                        .samples = piece.gap ? 0 : label.samples.end(),
                        .dating = label.dating,
                        .stray_bytes = label.stray_bytes,
                        .piece = claim.piece});
    claim.message = {.reply = claim.message.reply};
    claims_.push_back(std::move(claim));
  }

  void note_discard(Count bytes, const std::string& reason) {
    warnings_("{}: {}", stream_, reason);
    ring_.discard(bytes, reason);
  }

  bool fits(const nats::PieceLabel& label) const {
    const Cutting& cutting = terms_.cutting;
    return label.layout == terms_.layout && label.claimed.agrees_with(terms_) &&
           label.samples.first % cutting.step == 0 &&
           label.samples.count % label.layout.granule_samples() == 0 &&
           label.samples.count <= cutting.samples() &&
           (!label.own || (*label.own % cutting.step == 0 &&
                           *label.own + cutting.overhang <= label.samples.count));
  }

  // Copies it into the ring, and returns how many bytes it has. None if all its parts are gone.
  std::optional<Count> gather(Claim& claim, const nats::PieceLabel& label) {
    const std::span<std::byte> room = ring_.reserve(ring_.next_sample());
    Count bytes = 0;
    const auto append = [&](std::string_view body) {
      if (bytes + std::ssize(body) <= std::ssize(room))
        body.copy(reinterpret_cast<char*>(room.data()) + bytes, body.size());
      bytes += std::ssize(body);
    };
    Count sequence = 1;
    const Instant deadline = Clock::now() + longest_hold;
    for (Count index = 0; index + 1 < label.parts; renew(claim)) {
      if (const auto part = broker_->get(parts_, claim.parts_subject, sequence)) {
        sequence = part->sequence + 1;
        const Count number = std::strtoll(part->label.c_str(), nullptr, 10);
        if (number < index) continue;      // It was stored twice.
        if (number > index) return bytes;  // Parts are stored in order, so one is lost.
        append(part->body);
        ++index;
      } else if (!broker_->holds(parts_, claim.parts_subject)) {
        return std::nullopt;
      } else if (Clock::now() > deadline || has_given_up_) {
        return bytes;
      } else {
        std::this_thread::sleep_for(10ms);  // The server that answered is behind the leader.
      }
    }
    append(claim.message.body);
    return bytes;
  }

  const std::string stream_;
  const NatsSource source_;
  nats::Terms terms_;
  Ring& ring_;
  const std::shared_ptr<nats::Broker> broker_;
  const nats::BrokerStream queue_;
  const nats::BrokerStream parts_;
  nats::Broker::Puller puller_;
  nats::Retrier retrier_;
  log::Throttle warnings_{log::Level::warning};

  std::list<Claim> claims_;
  Instant looked_at_;
  Instant busy_at_;
  Count floor_ = 1;
  bool has_joined_ = false;
  bool is_outdated_ = false;
  nats::Demand demand_;
  Instant quiet_since_;
  Count last_handed_out_ = 0;
  Instant served_at_ = Clock::now();  // When is_passed_over() was last false.

  std::atomic<Count> queued_pieces_ = 0;
  std::atomic<Count> redeliveries_ = 0;
  std::atomic<bool> stopping_ = false;
  std::atomic<bool> has_given_up_ = false;
  std::jthread thread_;
};

}  // namespace

std::unique_ptr<Input> take_from_queue(const std::string& stream, const InputConfig& config,
                                       Ring& ring) {
  return std::make_unique<NatsInput>(stream, config, ring);
}

}  // namespace spectrad
