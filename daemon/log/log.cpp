#include "daemon/log/log.hpp"

#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <deque>
#include <nlohmann/json.hpp>
#include <utility>

#include "daemon/log/stderr_queue.hpp"
#include "pipeline/base/text.hpp"

namespace spectrad::log {
namespace {

constexpr std::size_t most_events = 50;
constexpr auto flush_timeout = std::chrono::seconds(2);

struct State {
  std::atomic<Style> style = Style::command;
  std::atomic<Level> level = Level::off;
  std::atomic<StderrQueue*> queue = nullptr;  // Made when a style first needs it.
  std::mutex mutex;                           // For `events`. Nobody writes while holding it.
  std::deque<Event> events;
};

// It is never destroyed, since a thread that was left behind on a hung disk may log during `exit`.
State& state() {
  static auto* const only = new State;
  return *only;
}

// systemd names the journal's stream, which stderr need not be any more.
bool goes_to_journal() {
  static const bool goes = [] {
    const char* stream = std::getenv("JOURNAL_STREAM");
    struct stat status {};
    return stream != nullptr && ::fstat(STDERR_FILENO, &status) == 0 &&
           stream == fmt::format("{}:{}", status.st_dev, status.st_ino);
  }();
  return goes;
}

std::string json_line(const Event& event) {
  const nlohmann::ordered_json line{
      {"time", event.time.iso()}, {"level", name_of(event.level)}, {"message", event.text}};
  return line.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
}

bool has_colours() {
  static const bool has = [] {
    const char* terminal = std::getenv("TERM");
    return ::isatty(STDERR_FILENO) != 0 && terminal != nullptr &&
           std::string_view(terminal) != "dumb";
  }();
  return has;
}

std::string line_of(const Event& event, Style style) {
  constexpr std::array priorities{"<7>", "<6>", "<4>", "<3>"};
  constexpr std::array colours{"36", "32", "33;1", "31;1"};
  const auto index = static_cast<std::size_t>(event.level);
  const std::string text = style == Style::json ? json_line(event) : event.text;
  if (goes_to_journal()) return priorities.at(index) + text + '\n';
  if (style == Style::json) return text + '\n';
  std::string level = fmt::format("{:{}}", name_of(event.level), style == Style::command ? 1 : 7);
  if (has_colours()) level = fmt::format("\x1b[{}m{}\x1b[m", colours.at(index), level);
  if (style == Style::command) return fmt::format("spectrad: {}: {}\n", level, text);
  return fmt::format("{}Z {} {}\n", event.time.iso().substr(0, 23), level, text);
}

std::string loss_notice(Count lines) {
  return line_of({Timestamp::now(), Level::warning,
                  fmt::format("the log was not read, and lost {} here", plural(lines, "line"))},
                 state().style);
}

void emit(const Event& event) {
  const State& log = state();
  if (event.level < log.level) return;
  if (const Style style = log.style; style == Style::command) {
    write_to_stderr(line_of(event, style));
  } else {
    log.queue.load()->push(line_of(event, style));
  }
}

}  // namespace

std::string_view name_of(Level level) {
  return std::array{"debug", "info", "warning", "error"}.at(static_cast<std::size_t>(level));
}

void start(Style style, Level level) {
  State& log = state();
  if (style != Style::command && log.queue == nullptr) log.queue = new StderrQueue(loss_notice);
  log.style = style;
  log.level = level;
}

void stop() {
  if (StderrQueue* queue = state().queue) queue->flush_by(Clock::now() + flush_timeout);
}

Count lines_lost() {
  const StderrQueue* queue = state().queue;
  return queue != nullptr ? queue->lines_lost() : 0;
}

int stderr_for_children() {
  const StderrQueue* queue = state().queue;
  return queue != nullptr && queue->inlet() >= 0 ? queue->inlet() : STDERR_FILENO;
}

void write(Level level, std::string_view text) {
  const Event event{Timestamp::now(), level, printable(text)};
  State& log = state();
  {
    const std::scoped_lock lock(log.mutex);
    log.events.push_back(event);
    if (log.events.size() > most_events) log.events.pop_front();
  }
  emit(event);
}

void routine(std::string_view text) {
  emit({Timestamp::now(), Level::info, printable(text)});
}

std::vector<Event> recent_events() {
  const std::scoped_lock lock(state().mutex);
  return {state().events.begin(), state().events.end()};
}

bool Throttle::admit() {
  constexpr auto cost = std::chrono::seconds(5);
  constexpr int burst = 10;
  const auto now = std::chrono::steady_clock::now();
  paid_until_ = std::max(paid_until_, now);
  if (paid_until_ - now > (burst - 1) * cost) {
    ++left_out_;
    return false;
  }
  paid_until_ += cost;
  return true;
}

void Throttle::emit(std::string_view text) {
  if (left_out_ == 0) return write(level_, text);
  write(level_,
        fmt::format("{} ({} like it left out)", text, plural(std::exchange(left_out_, 0), "line")));
}

}  // namespace spectrad::log
