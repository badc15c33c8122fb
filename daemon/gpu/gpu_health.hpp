// What a GPU's driver tells of it. A reading that the GPU does not offer is absent.
#pragma once

#include <array>
#include <map>
#include <string>
#include <string_view>

#include "pipeline/base/clock.hpp"

namespace spectrad {

struct GpuReading {
  const char* key;  // In the health, and behind "gpu_" in the metrics.
  const char* help;
};

constexpr std::array<GpuReading, 9> gpu_readings{
    {{"temperature_celsius", "The GPU's temperature."},
     {"power_watts", "What the GPU draws."},
     {"power_limit_watts", "The most that it may draw."},
     {"ecc_corrected", "Errors in its memory that were corrected, since the driver was loaded."},
     {"ecc_uncorrected", "Errors in its memory that were not, since the driver was loaded."},
     {"pcie_width", "The lanes that its link uses."},
     {"pcie_max_width", "The lanes that its link could use."},
     {"pcie_generation", "The generation of its link, which falls while the GPU is idle."},
     {"pcie_max_generation", "The highest that the GPU and the machine have in common."}}};

// By NVML's number.
constexpr std::array<std::string_view, 5> recovery_actions{"none", "reset", "reboot", "drain_p2p",
                                                           "drain_and_reset"};

struct GpuHealth {
  std::map<std::string, double> readings;
  std::map<std::string, bool> throttling;  // By cause.
  std::string recovery_action;
  std::map<Count, Count> xids;  // How often each has come.
  std::string need;             // "reset" or "reboot", while the GPU is set aside for that,
  std::string need_reason;      // and why.
  std::string error;            // Why there are no readings.
};

}  // namespace spectrad
