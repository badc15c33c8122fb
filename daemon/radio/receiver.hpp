// One radio that is receiving, through SoapySDR. Its calls throw what the driver throws.
#pragma once

#include <SoapySDR/Device.hpp>
#include <chrono>
#include <nlohmann/json.hpp>
#include <span>

#include "daemon/radio/link.hpp"

namespace spectrad {

// The radio does not take a setting. It can go on.
class SettingRefused : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

class SoapyReceiver {
 public:
  explicit SoapyReceiver(const nlohmann::json& settings);
  SoapyReceiver(const SoapyReceiver&) = delete;
  SoapyReceiver& operator=(const SoapyReceiver&) = delete;
  ~SoapyReceiver();

  // The nearest to its own that the daemon has: CS8, CU8, CS16 or CF32.
  std::string native_format() const;

  void start(const nlohmann::json& settings);

  // Takes a frequency or a gain. Returns the samples that it has passed over, since they may be of
  // the old settings.
  std::int64_t change(const nlohmann::json& settings);

  // The channels are interleaved. There are no bytes if none have come in that time.
  std::span<const std::byte> read(radio_link::Record& record, long microseconds);

 private:
  void set_up_channel(std::size_t channel, const nlohmann::json& settings);
  void tune(std::size_t channel, const nlohmann::json& settings);
  int read_buffers(long microseconds, radio_link::Record& record);

  std::unique_ptr<SoapySDR::Device, void (*)(SoapySDR::Device*)> device_;
  SoapySDR::Stream* stream_ = nullptr;
  double sample_rate_;
  double settle_seconds_;
  std::size_t sample_bytes_ = 0;
  std::size_t most_samples_ = 0;  // In one read.
  int spare_bits_ = 0;            // Above the full scale of its CS16.
  bool has_overflowed_ = false;
  // About when the next sample to be read was received.
  std::chrono::time_point<std::chrono::steady_clock, std::chrono::duration<double>> read_up_to_;
  std::vector<std::vector<std::byte>> buffers_;  // By channel.
  std::vector<std::byte> interleaved_;
};

}  // namespace spectrad
