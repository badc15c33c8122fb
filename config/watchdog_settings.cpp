#include "config/watchdog_settings.hpp"

#include "pipeline/base/text.hpp"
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

const OptionTable& watchdog_options() {
  using namespace value_type;
  static const OptionTable table{
      {"stall_timeout", duration(), "",
       "How long a worker's oldest task may take, if that is not to be learnt."},
      {"late_after", any_of({choice({"never"}), duration()}, "a duration, or never"), "20ms",
       "The least time after which a late worker's tasks are also given to another."},
      {"start_timeout", duration(), "60s",
       "How long a worker may take to make its plans and pass its first check."},
      {"check_every", duration(), "5s",
       "How often each worker is given a block whose answer is known."},
      {"standby", flag(), "",
       "Keeps a second worker ready on each device, as is the default for GPUs."},
      {"quarantine_after", integer(1, 1000), "5",
       "A device is put in quarantine after this many failures in a row."},
      {"retry_every", duration(), "10s", "How often a device in quarantine is tried again."},
      {"fallback", choice({"none", "cpu"}), "none",
       "With cpu, a CPU worker serves while no GPU can."},
      {"on_quarantine", list_of(text(), "a program and its arguments"), "",
       "A command that is run, without a shell, when a device enters quarantine."}};
  return table;
}

WatchdogSettings read_watchdog(const Setting& setting, const std::filesystem::path& folder) {
  const Options keys(setting, watchdog_options());
  WatchdogSettings watchdog;
  watchdog.stall_timeout = keys.read("stall_timeout", as_interval);
  const Setting late_after = keys.value("late_after");
  watchdog.late_after = lower_case(late_after.text) == "never"
                            ? std::nullopt
                            : std::optional(as_interval(late_after));
  watchdog.start_timeout = as_interval(keys.value("start_timeout"));
  watchdog.check_every = as_interval(keys.value("check_every"));
  watchdog.retry_every = as_interval(keys.value("retry_every"));
  watchdog.quarantine_after = keys.integer("quarantine_after");
  watchdog.standby = keys.read("standby", as_flag);
  watchdog.cpu_fallback = keys.choice("fallback") == 1;
  watchdog.on_quarantine =
      keys.read("on_quarantine", as_command, folder).value_or(watchdog.on_quarantine);
  return watchdog;
}

}  // namespace spectrad
