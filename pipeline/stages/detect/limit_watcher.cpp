#include "pipeline/stages/detect/limit_watcher.hpp"

#include <algorithm>
#include <cmath>
#include <list>

#include "pipeline/graph/program.hpp"
#include "pipeline/stages/detect/hit_runs.hpp"

namespace spectrad::stages {
namespace {

// A place is *on* from when it passes its limit until it falls below that by the hysteresis. An
// excursion is the places that are on and lie together, from one result to the next. Each band is
// an excursion of its own.
class LimitWatcher final : public EventFinder {
 public:
  explicit LimitWatcher(Count first_id) : next_id_(first_id) {}

  void take(const EventRule& rule, const MarkedResult& result,
            std::vector<Event>& events) override {
    if (&rule != rule_.get())
      rule_ = std::static_pointer_cast<const LimitRule>(rule.shared_from_this());
    channels_.resize(result.rows.size());
    for (Count index = 0; index < std::ssize(channels_); ++index) {
      const std::byte* values = result.rows[index].values;
      const std::vector<Run> runs = rule_->precision == Precision::single
                                        ? find_runs(index, reinterpret_cast<const float*>(values))
                                        : find_runs(index, reinterpret_cast<const double*>(values));
      follow(index, runs, result);
      tell(channels_[index], false, events);
    }
  }

  void end_all(std::vector<Event>& events) override {
    for (Channel& channel : channels_) tell(channel, true, events);
    channels_.clear();
  }

  Count next_id() const override { return next_id_; }

 private:
  struct Excursion {
    Event event;
    bool is_told = false;
    bool goes_on = true;
    Excursion* joined = nullptr;

    Excursion* whole() {
      Excursion* last = this;
      while (last->joined != nullptr) last = last->joined;
      return last;
    }
  };

  struct Run {
    Range places;
    Count worst_place = 0;  // Which is furthest over its limit,
    double worst_value = 0;
    double excess = 0;  // by so many dB.
    Excursion* excursion = nullptr;
  };

  struct Channel {
    std::vector<bool> is_on;
    std::vector<Run> runs;  // Of the last result.
    std::list<Excursion> excursions;
  };

  // So many places may lie between two that belong together.
  Count reach() const { return rule_->axis.edges.empty() ? RunFinder::most_quiet_bins : -1; }

  double excess_of(double value, double limit) const {
    const double excess =
        rule_->decibels == 0 ? value - limit : rule_->decibels * std::log10(value / limit);
    return std::clamp(excess, decibel_floor, -decibel_floor);
  }

  // A missing value changes nothing.
  template <class Real>
  std::vector<Run> find_runs(Count index, const Real* values) {
    Channel& channel = channels_[index];
    const std::span<const double> limits = rule_->limits(index);
    const Count size = std::ssize(limits);
    int passes = 0;
    for (Count at = 0; at < size; ++at) passes |= values[at] > limits[at] ? 1 : 0;
    if (passes == 0 && channel.runs.empty()) return {};

    channel.is_on.resize(size);
    std::vector<Run> runs;
    for (Count place = 0; place < size; ++place) {
      const Count at = (place + rule_->axis.roll) % size;
      const double value = values[at];
      if (!(value > limits[at]) && !channel.is_on[place]) continue;
      const double excess = std::isnan(value) ? decibel_floor : excess_of(value, limits[at]);
      channel.is_on[place] = !(value <= limits[at]) || excess > -rule_->hysteresis;
      if (!channel.is_on[place]) continue;
      if (runs.empty() || place - runs.back().places.end() > reach())
        runs.push_back({{place, 0}, place, value, excess});
      Run& run = runs.back();
      run.places.count = place + 1 - run.places.first;
      if (excess > run.excess) run = {run.places, place, value, excess};
    }
    return runs;
  }

