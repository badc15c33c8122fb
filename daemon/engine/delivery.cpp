#include "daemon/engine/delivery.hpp"

#include <algorithm>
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

SampleIndex end_of(const Delivery& delivery) {
  return std::visit(
      Overloaded{[](const Results& results) { return results.first_sample + results.samples; },
                 [](const SegmentEnd& end) { return end.next_sample; },
                 [](const Events& events) { return events.next_sample; },
                 [](const Change& change) { return change.next_sample; },
                 [](const Gap& gap) { return gap.end(); }},
      delivery);
}

Delivery outline_of(const Delivery& delivery) {
  const auto* results = std::get_if<Results>(&delivery);
  if (results == nullptr) return delivery;
  return Results{results->first_sample, results->samples, results->dating,
                 results->count,        results->frames,  {},
                 results->is_uneven};
}

Count bytes_in(const Payload& payload) {
  Count total = 0;
  for (const auto& piece : payload) total += std::ssize(piece);
  return total;
}

Payload part_of(const Payload& payload, Range bytes) {
  Payload some;
  for (auto piece = payload.begin(); bytes.count > 0; ++piece) {
    const Count start = std::min(bytes.first, std::ssize(*piece));
    const Count size = std::min(bytes.count, std::ssize(*piece) - start);
    if (size > 0) some.push_back(piece->subspan(start, size));
    bytes = {bytes.first - start, bytes.count - size};
  }
  return some;
}

Results Results::part(Range results, double sample_rate) const {
  const Count step = samples / count;
  const auto rows_of = [&](const Payload& all) {
    const Count size = bytes_in(all) / count;
    return part_of(all, {results.first * size, results.count * size});
  };
  return {first_sample + results.first * step,
          results.count * step,
          dating.after(results.first * step, sample_rate),
          results.count,
          frames,
          rows_of(payload),
          is_uneven,
          rows_of(weights)};
}

}  // namespace spectrad
