// The periodic line of rates, and the lines for what only shows as a change in the health.
#pragma once

#include "daemon/service/health.hpp"

namespace spectrad {

class RateLog {
 public:
  void update(const Health& health, Seconds interval);

 private:
  void log_rates(const Health& health);

  Health at_last_line_;
  Health previous_;
  bool was_idle_ = true;
  log::Throttle changes_{log::Level::warning};
  log::Throttle non_finite_{log::Level::warning};
  log::Throttle out_of_range_{log::Level::warning};
};

}  // namespace spectrad
