#include "daemon/formats/result_values.hpp"

#include <fmt/core.h>

#include <cmath>
#include <cstring>
#include <utility>

namespace spectrad {
namespace {

template <class Stored>
Stored stored_at(std::span<const std::byte> result, Count index) {
  Stored value{};
  std::memcpy(&value, &result[index * sizeof(Stored)], sizeof(Stored));
  return value;
}

std::string name_of_place(const Axis& axis, Count place) {
  return axis.labels.empty() ? fmt::format("{:.15g}", axis.value(place)) : axis.labels[place];
}

}  // namespace

std::string real_as_text(const Description& description, std::span<const std::byte> result,
                         Count index) {
  return description.with_stored_type([&]<class Stored>(Stored /*type*/) {
    const auto value = stored_at<Stored>(result, index);
    return std::isfinite(value) ? fmt::format("{}", +value) : "";
  });
}

double real_of(const Description& description, std::span<const std::byte> result, Count index) {
  return description.with_stored_type(
      [&]<class Stored>(Stored /*type*/) -> double { return stored_at<Stored>(result, index); });
}

ValuePlace place_of_real(const Description& description, Count index) {
  const Count channel = index / (reals_in(description) / description.channels);
  ValuePlace place;
  if (description.complex)
    place.emplace_back("part", std::exchange(index, index / 2) % 2 == 0 ? "real" : "imaginary");
  for (auto axis = description.axes.rbegin(); axis != description.axes.rend();
       index /= axis++->size) {
    const bool is_shifted =
        axis == description.axes.rbegin() && axis->labels.empty() && axis->unit == "Hz";
    place.emplace_back(
        axis->name, is_shifted ? fmt::format("{:.15g}", axis->value(index % axis->size) +
                                                            frequency_of_channel(
                                                                description.channel_axes, channel))
                               : name_of_place(*axis, index % axis->size));
  }
  place.emplace_back("channel", description.channel_names.empty()
                                    ? std::to_string(channel)
                                    : description.channel_names[channel]);
  return {place.rbegin(), place.rend()};
}

std::optional<std::string> lacks_few_values(const Description& description, Count most) {
  if (reals_in(description) <= most) return std::nullopt;
  return fmt::format(
      "results of at most {} values, and these have {}: put bands, peaks, rebin or slice before it",
      most, reals_in(description));
}

}  // namespace spectrad
