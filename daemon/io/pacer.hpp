// Keeps a recording to the pace of its sample rate.
#pragma once

#include <algorithm>
#include <span>

#include "pipeline/base/clock.hpp"
#include "pipeline/graph/input_signal.hpp"

namespace spectrad {

class Pacer {
 public:
  Pacer(const InputSignal& signal, bool realtime)
      : bytes_per_second_(realtime ? signal.sample_rate * signal.layout.bytes_per_sample() : 0) {}

  // As much of `room` as should be read in one step.
  std::span<std::byte> step(std::span<std::byte> room) const {
    if (bytes_per_second_ == 0) return room;
    return room.first(static_cast<std::size_t>(
        std::clamp(bytes_per_second_ * step_seconds, 1.0, static_cast<double>(room.size()))));
  }

  // When a live source would have made these bytes too.
  Instant due(Count bytes) {
    if (bytes_per_second_ == 0) return {};
    // After a long hold-up the signal goes on from now, and does not race to catch up.
    const Instant now = Clock::now();
    const Instant earliest = now - std::chrono::seconds(started_ ? 1 : 0);
    if (started_ && due_ < earliest) slipped_ += earliest - due_;
    due_ = std::max(due_, earliest);
    started_ = true;
    due_ += to_duration(Seconds(static_cast<double>(bytes) / bytes_per_second_));
    if (due_ >= now) slipped_ = {};
    return due_;
  }

  // The time that has been lost since the recording last kept its pace.
  Duration slipped() const { return slipped_; }

 private:
  static constexpr double step_seconds = 0.01;

  double bytes_per_second_;
  Instant due_;
  Duration slipped_{};
  bool started_ = false;
};

}  // namespace spectrad