  void follow(Count index, std::vector<Run> runs, const MarkedResult& result) {
    Channel& channel = channels_[index];
    for (Excursion& excursion : channel.excursions) excursion.goes_on = false;
    auto first = channel.runs.begin();
    for (Run& run : runs) {
      while (first != channel.runs.end() && run.places.first - first->places.end() > reach())
        ++first;
      for (auto earlier = first;
           earlier != channel.runs.end() && earlier->places.first - run.places.end() <= reach();
           ++earlier)
        run.excursion = merged(run.excursion, earlier->excursion->whole());
      const SampleIndex start = result.samples.first + rule_->delay;
      if (run.excursion == nullptr) {
        run.excursion = &channel.excursions.emplace_back(
            Excursion{{.channel = index,
                       .first_sample = start,
                       .dating = result.dating.after(rule_->delay, rule_->sample_rate),
                       .places = run.places,
                       .level = 2 * decibel_floor}});
      }
      run.excursion->goes_on = true;
      widen(run.excursion->event,
            {.first_sample = start,
             .samples = result.samples.count,
             .places = run.places,
             .center_frequency = frequency_at(index, run.worst_place),
             .level = run.excess,
             .peak = std::min<double>(run.worst_value, std::numeric_limits<double>::max())});
    }
    for (Run& run : runs) run.excursion = run.excursion->whole();
    channel.runs = std::move(runs);
  }

  // The one that has been told of goes on, or else the older.
  Excursion* merged(Excursion* one, Excursion* other) const {
    if (one == nullptr || one == other) return other;
    const auto rank = [](const Excursion* each) {
      return std::pair(!each->is_told, each->event.first_sample);
    };
    if (rank(other) < rank(one)) std::swap(one, other);
    other->joined = one;
    widen(one->event, other->event);
    return one;
  }

  void widen(Event& event, const Event& more) const {
    const SampleIndex end =
        std::max(event.first_sample + event.samples, more.first_sample + more.samples);
    if (more.first_sample < event.first_sample)
      std::tie(event.first_sample, event.dating) = std::tie(more.first_sample, more.dating);
    event.samples = end - event.first_sample;
    event.duration = static_cast<double>(event.samples) / rule_->sample_rate;
    const Count first = std::min(event.places.first, more.places.first);
    event.places = {first, std::max(event.places.end(), more.places.end()) - first};
    if (more.level > event.level)
      std::tie(event.level, event.peak, event.center_frequency) =
          std::tie(more.level, more.peak, more.center_frequency);

    const Axis& axis = rule_->axis;
    event.is_over_mask = true;
    if (axis.edges.empty()) {
      std::tie(event.low_frequency, event.high_frequency) =
          std::minmax({frequency_at(event.channel, first) - axis.step / 2,
                       frequency_at(event.channel, event.places.end() - 1) + axis.step / 2});
    } else {
      event.low_frequency = offset_of(event.channel) + axis.edges[first].first;
      event.high_frequency = offset_of(event.channel) + axis.edges[first].second;
      event.band = axis.labels[first];
    }
  }

  double offset_of(Count channel) const {
    return rule_->channel_frequencies.empty() ? 0 : rule_->channel_frequencies[channel];
  }

  double frequency_at(Count channel, Count place) const {
    return offset_of(channel) + rule_->axis.value((place + rule_->axis.roll) % rule_->axis.size);
  }

  void tell(Channel& channel, bool breaks_off, std::vector<Event>& events) {
    const auto is_over = [breaks_off](const Excursion& each) {
      return breaks_off || !each.goes_on || each.joined != nullptr;
    };
    for (Excursion& each : channel.excursions) {
      if (!each.is_told && !is_over(each) && each.event.samples >= rule_->least_samples) {
        each.is_told = true;
        each.event.id = next_id_++;
        events.push_back(each.event);
      }
      if (!each.is_told || !is_over(each)) continue;
      Event& end = events.emplace_back(each.event);
      end.has_ended = true;
      end.cut_short = breaks_off;
      if (each.joined != nullptr) end.joined = each.whole()->event.id;
    }
    channel.excursions.remove_if(is_over);
  }

  std::shared_ptr<const LimitRule> rule_;
  std::vector<Channel> channels_;
  Count next_id_;
};

}  // namespace

std::unique_ptr<EventFinder> LimitRule::start(Count first_id) const {
  return std::make_unique<LimitWatcher>(first_id);
}

std::span<const double> LimitRule::limits(Count channel) const {
  return std::span(*levels).subspan(std::ssize(*levels) > axis.size ? channel * axis.size : 0,
                                    axis.size);
}

}  // namespace spectrad::stages
