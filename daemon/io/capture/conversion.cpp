#include "daemon/io/capture/conversion.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <numbers>
#include <numeric>

namespace spectrad {
namespace {

std::uint64_t code_at(const SampleFormat& format, std::span<const std::byte> bytes, Count number) {
  const Count bits = format.scalar_bits();
  const Count first = number * bits / 8;
  const Count count = divide_up((number + 1) * bits, 8) - first;
  const Count skipped = number * bits % 8;
  std::uint64_t word = 0;
  for (Count index = 0; index < count; ++index)
    word |= std::to_integer<std::uint64_t>(bytes[first + index])
            << 8 * (format.big_endian ? count - 1 - index : index);
  word >>= format.big_endian ? 8 * count - bits - skipped : skipped;
  return bits == 64 ? word : word & ((std::uint64_t{1} << bits) - 1);
}

double value_of_code(const InputSignal& signal, std::uint64_t code) {
  const SampleFormat& format = signal.layout.format;
  if (!signal.levels.empty()) return signal.levels[code];
  if (format.scalar == Scalar::f64) return std::bit_cast<double>(code);
  if (format.scalar == Scalar::f32) return std::bit_cast<float>(static_cast<std::uint32_t>(code));
  const Count sign = is_unsigned(format.scalar) ? 0 : Count{1} << (format.scalar_bits() - 1);
  return static_cast<double>((static_cast<Count>(code) ^ sign) - sign);
}

}  // namespace

bool fits_sigmf(const InputSignal& signal) {
  const SampleLayout& layout = signal.layout;
  return layout.planar == 1 && !layout.format.is_packed() && layout.format.scalar != Scalar::i24 &&
         signal.levels.empty();
}

std::vector<float> as_floats(const InputSignal& signal, std::span<const std::byte> granules,
                             Range samples) {
  const auto [format, channels, run, bins] = signal.layout;
  const Count parts = format.complex ? 2 : 1;
  const double offset = signal.offset();
  std::vector<float> values(samples.count * channels * parts);
  for (Count channel = 0; channel < channels; ++channel) {
    const double gain = signal.gain(channel);
    for (Count index = 0; index < samples.count; ++index) {
      const Count sample = samples.first + index;
      const Count stored = (sample / run * channels + channel) * run + sample % run;
      for (Count part = 0; part < parts; ++part) {
        values[(index * channels + channel) * parts + part] = static_cast<float>(
            (value_of_code(signal, code_at(format, granules, stored * parts + part)) - offset) *
            gain);
      }
    }
  }
  return values;
}

// The filter is a sinc under a Kaiser window, which is 80 dB down where it could fold into the
// band.
BandExtractor::BandExtractor(const InputSignal& signal, double frequency, double bandwidth)
    : channels_(signal.layout.channels),
      is_complex_(signal.layout.format.complex),
      is_conjugated_(signal.lower_sideband),
      frequency_(frequency),
      decimation_(static_cast<Count>(std::clamp(0.5 / bandwidth, 1.0, 0x1p14))) {
  const Count reach = 6 * decimation_;
  for (Count index = -reach; index <= reach; ++index) {
    const double share = static_cast<double>(index) / static_cast<double>(reach);
    const double angle = 6 * std::numbers::pi * share;
    taps_.push_back(static_cast<float>((index == 0 ? 1 : std::sin(angle) / angle) *
                                       std::cyl_bessel_i(0, 8 * std::sqrt(1 - share * share))));
  }
  // One side of a real signal has half of its power.
  const double gain =
      (is_complex_ ? 1 : std::numbers::sqrt2) / std::accumulate(taps_.begin(), taps_.end(), 0.0);
  for (float& tap : taps_) tap *= static_cast<float>(gain);
  mixed_.resize(reach * channels_);
}

std::vector<std::complex<float>> BandExtractor::take(std::span<const float> values) {
  if (values.empty()) mixed_.resize(mixed_.size() + taps_.size() / 2 * channels_);
  for (auto value = values.begin(); value != values.end(); ++taken_) {
    const double turns = std::fmod(frequency_ * static_cast<double>(taken_), 1);
    const auto mixer = std::polar(1.0F, static_cast<float>(-2 * std::numbers::pi * turns));
    for (Count channel = 0; channel < channels_; ++channel, value += is_complex_ ? 2 : 1) {
      const float imaginary = !is_complex_ ? 0 : is_conjugated_ ? -value[1] : value[1];
      mixed_.push_back(std::complex(value[0], imaginary) * mixer);
    }
  }
  std::vector<std::complex<float>> outputs;
  Count first = 0;
  for (; (first + std::ssize(taps_)) * channels_ <= std::ssize(mixed_); first += decimation_) {
    for (Count channel = 0; channel < channels_; ++channel) {
      std::complex<float>& sum = outputs.emplace_back();
      for (Count tap = 0; tap < std::ssize(taps_); ++tap)
        sum += taps_[tap] * mixed_[(first + tap) * channels_ + channel];
    }
  }
  mixed_.erase(mixed_.begin(), mixed_.begin() + first * channels_);
  return outputs;
}

}  // namespace spectrad
