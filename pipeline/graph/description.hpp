// What a product's results mean: what a reader needs to label them.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "pipeline/graph/program.hpp"
#include "pipeline/graph/sample_rate.hpp"

namespace spectrad {

// Its values are numpy.roll(start + step * arange(size), roll).
struct Axis {
  std::string name;
  std::string unit;
  Count size = 0;
  double start = 0;
  double step = 1;
  Count roll = 0;

  double value(Count index) const;

  bool operator==(const Axis&) const = default;
};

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

  std::string name() const { return stream + "/" + product; }
  std::string dtype() const;         // As NumPy spells it.
  std::vector<Count> shape() const;  // Of one result, channels first.
  Count result_bytes() const;

  bool operator==(const Description&) const = default;
};

}  // namespace spectrad
