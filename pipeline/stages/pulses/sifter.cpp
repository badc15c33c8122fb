#include "pipeline/stages/pulses/sifter.hpp"

#include <algorithm>

#include "pipeline/stages/common/dispersion.hpp"

namespace spectrad::stages {
namespace {

struct PulseCandidate {
  double snr;
  Count sweep;  // In the stream's samples, from the top of the band to its bottom.
  Event event;

  SampleIndex end() const { return event.first_sample + sweep + event.samples; }

  bool crosses(const PulseCandidate& other) const {
    const auto at_top =
        event.first_sample - other.event.first_sample + (event.samples - other.event.samples) / 2;
    const auto at_bottom = at_top + sweep - other.sweep;
    const Count slack = event.samples + other.event.samples;
    return event.channel == other.event.channel && std::min(at_top, at_bottom) <= slack &&
           std::max(at_top, at_bottom) >= -slack;
  }
};

class PulseSifter final : public EventFinder {
 public:
  explicit PulseSifter(Count first_id) : next_id_(first_id) {}

  void take(const EventRule& any_rule, const MarkedResult& result,
            std::vector<Event>& events) override {
    const auto& rule = static_cast<const PulseRule&>(any_rule);
    std::vector<PulseCandidate> all = std::exchange(leaders_, {});
    for (Count channel = 0; channel < std::ssize(result.rows); ++channel)
      rule.precision == Precision::single ? collect<float>(rule, result, channel, all)
                                          : collect<double>(rule, result, channel, all);
    std::ranges::stable_sort(all, std::greater(), &PulseCandidate::snr);
    for (PulseCandidate& candidate : all) {
      const auto hides = [&](const PulseCandidate& leader) { return candidate.crosses(leader); };
      if (std::ranges::none_of(leaders_, hides)) leaders_.push_back(std::move(candidate));
      if (leaders_.size() == most_leaders)
        tell_and_forget(std::numeric_limits<Count>::max(), events);
    }
    // A boxcar that begins later than this after a track's end cannot cross it.
    tell_and_forget(result.samples.end() - 3 * rule.search.widest * rule.search.spectrum_samples,
                    events);
  }

  void end_all(std::vector<Event>& events) override {
    tell_and_forget(std::numeric_limits<Count>::max(), events);
  }
  Count next_id() const override { return next_id_; }

 private:
  // Past this, they are told early, so that a storm of interference takes bounded time and memory.
  static constexpr std::size_t most_leaders = 4096;

  template <class Real>
  static void collect(const PulseRule& rule, const MarkedResult& result, Count channel,
                      std::vector<PulseCandidate>& all) {
    const auto* values = reinterpret_cast<const Real*>(result.rows[channel].values);
    const Count plane = rule.search.trials * PulseSearch::slots;
    const double sweep =
        (dispersion_delay(rule.low_frequency) - dispersion_delay(rule.high_frequency)) *
        rule.sample_rate;
    for (Count index = 0; index < plane; ++index) {
      const double snr = values[index];
      if (!(snr > rule.least_snr)) continue;
      const double dm = rule.dms[index / PulseSearch::slots];
      const Count later = static_cast<Count>(values[plane + index]) * rule.search.spectrum_samples;
      const Count samples =
          static_cast<Count>(values[2 * plane + index]) * rule.search.spectrum_samples;
      const double width = static_cast<double>(samples) / rule.sample_rate;
      all.push_back({snr,
                     std::llround(dm * sweep),
                     {.channel = channel,
                      .first_sample = result.samples.first + later,
                      .samples = samples,
                      .dating = result.dating.after(later, rule.sample_rate),
                      .duration = width,
                      .places = {index / PulseSearch::slots, 1},
                      .low_frequency = rule.low_frequency,
                      .high_frequency = rule.high_frequency,
                      .center_frequency = (rule.low_frequency + rule.high_frequency) / 2,
                      .level = 10 * std::log10(snr),
                      .peak = snr,
                      .has_ended = true,
                      .measures = {{"dm", dm}, {"width", width}, {"snr", snr}}}});
    }
  }

  void tell_and_forget(SampleIndex ended_before, std::vector<Event>& events) {
    std::ranges::sort(leaders_, {},
                      [](const PulseCandidate& one) { return one.event.first_sample; });
    for (PulseCandidate& leader : leaders_) {
      if (leader.end() < ended_before) events.emplace_back(leader.event).id = next_id_++;
    }
    std::erase_if(leaders_, [&](const PulseCandidate& one) { return one.end() < ended_before; });
  }

  std::vector<PulseCandidate> leaders_;
  Count next_id_;
};

}  // namespace

std::unique_ptr<EventFinder> PulseRule::start(Count first_id) const {
  return std::make_unique<PulseSifter>(first_id);
}

}  // namespace spectrad::stages
