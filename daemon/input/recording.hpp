// Samples that can be read at any pace, such as a file's or a test signal's, and a way to pace
// them.
#pragma once

#include <algorithm>
#include <optional>
#include <span>
#include <string>

#include "pipeline/plan/clock.hpp"
#include "pipeline/plan/signal.hpp"

namespace spectrad {

class Recording {
 public:
  virtual ~Recording() = default;

  virtual std::string name() const = 0;
  virtual std::optional<Count> size() const = 0;  // In bytes, where that is known.

  // None at the end. It returns soon even if nothing came, so that the caller can be stopped.
  virtual std::optional<Count> read(std::span<std::byte> room) = 0;

  // Only where the size is known.
  virtual void rewind() = 0;
};

class Pacer {
 public:
  Pacer(const Signal& signal, bool realtime)
      : bytes_per_second_(
            realtime ? signal.sample_rate * static_cast<double>(signal.layout.sample_bytes()) : 0) {
  }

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
    due_ = std::max(due_, Clock::now() - std::chrono::seconds(started_ ? 1 : 0));
    started_ = true;
    due_ += to_duration(Seconds(static_cast<double>(bytes) / bytes_per_second_));
    return due_;
  }

 private:
  static constexpr double step_seconds = 0.01;

  double bytes_per_second_;
  Instant due_;
  bool started_ = false;
};

}  // namespace spectrad
