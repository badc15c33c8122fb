// Says how much of a recording to read at a time, and keeps it to the pace of its sample rate.
#pragma once

#include <algorithm>
#include <span>

#include "daemon/formats/recording.hpp"
#include "pipeline/base/clock.hpp"
#include "pipeline/graph/input_signal.hpp"

namespace spectrad {

class Pacer {
 public:
  Pacer(const InputSignal& signal, bool realtime)
      : bytes_per_second_(realtime ? signal.sample_rate * signal.layout.bytes_per_sample() : 0) {}

  Count step_bytes() const {
    if (bytes_per_second_ == 0) return step_bytes_;
    return static_cast<Count>(
        std::clamp(bytes_per_second_ * step_seconds, 1.0, static_cast<double>(step_bytes_)));
  }

  // Samples are seen only when their read returns, so no read may take long. While they are quick
  // they grow, which lets several threads share one.
  std::optional<Count> read(Recording& recording, std::span<std::byte> room) {
    const Instant start = Clock::now();
    const std::optional<Count> bytes = recording.read(room);
    const double seconds = Seconds(Clock::now() - start).count();
    if (seconds > step_seconds) step_bytes_ = std::max(step_bytes_ / 2, MiB);
    if (seconds < step_seconds / 4 && bytes == step_bytes_)
      step_bytes_ = std::min(2 * step_bytes_, 32 * MiB);
    return bytes;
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
  Count step_bytes_ = MiB;
  Instant due_;
  Duration slipped_{};
  bool started_ = false;
};

}  // namespace spectrad
