#include "pipeline/stages/detect/event_joiner.hpp"

#include <algorithm>
#include <cmath>
#include <functional>
#include <iterator>
#include <limits>
#include <numeric>
#include <unordered_map>
#include <utility>

#include "pipeline/graph/program.hpp"

namespace spectrad {
namespace {

// An event's band leaves out this share of its power on either side, as the ITU's occupied
// bandwidth does. The splatter at a burst's edges would otherwise set it.
constexpr double outside_share = 0.005;

// Sums of these stay finite.
constexpr double least_power = 1e-290;
constexpr double most_power = 1e290;

// A signal that is so many results old has shown itself to be apart from its neighbours.
constexpr Count settling_results = 4;
constexpr Count evidence_to_join_settled = 48;

// A signal that moves keeps its power to within this factor. It allows for a first or last frame
// that the signal fills only in part.
constexpr double most_power_change = 10;

// A signal has dwelt at a place if it has left this share there of what it has left at its usual
// one.
constexpr double dwelling_share = 0.01;

// Of runs in the order of their places, those that are close enough to `places` to belong to them.
template <class Run>
std::span<const Run> runs_near(const std::vector<Run>& runs, Range places) {
  const auto first = std::ranges::partition_point(runs, [places](const Run& run) {
    return places.first - run.places.end() > RunFinder::most_quiet_bins;
  });
  return {first, std::find_if(first, runs.end(), [places](const Run& run) {
            return run.places.first - places.end() > RunFinder::most_quiet_bins;
          })};
}

}  // namespace

std::span<double> EventJoiner::Signal::powers_at(Range places) {
  if (powers.empty()) first_place = places.first;
  if (places.first < first_place) {
    powers.insert(powers.begin(), first_place - places.first, 0);
    first_place = places.first;
  }
  powers.resize(std::max(std::ssize(powers), places.end() - first_place));
  return std::span(powers).subspan(places.first - first_place, places.count);
}

bool EventJoiner::Signal::has_dwelt_at(Count place, Count usual_place) const {
  const auto power_at = [this](Count at) {
    return at >= first_place && at - first_place < std::ssize(powers) ? powers[at - first_place]
                                                                      : 0;
  };
  return power_at(place) > dwelling_share * power_at(usual_place);
}

EventJoiner::Signal* EventJoiner::Signal::whole() {
  Signal* signal = this;
  while (signal->joined != nullptr) signal = signal->joined;
  if (joined != nullptr) joined = signal;
  return signal;
}

void EventJoiner::take(const EventRule& rule, const MarkedResult& result,
                       std::vector<Event>& events) {
  if (&rule != detector_.get()) {
    detector_ = std::static_pointer_cast<const Detector>(rule.shared_from_this());
    raised_frames_ = 0;
  }
  channels_.resize(result.rows.size());
  ++result_;
  for (Count index = 0; index < std::ssize(result.rows); ++index) {
    Channel& channel = channels_[index];
    const RunFinder finder(*detector_, result.rows[index]);
    std::vector<Run> runs = find_runs(channel, finder, result.frames);
    attach(channel, runs, result);
    for (const Run& run : runs) measure(run, finder);
    std::shift_right(channel.recent.begin(), channel.recent.end(), 1);
    channel.recent.front() = std::move(runs);
    for (std::vector<Run>& kept : channel.recent) {
      for (Run& run : kept) run.signal = run.signal->whole();
    }
    tell(index, false, events);
  }
}

void EventJoiner::end_all(std::vector<Event>& events) {
  for (Count index = 0; index < std::ssize(channels_); ++index) {
    channels_[index].recent = {};
    channels_[index].last_found.clear();
    tell(index, true, events);
  }
}

std::vector<EventJoiner::Run> EventJoiner::find_runs(Channel& channel, const RunFinder& finder,
                                                     Count frames) {
  const std::vector<HitRun> hits = finder.close_hits();
  if (hits.empty() && channel.last_found.empty()) return {};
  if (std::exchange(raised_frames_, frames) != frames)
    raised_ = detector_->thresholds.raised_level(detector_->model, frames);
  std::vector<HitRun> found;
  for (const HitRun& run : finder.with_patches(hits, channel.last_found, raised_)) {
    if (!run.is_patch || !may_join_by_chance(channel, finder, run.places)) {
      found.push_back(run);
      continue;
    }
    const std::span<const HitRun> parts = runs_near(hits, run.places);
    found.insert(found.end(), parts.begin(), parts.end());
  }
  channel.last_found = std::move(found);
  std::vector<Run> runs;
  for (const HitRun& run : channel.last_found) runs.push_back(with_peak(run, finder));
  return runs;
}

EventJoiner::Run EventJoiner::with_peak(const HitRun& found, const RunFinder& finder) const {
  Run run{found.places, found.hits};
  if (run.hits.count == 0) return run;
  double peak = -std::numeric_limits<double>::infinity();
  run.peak_place = run.hits.first;
  for (Count place = run.hits.first; place < run.hits.end(); ++place) {
    const double value = finder.value_at(place);
    if (value > peak) std::tie(peak, run.peak_place) = std::pair(value, place);
  }
  run.peak_power = std::clamp(detector_->power_of(peak), least_power, most_power);
  return run;
}

// Now and then, noise makes a patch between two neighbouring signals. Given enough results, that
// would join all neighbours. So signals that have been apart for a while are joined only by a patch
// with far more evidence, in the bins between and beside them.
bool EventJoiner::may_join_by_chance(const Channel& channel, const RunFinder& finder,
                                     Range patch) const {
  std::vector<Run> settled;
  for (const std::vector<Run>& earlier : channel.recent) {
    std::ranges::copy_if(
        runs_near(earlier, patch), std::back_inserter(settled),
        [this](const Run& run) { return result_ - run.signal->first_result >= settling_results; });
  }
  if (std::ranges::adjacent_find(settled, std::not_equal_to{}, &Run::signal) == settled.end())
    return false;
  std::ranges::sort(settled, {}, [](const Run& run) { return run.places.first; });
  Count evidence = 0;
  Count place = patch.first;
  const Signal* below = nullptr;
  for (const Run& run : settled) {
    if (std::exchange(below, run.signal) != run.signal)
      evidence += finder.evidence_in({place, run.places.first - place}, raised_);
    place = std::max(place, run.places.end());
  }
  evidence += finder.evidence_in({place, patch.end() - place}, raised_);
  return evidence < evidence_to_join_settled;
}

void EventJoiner::attach(Channel& channel, std::vector<Run>& runs,
                         const MarkedResult& result) const {
  for (const std::vector<Run>& earlier : channel.recent) {
    for (Run& run : runs) {
      for (const Run& other : runs_near(earlier, run.places))
        run.signal = join(run.signal, other.signal);
    }
  }
  follow_moves(channel, runs);
  const Count delay = detector_->delay;
  const SampleIndex first_sample = result.samples.first + delay;
  for (Run& run : runs) {
    run.signal =
        run.signal != nullptr
            ? run.signal->whole()
            : &channel.signals.emplace_back(Signal{
                  first_sample, 0, result.dating.after(delay, detector_->sample_rate), result_});
    run.signal->last_result = result_;
    if (run.hits.count > 0) run.signal->end_sample = first_sample + result.samples.count;
  }
}

// A window hides what happens at the ends of a frame. So a signal that changes its frequency can
// vanish from one place and appear at another in the next result, with no hits between the two.
// This finds the signals that have vanished, and offers them the runs that belong to no signal yet.
void EventJoiner::follow_moves(const Channel& channel, std::vector<Run>& runs) {
  if (std::ranges::all_of(runs, [](const Run& run) { return run.signal != nullptr; })) return;
  const auto peaks_in = [](const std::vector<Run>& result) {
    std::unordered_map<const Signal*, double> peaks;
    for (const Run& run : result) {
      if (run.signal == nullptr) continue;
      double& peak = peaks[run.signal->whole()];
      peak = std::max(peak, run.peak_power);
    }
    return peaks;
  };
  auto peaks_now = peaks_in(runs);
  auto peaks_before = peaks_in(channel.recent.front());
  for (const Run& before : channel.recent.front()) {
    // Only its strongest run says where a signal was. The others may be splatter near a neighbour.
    const Signal* signal = before.signal->whole();
    if (before.peak_power == peaks_before[signal] &&
        peaks_now[signal] * most_power_change < before.peak_power)
      follow_move(channel, before, runs);
  }
}

// A new run of about the same power continues the signal in two cases. A keyed signal returns to a
// frequency that it has used before. A sweep, which was new at its last place too, goes on by no
// more than its own width. A steady burst that ends as its neighbour begins does neither.
void EventJoiner::follow_move(const Channel& channel, const Run& before, std::vector<Run>& runs) {
  Signal* signal = before.signal->whole();
  const bool sweeps = std::ranges::none_of(
      runs_near(channel.recent[1], {before.peak_place, 1}), [&before](const Run& older) {
        return older.peak_power * most_power_change >= before.peak_power;
      });
  const Count reach = sweeps ? before.hits.count : 0;
  const Range within_reach{signal->first_place - reach, std::ssize(signal->powers) + 2 * reach};
  const std::span<const Run> near = runs_near(runs, within_reach);
  for (Run& run : std::span(runs).subspan(near.data() - runs.data(), near.size())) {
    const auto [weaker, stronger] = std::minmax(run.peak_power, before.peak_power);
    if (run.signal != nullptr || weaker * most_power_change < stronger) continue;
    const Count gap =
        std::max(run.hits.first - before.hits.end(), before.hits.first - run.hits.end());
    if (gap <= std::min(reach, run.hits.count) ||
        signal->has_dwelt_at(run.peak_place, before.peak_place))
      run.signal = signal;
  }
}

// The one whose onset was told first goes on, or else the older.
EventJoiner::Signal* EventJoiner::join(Signal* one, Signal* other) {
  other = other->whole();
  if (one == nullptr || one->whole() == other) return other;
  one = one->whole();
  const auto rank = [](const Signal* signal) {
    return std::tuple(!signal->id, signal->id, signal->first_result, signal->first_place);
  };
  if (rank(other) < rank(one)) std::swap(one, other);
  other->joined = one;
  one->end_sample = std::max(one->end_sample, other->end_sample);
  const std::span<double> powers = one->powers_at({other->first_place, std::ssize(other->powers)});
  std::ranges::transform(powers, other->powers, powers.begin(), std::plus{});
  if (other->ratio > one->ratio)
    std::tie(one->ratio, one->peak) = std::tie(other->ratio, other->peak);
  if (other->first_result < one->first_result) {
    std::tie(one->first_result, one->first_sample, one->dating) =
        std::tie(other->first_result, other->first_sample, other->dating);
  }
  return one;
}

void EventJoiner::measure(const Run& run, const RunFinder& finder) const {
  if (run.hits.count == 0) return;
  Signal& signal = *run.signal;
  Count place = run.hits.first;
  double noise = 0;
  for (double& sum : signal.powers_at(run.hits)) {
    if (place == run.hits.first || place % Stretches::word_bits == 0) {
      noise = detector_->power_of(finder.noise_at(place));
      noise = noise > least_power ? std::min(noise, most_power) : least_power;
    }
    const double value = finder.value_at(place++);
    if (std::isnan(value)) continue;
    const double power = std::clamp(detector_->power_of(value), least_power, most_power);
    sum += power;
    if (power / noise > signal.ratio)
      std::tie(signal.ratio, signal.peak) = std::pair(power / noise, value);
  }
}

// An onset waits for the next result, in which the scraps that a burst begins with mostly join.
void EventJoiner::tell(Count channel, bool breaks_off, std::vector<Event>& events) {
  std::list<Signal>& signals = channels_[channel].signals;
  const auto is_over = [&](const Signal& signal) {
    return breaks_off || signal.joined != nullptr ||
           result_ - signal.last_result > most_quiet_results;
  };
  for (Signal& signal : signals) {
    if (!signal.id && signal.joined == nullptr && (breaks_off || signal.first_result < result_) &&
        signal.end_sample - signal.first_sample >= detector_->least_samples) {
      signal.id = next_id_++;
      events.push_back(describe(signal, channel));
    }
    if (!signal.id || !is_over(signal)) continue;
    Event& end = events.emplace_back(describe(signal, channel));
    end.has_ended = true;
    end.cut_short = breaks_off && signal.last_result == result_;
    if (signal.joined != nullptr) end.joined = signal.whole()->id;
  }
  signals.remove_if(is_over);
}

Event EventJoiner::describe(const Signal& signal, Count channel) const {
  const std::vector<double>& powers = signal.powers;
  const double total = std::accumulate(powers.begin(), powers.end(), 0.0);
  const auto outside = [total](auto power) {
    Count bins = 0;
    for (double sum = *power; sum < outside_share * total; sum += *++power) ++bins;
    return bins;
  };
  const Count below = outside(powers.begin());
  const Count bins = std::ssize(powers) - below - outside(powers.rbegin());
  auto centre = static_cast<double>(signal.first_place);
  for (std::size_t index = 0; index < powers.size(); ++index)
    centre += static_cast<double>(index) * (powers[index] / total);
  Axis axis = detector_->axis;
  if (!detector_->channel_frequencies.empty())
    axis.start += detector_->channel_frequencies[channel];
  const Count samples = signal.end_sample - signal.first_sample;
  const Range places{signal.first_place + below, bins};
  const auto [low, high] =
      std::minmax({axis.start + axis.step * (static_cast<double>(places.first) - 0.5),
                   axis.start + axis.step * (static_cast<double>(places.end()) - 0.5)});
  return {.id = signal.id.value(),
          .channel = channel,
          .first_sample = signal.first_sample,
          .samples = samples,
          .dating = signal.dating,
          .duration = static_cast<double>(samples) / detector_->sample_rate,
          .places = places,
          .low_frequency = low,
          .high_frequency = high,
          .center_frequency = axis.start + axis.step * centre,
          .level = std::min(-decibel_floor, 10 * std::log10(signal.ratio)),
          .peak = std::min(signal.peak, most_power)};
}

}  // namespace spectrad
