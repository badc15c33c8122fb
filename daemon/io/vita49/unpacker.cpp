#include "daemon/io/vita49/unpacker.hpp"

#include <cmath>

#include "config/tuning.hpp"

namespace spectrad::vita49 {
namespace {

constexpr Count most_run_bytes = 6 * MiB;  // It gives each of the copying threads one share.

}  // namespace

Unpacker::Unpacker(const InputConfig& config, Intake& intake, Retune retune)
    : source_(config.source->as<Vita49Source>()),
      follows_(config.sender_tunes.value()),
      signal_(config.signal),
      retune_(std::move(retune)),
      patience_(to_duration(config.hole_timeout)),
      intake_(intake) {}

void Unpacker::pass_on(Flow& flow, Outlook outlook, const std::optional<TuningRefusal>& refusal,
                       const std::stop_token& quit) {
  while (const std::optional<Joint> joint = flow.next(outlook)) {
    const std::optional<double> late = flow.take_misplacement();
    if (!late && extends_run(flow, *joint)) {
      add_to_run(take(flow, run_.samples));
      if ((std::ssize(run_.payloads) + 1) * run_.bytes > most_run_bytes) store_meanwhile(quit);
      continue;
    }
    store_run(quit);
    if (joint->kind == Joint::Kind::repeat) {
      pass_over(flow);
      continue;
    }
    if (late) tell_of_misplacement(*late);
    const Obstacle obstacle = look_for_obstacle(flow, refusal);
    if (obstacle.may_pass) {
      wait_for(obstacle, refusal && refusal->tuning == wanted_tuning_);
      if (!flow.is_overfull()) return;
    } else {
      waiting_since_.reset();
      report(obstacle.reason.empty() ? doubts_about(flow) : obstacle.reason);
    }
    cross(*joint);
    if (!obstacle.reason.empty()) {
      discard(flow, GapCause::failed, "trouble with the packets: " + obstacle.reason);
    } else if (!flow.front().is_valid) {
      discard(flow, GapCause::sender, "the sender marks its packets as invalid");
    } else {
      store(flow, *joint, quit);
    }
  }
}

bool Unpacker::extends_run(const Flow& flow, const Joint& joint) const {
  const Packet& packet = flow.front();
  const bool is_open = !run_.payloads.empty() || storing_.valid();
  return is_open && joint.kind == Joint::Kind::seamless && packet.is_valid &&
         packet.payload_bits == run_.payload_bits && packet.indicators == run_.indicators &&
         flow.context() == run_.context && flow.is_inverted() == run_.is_inverted &&
         !flow.follows_loss() && !flow.lacks_order() && flow.doubts_time() == run_.doubts_time;
}

void Unpacker::add_to_run(Packet&& packet) {
  run_.payloads.push_back(packet.payload().first(run_.bytes));
  if (run_.memory.empty() || run_.memory.back() != packet.memory)
    run_.memory.push_back(std::move(packet.memory));
}

// Parsing is what limits a fast stream, so this thread does not stop for the copying.
void Unpacker::store_meanwhile(const std::stop_token& quit) {
  if (storing_.valid()) storing_.get();
  storing_ =
      std::async([this, quit, payloads = std::exchange(run_.payloads, {}),
                  memory = std::exchange(run_.memory, {})] { intake_.store(payloads, quit); });
}

void Unpacker::store_run(const std::stop_token& quit) {
  if (storing_.valid()) storing_.get();
  if (run_.payloads.empty()) return;
  intake_.store(run_.payloads, quit);
  run_.payloads.clear();
  run_.memory.clear();
}

void Unpacker::give_up(Flow& flow) {
  while (const std::optional<Joint> joint = flow.next(Outlook::nothing)) {
    if (joint->kind == Joint::Kind::repeat) {
      pass_over(flow);
      continue;
    }
    cross(*joint);
    discard(flow, GapCause::failed, "the input has stopped while these packets were waiting");
  }
}

Unpacker::Obstacle Unpacker::look_for_obstacle(const Flow& flow,
                                               const std::optional<TuningRefusal>& refusal) {
  const std::optional<Tuning> asked = std::exchange(wanted_tuning_, std::nullopt);
  const Context& context = flow.context();
  const std::optional<PayloadFormat> format = context.format();
  const bool lacks_rate = follows_.sample_rate && !context.sample_rate;
  if (lacks_rate || (!source_.has_format && !format)) {
    return {fmt::format("no context packet tells the {0}; give {0}",
                        lacks_rate ? "sample_rate" : "format"),
            true};
  }
  if (std::string why = format ? why_unreadable(*format) : ""; !why.empty()) return {why};
  if (flow.lacks_order())
    return {
        "they come through several addresses or threads, and have no timestamps that give their "
        "order"};
  if (source_.has_format && samples_in_front(flow) % signal_.layout.granule_samples() != 0)
    return {"their samples end inside a byte; leave out format, so that they are widened"};
  const Tuning tuning = tuning_for(flow);
  if (tuning == tuning_of(signal_)) return {};
  const bool is_refused = refusal && refusal->tuning == tuning;
  if (is_refused && refusal->is_final)
    return {"its products do not fit the sender's tuning: " + refusal->reason};
  const Retuning outcome = asked == tuning ? Retuning::needs_new_plan : retune(tuning);
  if (outcome == Retuning::done) return {};
  if (outcome == Retuning::needs_new_plan) wanted_tuning_ = tuning;
  return {fmt::format("the stream is not yet planned for the sender's {}{}", describe(tuning),
                      is_refused ? ", because " + refusal->reason : ""),
          true};
}

Retuning Unpacker::retune(const Tuning& tuning) {
  if (!waiting_since_) intake_.end_segment();
  has_wanted_other_width_ |= tuning.scalar != signal_.layout.format.scalar;
  const Retuning outcome = retune_(tuning);
  if (outcome == Retuning::done) {
    signal_.center_frequency = tuning.center_frequency;
    signal_.lower_sideband = tuning.lower_sideband;
  }
  return outcome;
}

// Numbers stay packed if the ring has a format for them in which every sample fills whole bytes, so
// that a packet can have any number of samples. Others are widened to 16 bits. So are those that
// join a segment of 16 bits, which need not end for that.
Scalar Unpacker::scalar_for(const Flow& flow) const {
  const Scalar own = signal_.layout.format.scalar;
  if (source_.has_format || (own == Scalar::i16 && intake_.has_begun())) return own;
  SampleLayout packed = signal_.layout;
  packed.format.scalar = find_integer(flow.context().format()->bits, true).value_or(Scalar::i16);
  return packed.granule_samples() == 1 ? packed.format.scalar : Scalar::i16;
}

// What the configuration gives stands.
Tuning Unpacker::tuning_for(const Flow& flow) {
  const double told_rate = flow.context().sample_rate.value_or(signal_.sample_rate);
  const double rate = follows_.sample_rate ? told_rate : signal_.sample_rate.value();
  const Band band = flow.band(signal_.layout.format.complex, rate);
  Tuning told{rate, band.frequency.value_or(signal_.center_frequency), band.is_lower_sideband};
  const Tuning wanted{
      rate, follows_.center_frequency ? told.center_frequency : signal_.center_frequency,
      follows_.sideband ? told.lower_sideband : signal_.lower_sideband, scalar_for(flow)};
  told.scalar = wanted.scalar;
  told.sample_rate = told_rate;
  told.lower_sideband |= wanted.lower_sideband;  // Few senders say that they are not inverted.
  if (std::exchange(told_, told) != told && told != wanted) {
    warnings_("{}: the sender has {}, but the configuration's {} stand", intake_.stream(),
              describe(told), describe(wanted));
  }
  return wanted;
}

std::string Unpacker::why_unreadable(const PayloadFormat& format) const {
  const SampleFormat& own = signal_.layout.format;
  const bool fits = source_.has_format
                        ? format.bits == own.scalar_bits() && format.floating == own.floating() &&
                              own.midpoint() == 0
                        : format.bits >= 4 && format.bits <= 16 && !format.floating;
  if (format.is_plain && fits && format.complex == own.complex) return {};
  if (!format.is_plain) return "their numbers are not signed, Cartesian and packed end to end";
  return fmt::format("they hold {} {} of {} bits, {}", format.complex ? "complex" : "real",
                     format.floating ? "floats" : "integers", format.bits,
                     source_.has_format ? "but format is " + own.name() : "which needs a format");
}

// About packets that are stored all the same.
std::string Unpacker::doubts_about(const Flow& flow) const {
  if (flow.doubts_time()) {
    return "their timestamps do not fit the sample_rate and format; if those are right, give "
           "timestamps: false";
  }
  const PayloadFormat format = flow.context().format().value_or(PayloadFormat{});
  if (source_.has_format || !format.is_paired || format.bits != 16) return {};
  return "they look like gr-difi's, whose byte order is its host's; give format: ci16_le for that, "
         "or ci16_be for the standard's";
}

// Context packets come about once a second, and planning takes a moment. So only a longer wait is a
// problem, or one that the daemon has given a reason for.
void Unpacker::wait_for(const Obstacle& obstacle, bool is_refused) {
  if (!waiting_since_) {
    waiting_since_ = Clock::now();
    intake_.end_segment();
  }
  const Duration patience = wanted_tuning_ ? std::chrono::seconds(3) : patience_;
  report(is_refused || Clock::now() - *waiting_since_ > patience ? obstacle.reason : "");
}

void Unpacker::cross(const Joint& joint) {
  intake_.skip(joint.lost_samples);
  if (joint.kind != Joint::Kind::restart) return;
  warnings_("{}: the packets' time has jumped, which ends the segment", intake_.stream());
  intake_.end_segment();
}

// The samples are counted as the context says, so that a gap has the right length too.
Count Unpacker::samples_in_front(const Flow& flow) const {
  const SampleFormat& own = signal_.layout.format;
  const PayloadFormat format = flow.context().format().value_or(
      PayloadFormat{static_cast<int>(own.scalar_bits()), own.complex});
  return flow.front().payload_bits / format.bits / (format.complex ? 2 : 1) /
         signal_.layout.channels;
}

Packet Unpacker::take(Flow& flow, Count samples) const {
  const double own_rate = follows_.sample_rate ? 0 : signal_.sample_rate.value();
  return flow.take(samples, flow.context().sample_rate.value_or(own_rate));
}

void Unpacker::store(Flow& flow, const Joint& joint, const std::stop_token& quit) {
  // The break lies before this packet or within it, so no frame may join it to its neighbours. A
  // sender that never clears the bit gets one break.
  const bool has_loss = flow.front().indicators.sample_loss;
  const bool is_broken =
      !std::exchange(last_had_loss_, has_loss) && has_loss && joint.kind != Joint::Kind::loss;
  if (is_broken || flow.follows_loss()) intake_.end_segment();

  const Count samples = samples_in_front(flow);
  const bool doubts_time = flow.doubts_time();
  Packet packet = take(flow, samples);
  if (!flow.clock_stands()) {
    intake_.date(packet.stamp.utc(flow.context().sample_rate.value_or(signal_.sample_rate)));
  } else if (!std::exchange(has_told_of_clock_, true)) {
    log::warning("{}: the packets' time stands still, so only their counter can show a loss",
                 intake_.stream());
  }
  const SampleLayout& layout = signal_.layout;
  if (const int bits = flow.context().format().value_or(PayloadFormat{}).bits;
      !source_.has_format && bits != layout.format.scalar_bits()) {
    widen(packet.payload(), bits, 2 * samples * layout.channels, wide_);
    intake_.store(wide_, quit);
  } else {
    run_ = {
        flow.context(),      packet.indicators, flow.is_inverted(),       doubts_time,
        packet.payload_bits, samples,           layout.bytes_of(samples), std::move(run_.payloads)};
    add_to_run(std::move(packet));
  }
  if (!is_broken) return;
  store_run(quit);
  intake_.end_segment();
}

void Unpacker::discard(Flow& flow, GapCause cause, const std::string& reason) {
  const Count samples = samples_in_front(flow);
  const Packet packet = take(flow, samples);
  intake_.discard(samples, std::ssize(packet.payload()), cause, reason);
}

void Unpacker::pass_over(Flow& flow) {
  const bool is_copy = flow.front_is_copy();
  const std::string story =
      is_copy ? "passed over a packet that came twice" : "passed over a packet that came too late";
  warnings_("{}: {}", intake_.stream(), story);
  const Count bytes = std::ssize(flow.pass_over().payload());
  is_copy ? intake_.ring().pass_over(bytes, story) : intake_.ring().discard(bytes, story);
}

void Unpacker::tell_of_misplacement(double late_samples) {
  const std::string story = fmt::format(
      "a context packet with a new tuning came too {}: by its time, the {:.0f} samples {} sample "
      "{} have the wrong tuning",
      late_samples > 0 ? "late" : "early", std::abs(late_samples),
      late_samples > 0 ? "before" : "from", intake_.ring().next_sample());
  errors_("{}: {}", intake_.stream(), story);
  intake_.ring().discard(0, story);
}

void Unpacker::report(const std::string& problem) {
  const std::string text = problem.empty() ? problem : "trouble with the packets: " + problem;
  if (std::exchange(problem_, text) != text && !text.empty())
    errors_("{}: {}", intake_.stream(), text);
}

}  // namespace spectrad::vita49
