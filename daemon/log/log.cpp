#include "daemon/log/log.hpp"

#include <spdlog/async.h>
#include <spdlog/sinks/stdout_color_sinks.h>
#include <spdlog/spdlog.h>
#include <sys/stat.h>

#include <array>
#include <deque>
#include <nlohmann/json.hpp>
#include <utility>

#include "pipeline/plan/text.hpp"

namespace spectrad::log {
namespace {

constexpr std::size_t most_events = 50;

struct State {
  std::mutex mutex;
  Style style = Style::command;
  Level level = Level::warning;
  std::shared_ptr<spdlog::logger> logger;
  std::deque<Event> events;
};

State& state() {
  static State only;
  return only;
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

void emit(const State& log, const Event& event) {
  if (event.level < log.level || !log.logger) return;
  constexpr std::array levels{spdlog::level::debug, spdlog::level::info, spdlog::level::warn,
                              spdlog::level::err};
  constexpr std::array priorities{"<7>", "<6>", "<4>", "<3>"};
  const auto index = static_cast<std::size_t>(event.level);
  log.logger->log(levels.at(index), "{}{}", goes_to_journal() ? priorities.at(index) : "",
                  log.style == Style::json ? json_line(event) : event.text);
}

}  // namespace

std::string_view name_of(Level level) {
  return std::array{"debug", "info", "warning", "error"}.at(static_cast<std::size_t>(level));
}

void start(Style style, Level level) {
  State& log = state();
  const std::scoped_lock lock(log.mutex);
  log.style = style;
  log.level = level;
  spdlog::drop("spectrad");
  log.logger = style == Style::command
                   ? spdlog::stderr_color_mt("spectrad")
                   : spdlog::create_async_nb<spdlog::sinks::stderr_color_sink_mt>("spectrad");
  const char* pattern =
      style == Style::command ? "spectrad: %^%l%$: %v" : "%Y-%m-%dT%H:%M:%S.%eZ %^%-7l%$ %v";
  log.logger->set_pattern(style == Style::json || goes_to_journal() ? "%v" : pattern,
                          spdlog::pattern_time_type::utc);
  log.logger->set_level(spdlog::level::debug);
}

void stop() {
  const std::scoped_lock lock(state().mutex);
  state().logger.reset();
  spdlog::shutdown();
}

void write(Level level, std::string_view text) {
  State& log = state();
  const std::scoped_lock lock(log.mutex);
  emit(log, log.events.emplace_back(Event{Timestamp::now(), level, printable(text)}));
  if (log.events.size() > most_events) log.events.pop_front();
}

void routine(std::string_view text) {
  const std::scoped_lock lock(state().mutex);
  emit(state(), {Timestamp::now(), Level::info, printable(text)});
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
