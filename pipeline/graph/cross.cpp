#include "pipeline/graph/cross.hpp"

#include <fmt/core.h>

#include <array>

#include "pipeline/base/text.hpp"

namespace spectrad {

std::vector<Pair> choose_pairs(const stage::Cross& cross, Count channels) {
  using Kind = Pair::Kind;
  if (cross.choice == stage::Cross::Choice::stokes) {
    if (channels != 2) {
      throw Refusal(
          fmt::format("needs two polarisations as 2 channels, and the stream has {}", channels));
    }
    return {{0, 1, Kind::stokes_i},
            {0, 1, Kind::stokes_q},
            {0, 1, Kind::stokes_u},
            {0, 1, Kind::stokes_v}};
  }
  const bool all = cross.choice == stage::Cross::Choice::all;
  const Count count = all ? channels * (channels + 1) / 2 : std::ssize(cross.pairs);
  if (count > limits::channels)
    throw Refusal(fmt::format("has {} pairs, and the limit is {}", count, limits::channels));
  std::vector<Pair> pairs;
  for (std::int32_t first = 0; all && first < channels; ++first) {
    for (std::int32_t second = first; second < channels; ++second) pairs.push_back({first, second});
  }
  for (const auto& [first, second] : cross.pairs) {
    if (std::max(first, second) >= channels) {
      throw Refusal(fmt::format("names channel {}, but the stream has {}, counted from 0",
                                std::max(first, second), plural(channels, "channel")));
    }
    pairs.push_back({static_cast<std::int32_t>(first), static_cast<std::int32_t>(second)});
  }
  return pairs;
}

std::vector<std::string> name_pairs(const std::vector<Pair>& pairs, const InputSignal& signal) {
  const auto name_of = [&signal](std::int32_t channel) {
    return signal.channel_names.empty() ? std::to_string(channel) : signal.channel_names[channel];
  };
  std::vector<std::string> names;
  names.reserve(pairs.size());
  for (const auto& [first, second, kind] : pairs) {
    names.push_back(kind == Pair::Kind::product
                        ? fmt::format("{}*{}", name_of(first), name_of(second))
                        : std::array{"", "I", "Q", "U", "V"}.at(static_cast<std::size_t>(kind)));
  }
  return names;
}

}  // namespace spectrad
