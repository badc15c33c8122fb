// Times a task's upload, compute and download on the GPU, by the host's clock.
#pragma once

#include <array>

#include "pipeline/base/clock.hpp"
#include "pipeline/cuda/handles.hpp"
#include "pipeline/graph/task.hpp"

namespace spectrad {

// An event whose time the host knows. CUDA gives intervals in single precision, so one serves only
// for a while.
class Anchor {
 public:
  static constexpr auto lifetime = std::chrono::seconds(1);

  explicit Anchor(const CudaStream& idle_stream) {
    event_.record(idle_stream);
    while (!event_.has_passed()) {
    }
    at_ = Clock::now();
  }

  bool is_stale() const { return Clock::now() - at_ > lifetime; }
  Count nanoseconds_of(const CudaEvent& later) const {
    return (at_ + to_duration(later.since(event_))).time_since_epoch().count();
  }

 private:
  CudaEvent event_{cudaEventDefault};
  Instant at_;
};

class Stopwatch {
 public:
  enum Part { upload, compute, download };

  // With no anchor it times nothing.
  void reset(std::shared_ptr<const Anchor> anchor, Count stands_for) {
    anchor_ = std::move(anchor);
    stands_for_ = stands_for;
  }

  template <class Enqueue>
  void time(Part part, const CudaStream& stream, Enqueue enqueue) const {
    if (anchor_) laps_.at(part).begun.record(stream);
    enqueue();
    if (anchor_) laps_.at(part).ended.record(stream);
  }

  // Once the task has finished.
  TaskTimes read() const {
    if (!anchor_) return {.stands_for = 0};
    const auto span = [this](Part part) {
      const Count begun = anchor_->nanoseconds_of(laps_.at(part).begun);
      return Range{begun, anchor_->nanoseconds_of(laps_.at(part).ended) - begun};
    };
    return {span(upload), span(compute), span(download), 0, stands_for_};
  }

 private:
  struct Lap {
    CudaEvent begun{cudaEventDefault};
    CudaEvent ended{cudaEventDefault};
  };

  std::shared_ptr<const Anchor> anchor_;
  Count stands_for_ = 0;
  std::array<Lap, 3> laps_;
};

}  // namespace spectrad
