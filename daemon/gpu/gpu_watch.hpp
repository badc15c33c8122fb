// Reads one GPU's health from `spectrad-nvml`, and takes the GPU out of service while it needs a
// reset or a reboot. It has a thread of its own. The calls are for any other.
#pragma once

#include <condition_variable>
#include <thread>

#include "daemon/engine/engine.hpp"
#include "daemon/gpu/gpu_health.hpp"

namespace spectrad {

// For a command that looks at a GPU and does not use it. A failure is in `error`.
GpuHealth read_health_once(const DeviceSpec& device);

class GpuWatch {
 public:
  GpuWatch(DeviceSpec device, Hardware hardware, Engine& engine);

  void revise(DeviceSpec device, Hardware hardware);
  void set_drained(bool is_drained);  // No process looks at a GPU that is drained.
  bool has_let_go() const { return !has_process_; }
  GpuHealth health() const;

 private:
  void run(const std::stop_token& stop);
  void follow(const std::stop_token& stop);
  void take(const std::string& line);
  void note_error(const std::string& error);
  void announce_need(const std::stop_token& stop);
  bool is_wanted(const std::stop_token& stop) const {
    return !stop.stop_requested() && !is_drained_;
  }

  Engine& engine_;
  std::atomic<bool> is_drained_ = false;
  std::atomic<bool> has_process_ = false;

  mutable std::mutex mutex_;
  std::condition_variable_any changed_;
  DeviceSpec device_;
  Hardware hardware_;
  GpuHealth health_;
  bool is_set_aside_ = false;  // Only its own thread uses these two.
  log::Throttle xids_{log::Level::warning};
  std::jthread thread_;
};

}  // namespace spectrad
