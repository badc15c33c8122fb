// Joins the hits that devices have marked, result after result, into events.
#pragma once

#include <array>
#include <list>

#include "pipeline/stages/detect/hit_runs.hpp"

namespace spectrad {

class EventJoiner final : public EventFinder {
 public:
  // Runs at the same places belong together unless more results than this lie between them.
  static constexpr Count most_quiet_results = 1;

  explicit EventJoiner(Count first_id) : next_id_(first_id) {}

  void take(const EventRule& rule, const MarkedResult& result, std::vector<Event>& events) override;
  void end_all(std::vector<Event>& events) override;
  Count next_id() const override { return next_id_; }

 private:
  struct Signal {
    SampleIndex first_sample = 0;
    SampleIndex end_sample = 0;
    Dating dating;
    Count first_result = 0;
    Count last_result = 0;  // In which it had hits, or lingered as a patch.
    Count first_place = 0;
    std::vector<double> powers;  // Of its hits, summed over time, from that place on.
    double ratio = 0;            // The greatest of a hit to the noise,
    double peak = 0;             // and that hit's value.
    std::optional<Count> id;     // Once its onset is told.
    Signal* joined = nullptr;    // It has turned out to be part of this one.

    std::span<double> powers_at(Range places);
    bool has_dwelt_at(Count place, Count usual_place) const;
    Signal* whole();
  };

  struct Run {
    Range places;
    Range hits;
    Count peak_place = 0;   // Of its strongest hit,
    double peak_power = 0;  // and that hit's power. It is 0 without hits.
    Signal* signal = nullptr;
  };

  struct Channel {
    std::list<Signal> signals;                                    // The oldest first.
    std::array<std::vector<Run>, most_quiet_results + 1> recent;  // The last result's first.
    std::vector<HitRun> last_found;  // The last result's runs, whose patches may linger.
  };

  std::vector<Run> find_runs(Channel& channel, const RunFinder& finder, Count frames);
  bool may_join_by_chance(const Channel& channel, const RunFinder& finder, Range patch) const;
  Run with_peak(const HitRun& found, const RunFinder& finder) const;
  void attach(Channel& channel, std::vector<Run>& runs, const MarkedResult& result) const;
  static void follow_moves(const Channel& channel, std::vector<Run>& runs);
  static void follow_move(const Channel& channel, const Run& before, std::vector<Run>& runs);
  void measure(const Run& run, const RunFinder& finder) const;
  static Signal* join(Signal* one, Signal* other);
  void tell(Count channel, bool breaks_off, std::vector<Event>& events);
  Event describe(const Signal& signal, Count channel) const;

  std::shared_ptr<const Detector> detector_;  // That the last result was marked by.
  std::vector<Channel> channels_;
  FromMedian raised_;  // It is slow to find, so it is kept for results of `raised_frames_` frames.
  Count raised_frames_ = 0;
  Count result_ = 0;
  Count next_id_;
};

}  // namespace spectrad
