#include "daemon/radio/receiver.hpp"

#include <fmt/format.h>

#include <SoapySDR/Errors.hpp>
#include <SoapySDR/Formats.hpp>
#include <algorithm>
#include <cmath>
#include <cstring>
#include <utility>

namespace spectrad {
namespace {

using Json = nlohmann::json;
using Clock = std::chrono::steady_clock;
using Seconds = std::chrono::duration<double>;

constexpr int receiving = SOAPY_SDR_RX;

std::string in_words(const SoapySDR::RangeList& ranges, const char* unit) {
  std::vector<std::string> parts;
  for (const SoapySDR::Range& range : ranges) {
    parts.push_back(range.minimum() == range.maximum()
                        ? fmt::format("{:.12g}", range.minimum())
                        : fmt::format("{:.12g} to {:.12g}", range.minimum(), range.maximum()));
  }
  return fmt::format("{} {}", fmt::join(parts, ", "), unit);
}

// Many drivers take any value in silence, and go on with another. One that lists no range is
// trusted.
void need_within(const char* key, double value, const SoapySDR::RangeList& ranges,
                 const char* unit) {
  const auto has_it = [value](const SoapySDR::Range& range) {
    return value >= range.minimum() - 1e-9 * std::abs(value) &&
           value <= range.maximum() + 1e-9 * std::abs(value);
  };
  if (ranges.empty() ||
      (ranges.size() == 1 && ranges[0].minimum() == 0 && ranges[0].maximum() == 0) ||
      std::ranges::any_of(ranges, has_it))
    return;
  throw SettingRefused(
      fmt::format("it does not take {} {:.12g}; it has {}", key, value, in_words(ranges, unit)));
}

void need_taken(const char* key, double asked, double taken, double tolerance) {
  if (taken == 0 || std::abs(taken - asked) <= tolerance) return;
  throw SettingRefused(
      fmt::format("it was asked for {0} {1:.12g}, and has taken {2:.12g}; give that as {0}", key,
                  asked, taken));
}

void need_listed(const char* what, const std::string& name, const std::vector<std::string>& known) {
  if (known.empty() || std::ranges::count(known, name) > 0) return;
  throw SettingRefused(
      fmt::format("it has no {} \"{}\"; it has {}", what, name, fmt::join(known, ", ")));
}

// Names the key if the driver throws.
template <class Call>
void setting(const char* key, Call call) try {
  call();
} catch (const SettingRefused&) {
  throw;
} catch (const std::exception& error) {
  throw SettingRefused(fmt::format("it does not take its {}: {}", key, error.what()));
}

}  // namespace

SoapyReceiver::SoapyReceiver(const Json& settings)
    : device_(SoapySDR::Device::make(settings.at("device").get<std::string>()),
              SoapySDR::Device::unmake),
      sample_rate_(settings.at("sample_rate")),
      settle_seconds_(settings.at("settle")),
      buffers_(settings.at("channels").get<std::size_t>()) {
  if (const std::size_t own = device_->getNumChannels(receiving); own < buffers_.size())
    throw SettingRefused(fmt::format("channels is {}, and it receives {}", buffers_.size(), own));
}

SoapyReceiver::~SoapyReceiver() {
  if (stream_ == nullptr) return;
  device_->deactivateStream(stream_);
  device_->closeStream(stream_);
}

std::string SoapyReceiver::native_format() const {
  double full_scale = 0;
  std::string native = device_->getNativeStreamFormat(receiving, 0, full_scale);
  const std::vector<std::string> offered = device_->getStreamFormats(receiving, 0);
  const auto offers = [&offered](const std::string& format) {
    return offered.empty() || std::ranges::count(offered, format) > 0;
  };
  const bool is_usual = native == SOAPY_SDR_CS8 || native == SOAPY_SDR_CU8 ||
                        native == SOAPY_SDR_CS16 || native == SOAPY_SDR_CF32;
  if (is_usual && offers(native)) return native;
  return SoapySDR::formatToSize(native) <= 4 && offers(SOAPY_SDR_CS16) ? SOAPY_SDR_CS16
                                                                       : SOAPY_SDR_CF32;
}

void SoapyReceiver::start(const Json& settings) {
  std::vector<std::string> known;
  for (const SoapySDR::ArgInfo& info : device_->getSettingInfo()) known.push_back(info.key);
  for (const auto& entry : settings.at("settings").items()) {
    need_listed("setting", entry.key(), known);
    setting("settings",
            [&] { device_->writeSetting(entry.key(), entry.value().get<std::string>()); });
  }
  std::vector<std::size_t> channels;
  while (channels.size() < buffers_.size())
    set_up_channel(channels.emplace_back(channels.size()), settings);

  const std::string format = settings.at("format");
  need_listed("format", format, device_->getStreamFormats(receiving, 0));
  double full_scale = 0;
  if (device_->getNativeStreamFormat(receiving, 0, full_scale) == format &&
      format == SOAPY_SDR_CS16 && full_scale >= 1)
    spare_bits_ = std::max(0, 15 - static_cast<int>(std::ceil(std::log2(full_scale))));
  stream_ = device_->setupStream(receiving, format, channels);
  sample_bytes_ = SoapySDR::formatToSize(format);
  most_samples_ = std::clamp<std::size_t>(device_->getStreamMTU(stream_), 1,
                                          radio_link::most_bytes / sample_bytes_ / buffers_.size());
  for (std::vector<std::byte>& buffer : buffers_) buffer.resize(most_samples_ * sample_bytes_);
  read_up_to_ = Clock::now();
  if (const int code = device_->activateStream(stream_); code != 0)
    throw std::runtime_error(fmt::format("it does not start: {}", SoapySDR::errToStr(code)));
}

void SoapyReceiver::set_up_channel(std::size_t channel, const Json& settings) {
  SoapySDR::Device& device = *device_;
  if (settings.contains("antenna")) {
    need_listed("antenna", settings["antenna"], device.listAntennas(receiving, channel));
    setting("antenna", [&] { device.setAntenna(receiving, channel, settings["antenna"]); });
  }
  need_within("sample_rate", sample_rate_, device.getSampleRateRange(receiving, channel), "S/s");
  setting("sample_rate", [&] { device.setSampleRate(receiving, channel, sample_rate_); });
  need_taken("sample_rate", sample_rate_, device.getSampleRate(receiving, channel),
             1e-6 * sample_rate_);
  if (settings.contains("bandwidth")) {
    need_within("bandwidth", settings["bandwidth"], device.getBandwidthRange(receiving, channel),
                "Hz");
    setting("bandwidth", [&] { device.setBandwidth(receiving, channel, settings["bandwidth"]); });
  }
  if (settings.contains("ppm")) {
    if (!device.hasFrequencyCorrection(receiving, channel))
      throw SettingRefused("it cannot correct its frequency; leave out ppm");
    setting("ppm", [&] { device.setFrequencyCorrection(receiving, channel, settings["ppm"]); });
  }
  tune(channel, settings);
  for (const auto& entry : settings.at("gains").items()) {
    need_listed("gain", entry.key(), device.listGains(receiving, channel));
    need_within("gain", entry.value(), {device.getGainRange(receiving, channel, entry.key())},
                "dB");
    device.setGainMode(receiving, channel, false);
    setting("gain", [&] { device.setGain(receiving, channel, entry.key(), entry.value()); });
  }
}

void SoapyReceiver::tune(std::size_t channel, const Json& settings) {
  SoapySDR::Device& device = *device_;
  if (settings.contains("frequency")) {
    const double frequency = settings["frequency"];
    need_within("center_frequency", frequency, device.getFrequencyRange(receiving, channel), "Hz");
    setting("center_frequency", [&] { device.setFrequency(receiving, channel, frequency); });
    // A synthesiser has steps, which are seldom more than its crystal's error.
    need_taken("center_frequency", frequency, device.getFrequency(receiving, channel),
               std::max(1.0, 1e-6 * frequency));
  }
  if (settings.value("automatic_gain", false)) {
    if (!device.hasGainMode(receiving, channel))
      throw SettingRefused("it has no automatic gain; give gain in dB");
    setting("gain", [&] { device.setGainMode(receiving, channel, true); });
  } else if (settings.contains("gain")) {
    need_within("gain", settings["gain"], {device.getGainRange(receiving, channel)}, "dB");
    setting("gain", [&] {
      device.setGainMode(receiving, channel, false);
      device.setGain(receiving, channel, settings["gain"].get<double>());
    });
  }
}

// Drivers do not flush their buffers. So it reads those that are full, then the one that was being
// filled, and then what comes while the tuner settles. Some drivers never say that they have no
// full buffer. So it reads at most what can have piled up while it was behind, and some more.
std::int64_t SoapyReceiver::change(const Json& settings) {
  constexpr int spare_buffers = 64;
  constexpr Seconds most_behind(1);
  for (std::size_t channel = 0; channel < buffers_.size(); ++channel) tune(channel, settings);
  radio_link::Record record;
  std::int64_t stale = 0;
  const auto size = static_cast<std::int64_t>(most_samples_);
  const Seconds behind = std::clamp<Seconds>(Clock::now() - read_up_to_, {}, most_behind);
  const std::int64_t most = std::llround(behind.count() * sample_rate_) + spare_buffers * size;
  while (stale < most) {
    has_overflowed_ = false;
    read_up_to_ = Clock::now();
    const int count = read_buffers(0, record);
    if (count == 0 && !has_overflowed_) break;
    stale += count;
  }
  constexpr long patience_microseconds = 100'000;
  const std::int64_t end = stale + size + std::llround(settle_seconds_ * sample_rate_);
  while (stale < end) stale += read_buffers(patience_microseconds, record);
  has_overflowed_ = false;
  return stale;
}

int SoapyReceiver::read_buffers(long microseconds, radio_link::Record& record) {
  std::vector<void*> places;
  places.reserve(buffers_.size());
  for (std::vector<std::byte>& buffer : buffers_) places.push_back(buffer.data());
  int flags = 0;
  long long nanoseconds = 0;
  const int count =
      device_->readStream(stream_, places.data(), most_samples_, flags, nanoseconds, microseconds);
  has_overflowed_ |= count == SOAPY_SDR_OVERFLOW || count == SOAPY_SDR_CORRUPTION;
  if (count == SOAPY_SDR_TIMEOUT || count == SOAPY_SDR_OVERFLOW || count == SOAPY_SDR_CORRUPTION)
    return 0;
  if (count < 0 || static_cast<std::size_t>(count) > most_samples_)
    throw std::runtime_error(fmt::format("its stream has failed: {}", SoapySDR::errToStr(count)));
  read_up_to_ += Seconds(count / sample_rate_);
  record.number = nanoseconds;
  record.has_time = (flags & SOAPY_SDR_HAS_TIME) != 0 ? 1 : 0;
  return count;
}

std::span<const std::byte> SoapyReceiver::read(radio_link::Record& record, long microseconds) {
  const auto count = static_cast<std::size_t>(read_buffers(microseconds, record));
  if (count == 0) return {};
  record.follows_overflow = std::exchange(has_overflowed_, false) ? 1 : 0;
  std::span<std::byte> bytes = std::span(buffers_.front()).first(count * sample_bytes_);
  if (buffers_.size() > 1) {
    interleaved_.resize(bytes.size() * buffers_.size());
    for (std::size_t index = 0; index < count * buffers_.size(); ++index)
      std::memcpy(&interleaved_[index * sample_bytes_],
                  &buffers_[index % buffers_.size()][index / buffers_.size() * sample_bytes_],
                  sample_bytes_);
    bytes = interleaved_;
  }
  if (spare_bits_ == 0) return bytes;
  for (std::int16_t& number :
       std::span(reinterpret_cast<std::int16_t*>(bytes.data()), bytes.size() / 2))
    number = static_cast<std::int16_t>(std::clamp(number * (1 << spare_bits_), -32768, 32767));
  return bytes;
}

}  // namespace spectrad
