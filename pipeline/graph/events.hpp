// The second half of a stage that finds events. Devices see blocks in any order, so they can only
// leave marks beside each result. The daemon sees results in order, and gives them to an
// EventFinder on the engine's thread.
#pragma once

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "pipeline/graph/dating.hpp"

namespace spectrad {

// A signal, as far as it is known at its onset or at its end.
struct Event {
  Count id = 0;
  Count channel = 0;
  SampleIndex first_sample = 0;
  Count samples = 0;
  Dating dating;
  double duration = 0;
  Range places;  // Its bins, in the order of the axis's steps.
  double low_frequency = 0;
  double high_frequency = 0;
  double center_frequency = 0;
  double level = 0;  // In dB over the noise, or over a mask.
  double peak = 0;   // In the unit of the results.
  bool is_over_mask = false;
  bool has_ended = false;
  bool cut_short = false;                                // By a break in the results.
  std::optional<Count> joined;                           // It goes on as a part of that event.
  std::vector<std::pair<const char*, double>> measures;  // That only some stages have, by name.
  std::string band;  // Its name, where the results are levels of bands.
};

// One channel of one result, with the marks that a device has left beside it.
struct MarkedRow {
  const std::byte* values;
  const std::byte* marks;
};

struct MarkedResult {
  Range samples;  // Of the stream, from its first to where the next result begins.
  Dating dating;
  Count frames = 0;
  std::span<const MarkedRow> rows;
};

class EventRule;

// It remembers the events that are still going on.
class EventFinder {
 public:
  virtual ~EventFinder() = default;

  // Takes the next result, and adds to `events` what that shows. `rule` is the one that the result
  // was marked by. It differs from the finder's first rule only in its live parameters.
  virtual void take(const EventRule& rule, const MarkedResult& result,
                    std::vector<Event>& events) = 0;

  // The results break off here.
  virtual void end_all(std::vector<Event>& events) = 0;

  virtual Count next_id() const = 0;
};

// What the stage has planned. It is part of the product's plan, but does not go to the workers.
class EventRule : public std::enable_shared_from_this<EventRule> {
 public:
  virtual ~EventRule() = default;
  virtual std::unique_ptr<EventFinder> start(Count first_id) const = 0;

  virtual Count shortest_event() const { return 0; }  // In samples.

  // The fixed level of each value of a channel, as they are stored, if it has any. It is for
  // display.
  virtual std::span<const double> limits(Count /*channel*/) const { return {}; }
};

}  // namespace spectrad
