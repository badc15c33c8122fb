// One line on a terminal that shows how far a command has come. Elsewhere it prints nothing.
#pragma once

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <optional>

#include "pipeline/base/clock.hpp"
#include "pipeline/base/text.hpp"

namespace spectrad {

class ProgressBar {
 public:
  ProgressBar(std::optional<Count> total_samples, bool quiet)
      : total_(total_samples), shown_(!quiet && ::isatty(STDERR_FILENO) != 0) {}
  ProgressBar(const ProgressBar&) = delete;
  ProgressBar& operator=(const ProgressBar&) = delete;
  ~ProgressBar() { clear(); }

  Seconds elapsed() const { return Clock::now() - started_; }

  void show(Count samples) {
    if (!shown_ || Clock::now() < next_) return;
    next_ = Clock::now() + std::chrono::milliseconds(100);
    // A job in the background leaves the prompt alone.
    if (const pid_t front = ::tcgetpgrp(STDERR_FILENO); front > 0 && front != ::getpgrp()) return;
    const auto done = static_cast<double>(samples);
    std::string line =
        fmt::format("{}, {}", format_si(done, "S"), format_si(done / elapsed().count(), "S/s"));
    if (total_ > 0 && samples > 0) {
      constexpr int width = 30;
      const double share = std::min(1.0, done / static_cast<double>(*total_));
      line = fmt::format("[{:<{}}] {:3.0f}%  {}, {:.0f} s left",
                         std::string(static_cast<int>(share * width), '#'), width, 100 * share,
                         line, elapsed().count() * (1 - share) / share);
    }
    // The cursor goes back to the start, so that a log line overwrites the bar.
    fmt::print(stderr, "{}\x1b[K\r", line);
  }

  void clear() const {
    if (shown_) std::fputs("\x1b[K", stderr);
  }

 private:
  std::optional<Count> total_;
  bool shown_;
  Instant started_ = Clock::now();
  Instant next_;
};

}  // namespace spectrad
