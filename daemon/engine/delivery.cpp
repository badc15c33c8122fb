#include "daemon/engine/delivery.hpp"

#include <array>

namespace spectrad {

std::string_view name_of(TimeSource source) {
  constexpr std::array names{"sender", "config", "arrival"};
  return names.at(static_cast<std::size_t>(source));
}

std::string_view name_of(GapCause cause) {
  constexpr std::array names{"ring_full", "sender", "failed", "slow_reader", "disk_full"};
  return names.at(static_cast<std::size_t>(cause));
}

Count Results::bytes() const {
  Count total = 0;
  for (const auto& piece : payload) total += std::ssize(piece);
  return total;
}

}  // namespace spectrad
