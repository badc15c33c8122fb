// The settings of the input `soapy`.
#pragma once

#include "daemon/io/radio.hpp"
#include "daemon/io/sweep_plan.hpp"

namespace spectrad {

struct SoapySource final : Comparable<SoapySource, InputSource> {
  std::string device;  // As SoapySDR takes it: "driver=rtlsdr, serial=1".
  double sample_rate = 0;
  Count channels = 1;
  bool wants_native_format = true;
  RadioSettings tuning;
  std::map<std::string, double> gains;  // Of single amplifiers, by name.
  std::optional<std::string> antenna;
  std::optional<double> bandwidth;
  std::optional<double> ppm;
  std::map<std::string, std::string> settings;
  Seconds settle{};
  std::optional<SweepPlan> sweep;

  std::unique_ptr<Input> open(const InputContext& context) const override;
  std::string terms() const override { return "soapy"; }
  bool continues(const InputSource& /*before*/) const override { return false; }
  bool tunes_radio() const override { return true; }
  std::map<std::string, std::string> radio_keys() const override;
  std::string obstacle() const override;
  std::vector<std::string> remarks(const StreamConfig& stream) const override;
  bool operator==(const SoapySource&) const = default;
};

// The program that runs the drivers. Throws Refusal if it is not installed.
std::filesystem::path radio_program();

// SoapySDR's name for a format, or empty if it has none.
std::string soapy_name_of(const SampleFormat& format);

}  // namespace spectrad
