#include "daemon/io/sweeper.hpp"

#include "pipeline/base/text.hpp"

namespace spectrad {
namespace {

class Sweeper final : public RadioReader {
 public:
  Sweeper(const SweepPlan& plan, const InputSignal& signal, Intake& intake)
      : plan_(plan),
        hop_bytes_(signal.layout.format.bytes_of(plan.dwell_samples)),
        continuity_(signal),
        intake_(intake) {
    samples_.reserve(plan.hops * hop_bytes_);
  }

  bool step(Radio& radio, const std::stop_token& stop) override {
    if (!began_ && Clock::now() >= due_) begin();
    if (began_ && !is_tuned_) {
      continuity_.pass_over(radio.set({plan_.frequency_of(hop_)}));
      return is_tuned_ = true;
    }
    const Radio::Block block = radio.read();
    if (block.bytes.empty()) return false;
    if (continuity_.missing_before(block) != 0 && std::ssize(samples_) > hop_ * hop_bytes_)
      repeat_hop();
    if (!began_) return true;
    const auto taken = block.bytes.first(
        std::min((hop_ + 1) * hop_bytes_ - std::ssize(samples_), std::ssize(block.bytes)));
    samples_.insert(samples_.end(), taken.begin(), taken.end());
    if (std::ssize(samples_) < (hop_ + 1) * hop_bytes_) return true;
    is_tuned_ = false;
    if (++hop_ == plan_.hops) finish(stop);
    return true;
  }

  // A sweep has one gain, so it begins again.
  void note_change(Count /*stale_samples*/) override {
    if (began_) due_ -= to_duration(plan_.period);
    forget();
  }

  void break_off() override {
    if (!samples_.empty()) intake_.skip(plan_.dwell_samples);
    intake_.end();
  }

  std::string problem() const override { return problem_; }

 private:
  // Results are dated by the period. So a sweep that is half a period late begins a new segment.
  void begin() {
    const Instant now = Clock::now();
    if (now - due_ > plan_.period / 2) {
      intake_.end_segment();
      intake_.date(Timestamp::now());
      due_ = now;
    }
    due_ += to_duration(plan_.period);
    began_ = now;
  }

  Seconds time_taken() const { return Clock::now() - began_.value_or(Instant{}); }

  // A hop's samples have to be unbroken. If losses go on, the sweep never gets to `finish`.
  void repeat_hop() {
    samples_.resize(hop_ * hop_bytes_);
    losses_("{}: the radio has lost samples at {}, so that hop begins again", intake_.stream(),
            format_si(plan_.frequency_of(hop_), "Hz", 7));
    if (time_taken() > plan_.period) {
      problem_ =
          "a sweep is overdue, since the radio keeps losing samples; give a lower sample_rate or "
          "a shorter dwell";
    }
  }

  void finish(const std::stop_token& stop) {
    const Seconds taken = time_taken();
    const bool was_late = !std::exchange(problem_, "").empty();
    if (taken > plan_.period) {
      problem_ = fmt::format(
          "a sweep takes {}, which is longer than its period of {}; give sweep a longer every",
          format_duration(taken), format_duration(plan_.period));
      if (!was_late) warnings_("{}: {}", intake_.stream(), problem_);
    }
    intake_.store(samples_, stop);
    forget();
  }

  void forget() {
    samples_.clear();
    began_.reset();
    hop_ = 0;
    is_tuned_ = false;
  }

  const SweepPlan plan_;
  const Count hop_bytes_;
  Continuity continuity_;
  Intake& intake_;
  std::vector<std::byte> samples_;  // Of the sweep that is under way.
  std::optional<Instant> began_;
  Instant due_;  // The next sweep.
  Count hop_ = 0;
  bool is_tuned_ = false;
  std::string problem_;
  log::Throttle warnings_{log::Level::warning};
  log::Throttle losses_{log::Level::warning};
};

}  // namespace

std::unique_ptr<RadioReader> sweep_radio(const SweepPlan& plan, const InputSignal& signal,
                                         Intake& intake) {
  return std::make_unique<Sweeper>(plan, signal, intake);
}

}  // namespace spectrad
