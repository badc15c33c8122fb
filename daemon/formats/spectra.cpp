#include "daemon/formats/spectra.hpp"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <utility>

namespace spectrad {

std::optional<std::string> lacks_real_spectra(const Description& description) {
  if (description.axes.size() != 1 || description.axes[0].name != "frequency" ||
      description.complex)
    return "real spectra with one frequency axis, as fft and power give";
  if (!description.axes[0].is_even()) return "evenly spaced frequencies";
  const double first = frequency_of_channel(description.channel_axes, 0);
  for (Count channel = 1; channel < description.channels; ++channel) {
    if (frequency_of_channel(description.channel_axes, channel) != first)
      return "channels that all have the same frequencies: join the subbands, or select one";
  }
  return std::nullopt;
}

std::optional<std::string> lacks_decibels(const Description& description) {
  if (description.unit.starts_with("dB")) return std::nullopt;
  return "levels in dB: end the stages with db";
}

Spectra::Spectra(Description description, Order order)
    : description_(std::move(description)),
      axis_(description_.last_axis_of(0)),
      values_(description_.channels * axis_.size) {
  axis_.roll = 0;
  if ((axis_.step > 0) != (order == Order::rising)) {
    axis_.start = axis_.value(axis_.size - 1);
    axis_.step = -axis_.step;
  }
}

std::span<const float> Spectra::read(const Rows& results, Count index) {
  description_.with_stored_type([&]<class Stored>(Stored value) {
    const std::byte* next = &results.bytes[index * values_.size() * sizeof(Stored)];
    largest_ = 0;
    for (float& each : values_) {
      std::memcpy(&value, std::exchange(next, next + sizeof(value)), sizeof(value));
      each = static_cast<float>(value);
      if constexpr (std::is_same_v<Stored, double>) largest_ = std::max(largest_, std::abs(value));
    }
  });
  const Axis& stored = description_.axes[0];
  for (auto first = values_.begin(); first != values_.end(); first += axis_.size) {
    std::rotate(first, first + stored.roll, first + axis_.size);
    if (stored.step != axis_.step) std::reverse(first, first + axis_.size);
  }
  return values_;
}

bool Spectra::left_range() const {
  return std::isnormal(largest_) && !std::isnormal(static_cast<float>(largest_));
}

}  // namespace spectrad
