// A block whose result is known, to catch a device that answers wrongly or not at all.
#pragma once

#include <span>

#include "daemon/engine/work.hpp"

namespace spectrad {

// It is a stream like any other to a worker, and takes every step that a real one does: upload,
// unpacking, window, transform, power, average and download.
class KnownAnswer {
 public:
  static const KnownAnswer& get();

  const RingPlan& plan() const { return plan_; }
  std::span<const std::int16_t> samples() const { return samples_; }
  std::span<const float> answer() const { return answer_; }

  Work work() const;
  bool is_right(const Part& part) const;

 private:
  KnownAnswer();

  RingPlan plan_;
  std::vector<std::int16_t> samples_;
  std::vector<float> answer_;
};

}  // namespace spectrad
