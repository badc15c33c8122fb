// The log on stderr, and a throttle for lines that could repeat.
#pragma once

#include <fmt/core.h>

#include <chrono>
#include <string_view>
#include <vector>

#include "pipeline/base/timestamp.hpp"

namespace spectrad::log {

enum class Level { debug, info, warning, error, off };

enum class Style {
  service,  // Dated lines, written by a thread of their own so that a full pipe stops no work.
  json,     // The same, each as an object.
  command,  // Plain lines, written at once.
};

struct Event {
  Timestamp time;
  Level level;
  std::string text;
};

std::string_view name_of(Level level);

// In the journal, a line has its priority in front, and no date. The main thread may call it again,
// and it never waits for stderr.
void start(Style style, Level level);
void stop();  // Writes what is still queued, but gives up after two seconds.

Count lines_lost();  // Because stderr was not read, or refused them.

// A descriptor for a child process to have as its stderr. In the daemon it leads into the log's
// queue, so that the child is not held up either.
int stderr_for_children();

// Control characters are escaped, so that one call is always one line.
void write(Level level, std::string_view text);

void routine(std::string_view text);  // Information that is no event.
std::vector<Event> recent_events();   // Whatever the level.

template <class... Arguments>
void info(fmt::format_string<Arguments...> format, Arguments&&... arguments) {
  write(Level::info, fmt::format(format, std::forward<Arguments>(arguments)...));
}

template <class... Arguments>
void warning(fmt::format_string<Arguments...> format, Arguments&&... arguments) {
  write(Level::warning, fmt::format(format, std::forward<Arguments>(arguments)...));
}

template <class... Arguments>
void error(fmt::format_string<Arguments...> format, Arguments&&... arguments) {
  write(Level::error, fmt::format(format, std::forward<Arguments>(arguments)...));
}

// Lets a burst of lines through, then one every few seconds, which says how many were left out.
// For one thread at a time.
class Throttle {
 public:
  explicit Throttle(Level level) : level_(level) {}

  template <class... Arguments>
  void operator()(fmt::format_string<Arguments...> format, Arguments&&... arguments) {
    if (admit()) emit(fmt::format(format, std::forward<Arguments>(arguments)...));
  }

 private:
  bool admit();
  void emit(std::string_view text);

  Level level_;
  std::chrono::steady_clock::time_point paid_until_;
  Count left_out_ = 0;
};

}  // namespace spectrad::log
