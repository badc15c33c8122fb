#include "daemon/log/log.hpp"

#include <spdlog/async.h>
#include <spdlog/sinks/stdout_color_sinks.h>
#include <spdlog/spdlog.h>

#include <array>
#include <utility>

#include "pipeline/plan/text.hpp"

namespace spectrad::log {
namespace {

spdlog::level::level_enum translate(Level level) {
  constexpr std::array levels{spdlog::level::debug, spdlog::level::info, spdlog::level::warn,
                              spdlog::level::err, spdlog::level::off};
  return levels.at(static_cast<std::size_t>(level));
}

}  // namespace

void start(Style style, Level level) {
  spdlog::drop("spectrad");
  if (style == Style::service) {
    spdlog::set_default_logger(
        spdlog::create_async_nb<spdlog::sinks::stderr_color_sink_mt>("spectrad"));
    spdlog::set_pattern("%Y-%m-%dT%H:%M:%S.%eZ %^%-7l%$ %v", spdlog::pattern_time_type::utc);
  } else {
    spdlog::set_default_logger(spdlog::stderr_color_mt("spectrad"));
    spdlog::set_pattern("spectrad: %^%l%$: %v");
  }
  spdlog::set_level(translate(level));
}

void stop() {
  spdlog::shutdown();
}

void write(Level level, std::string_view text) {
  spdlog::log(translate(level), std::string_view(printable(text)));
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
