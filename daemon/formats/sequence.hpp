// Lines up the segments of several files. Where a file continues the one before it, the two
// segments that meet become one. Where it has no time and its recorder's count is later, the
// samples between them are a gap.
#pragma once

#include "daemon/formats/sample_file.hpp"

namespace spectrad {

// Of all the gaps in an input together. JSON counts exactly up to here.
constexpr Count most_missing_samples = Count{1} << 53;

// True if a recorder's `time` is so near to when a sample was `due` that none is missing.
bool is_on_time(Timestamp time, Timestamp due, double sample_rate);

class Sequence {
 public:
  // `segments` are the file's, or stand in for them. Throws Refusal past the limit of the gaps.
  void append(const SampleFile& file, const std::vector<std::shared_ptr<Recording>>& segments);

  std::vector<std::shared_ptr<Recording>> segments() const;

 private:
  bool is_continued_by(const SampleFile& file) const;
  std::optional<Count> gap_before(const SampleFile& file) const;

  std::vector<std::vector<std::shared_ptr<Recording>>> parts_;  // Of each segment.
  std::map<std::string, std::string> last_keys_;
  std::optional<double> last_rate_;
  Joint end_;
  Count missing_ = 0;
};

}  // namespace spectrad
