// How devices are watched, and the faults that can be rehearsed on them.
#pragma once

#include <array>
#include <chrono>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "pipeline/base/basics.hpp"

namespace spectrad {

struct WatchdogSettings {
  using Seconds = std::chrono::duration<double>;

  std::optional<Seconds> stall_timeout;     // None to learn it.
  std::optional<Seconds> late_after{0.02};  // None if no work is to be repeated.
  Seconds start_timeout{60};
  Seconds check_every{5};
  Seconds retry_every{10};  // Of a device in quarantine.
  Count quarantine_after = 5;
  std::optional<bool> standby;  // None for GPUs only.
  bool cpu_fallback = false;
  std::vector<std::string> on_quarantine;

  bool operator==(const WatchdogSettings&) const = default;
};

enum class Fault : std::uint8_t { hang, crash, error, wrong_result };

constexpr std::array<std::string_view, 4> fault_names{"hang", "crash", "error", "wrong-result"};

}  // namespace spectrad
