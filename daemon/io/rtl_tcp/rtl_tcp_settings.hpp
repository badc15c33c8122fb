// The settings of an input from rtl_tcp, the server of RTL-SDR dongles.
#pragma once

#include <chrono>

#include "config/transport.hpp"
#include "daemon/io/sweep_plan.hpp"

namespace spectrad {

// A value that is not given stays as the server has it.
struct RtlTcpSource final : Comparable<RtlTcpSource, InputSource> {
  Address address;
  std::optional<double> frequency;
  std::optional<double> sample_rate;
  std::optional<double> gain;  // In dB.
  bool automatic_gain = false;
  std::optional<double> ppm;
  std::optional<std::chrono::duration<double>> settle;  // How long a new tuning takes to hold.
  std::optional<SweepPlan> sweep;

  std::unique_ptr<Input> open(const InputContext& context) const override;
  std::string terms() const override;
  bool continues(const InputSource& /*before*/) const override { return !sweep; }
  std::vector<std::string> remarks(const StreamConfig& /*stream*/) const override {
    return sweep ? std::vector{sweep->summary()} : std::vector<std::string>();
  }
  bool tunes_radio() const override { return true; }
  bool operator==(const RtlTcpSource&) const = default;
};

}  // namespace spectrad
