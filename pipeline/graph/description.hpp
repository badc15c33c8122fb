// What a product's results mean: what a reader needs to label them.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "pipeline/graph/axis.hpp"
#include "pipeline/graph/observation.hpp"
#include "pipeline/graph/sample_rate.hpp"
#include "pipeline/graph/table.hpp"

namespace spectrad {

struct Description {
  std::string stream;
  std::string product;
  Precision precision = Precision::single;
  bool complex = false;
  Count channels = 1;
  std::vector<std::string> channel_names;
  std::vector<Axis> axes;
  std::string unit;
  SampleRate sample_rate;
  Count hop = 1;
  std::optional<Count> samples_per_result;  // None if results differ in length.
  std::optional<double> noise_bandwidth;
  bool has_events = false;
  Count span = 1;  // The samples that a frame reads.
  // The usual duration of a result, where lengths differ because results are aligned to UTC, or are
  // made of results that are. Without this or `samples_per_result`, a result takes a whole segment.
  std::optional<double> aligned_seconds;

  std::vector<Axis> channel_axes;  // The last one changes fastest from channel to channel.

  bool has_weights = false;

  // If not 0, the values are signed integers of 1 or 2 bytes. Complex ones then have a last axis
  // for their two parts, and count as real.
  Count integer_bytes = 0;
  Observation observation;
  bool is_conjugated = false;   // Complex values are the conjugates of the sky's: a lower sideband.
  double center_frequency = 0;  // The stream's.
  // By the time that results have reached so many samples past an event's first, it is told of.
  std::optional<Count> event_delay;

  // Calls `visit` with a value of the type that each real has, and returns what that returns.
  template <class Visit>
  auto with_stored_type(Visit visit) const {
    if (integer_bytes > 0) return integer_bytes == 1 ? visit(std::int8_t{}) : visit(std::int16_t{});
    return precision == Precision::single ? visit(float{}) : visit(double{});
  }

  std::string name() const { return stream + "/" + product; }
  std::string dtype() const;         // As NumPy spells it.
  std::vector<Count> shape() const;  // Of one result, channels first.
  Count result_bytes() const;
  Count values() const;            // In one result. A complex value counts once.
  Description of_weights() const;  // They are real, and have the shape of the results.
  // The last axis as one channel has it, with the frequency of its subband or band added. A result
  // of no axes is given one of one place, so that it can be plotted.
  Axis last_axis_of(Count channel) const;

  bool operator==(const Description&) const = default;
};

}  // namespace spectrad
