// The periodic line of rates, and the lines for what only shows as a change in the health.
#pragma once

#include "config/config.hpp"
#include "daemon/service/health.hpp"

namespace spectrad {

// The precision that a warning's advice starts from: the product's, or else the stream's lowest.
Precision precision_of(const Config& config, const std::string& stream,
                       const std::string& product = {});

class RateLog {
 public:
  void update(const Health& health, const Config& config, Seconds interval);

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
