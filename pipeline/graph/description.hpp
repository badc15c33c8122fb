// What a product's results mean: what a reader needs to label them.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "pipeline/graph/axis.hpp"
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

  std::string name() const { return stream + "/" + product; }
  std::string dtype() const;         // As NumPy spells it.
  std::vector<Count> shape() const;  // Of one result, channels first.
  Count result_bytes() const;
  Description of_weights() const;  // They are real, and have the shape of the results.
  // The last axis as one channel has it, with the frequency of its subband or band added. A result
  // of no axes is given one of one place, so that it can be plotted.
  Axis last_axis_of(Count channel) const;

  bool operator==(const Description&) const = default;
};

}  // namespace spectrad
