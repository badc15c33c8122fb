#include "config/watchdog_settings.hpp"

#include "pipeline/base/values.hpp"

namespace spectrad {
namespace {

// Anything shorter would have the watchdog do little else than look.
WatchdogSettings::Seconds as_interval(const Setting& setting) {
  const WatchdogSettings::Seconds interval = as_duration(setting);
  if (interval < std::chrono::milliseconds(10)) setting.expected("10ms or more");
  return interval;
}

std::vector<std::string> as_command(const Setting& setting, const std::filesystem::path& folder) {
  if (setting.items().empty() ||
      (setting.kind == Setting::Kind::text && setting.text.find(' ') != std::string::npos)) {
    setting.expected("a list of a program and its arguments, since no shell splits it");
  }
  std::vector<std::string> words;
  for (const Setting& word : setting.items()) words.push_back(as_text(word));
  if (words.front().find('/') != std::string::npos) words.front() = folder / words.front();
  return words;
}

}  // namespace

WatchdogSettings read_watchdog(const Setting& setting, const std::filesystem::path& folder) {
  const Keys keys(setting, {"stall_timeout", "start_timeout", "check_every", "standby",
                            "quarantine_after", "retry_every", "fallback", "on_quarantine"});
  WatchdogSettings watchdog;
  watchdog.stall_timeout = keys.read("stall_timeout", as_interval);
  watchdog.start_timeout = keys.read("start_timeout", as_interval).value_or(watchdog.start_timeout);
  watchdog.check_every = keys.read("check_every", as_interval).value_or(watchdog.check_every);
  watchdog.retry_every = keys.read("retry_every", as_interval).value_or(watchdog.retry_every);
  watchdog.quarantine_after =
      keys.read("quarantine_after", as_integer, 1, 1000).value_or(watchdog.quarantine_after);
  watchdog.standby = keys.read("standby", as_flag);
  watchdog.cpu_fallback = keys.read("fallback", as_choice, Words{"none", "cpu"}) == 1;
  watchdog.on_quarantine =
      keys.read("on_quarantine", as_command, folder).value_or(watchdog.on_quarantine);
  return watchdog;
}

}  // namespace spectrad
