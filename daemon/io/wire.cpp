#include "daemon/io/wire.hpp"

#include <cmath>
#include <nlohmann/json.hpp>

#include "daemon/formats/result_values.hpp"

namespace spectrad::wire {
namespace {

using Json = nlohmann::ordered_json;

constexpr int version = 1;

std::string finished(const Json& message) {
  return message.dump(-1, ' ', false, Json::error_handler_t::replace) + "\n";
}

// 2400000, not 2400000.0.
Json number(double value) {
  const bool whole = value == std::floor(value) && std::abs(value) < 0x1p53;
  return whole ? Json(static_cast<std::int64_t>(value)) : Json(value);
}

template <class Dated>
void add_dating(Json& message, const Dated& results) {
  message["first_sample"] = results.first_sample;
  if (results.dating.time) message["time"] = results.dating.time->iso();
  message["clock"] = name_of(results.dating.clock);
}

Json to_message(const Axis& axis) {
  Json message{{"name", axis.name},           {"unit", axis.unit},         {"size", axis.size},
               {"start", number(axis.start)}, {"step", number(axis.step)}, {"roll", axis.roll}};
  for (const double value : axis.values) message["values"].push_back(number(value));
  if (!axis.labels.empty()) message["labels"] = axis.labels;
  for (const auto& [low, high] : axis.edges)
    message["edges"].push_back(Json::array({number(low), number(high)}));
  return message;
}

Json to_message(const Results& results) {
  Json message{{"type", "data"}};
  add_dating(message, results);
  message["count"] = results.count;
  message["frames"] = results.frames;
  if (results.is_uneven) message["samples"] = results.samples;
  message["bytes"] = results.bytes();
  return message;
}

Json to_message(const SegmentEnd& end) {
  Json message{
      {"type", "end"}, {"next_sample", end.next_sample}, {"unused_samples", end.unused_samples}};
  if (end.stray_bytes > 0) message["stray_bytes"] = end.stray_bytes;
  if (end.non_finite_samples > 0) message["non_finite_samples"] = end.non_finite_samples;
  return message;
}

Json to_message(const Gap& gap) {
  return {{"type", "gap"},
          {"first_sample", gap.first_sample},
          {"samples", gap.samples},
          {"cause", name_of(gap.cause)}};
}

Json to_message(const Change& change) {
  return {{"type", "change"}, {"first_sample", change.first_sample}};
}

Json to_message(const Event& event) {
  Json message{{"type", "event"},
               {"state", event.has_ended ? "end" : "onset"},
               {"id", event.id},
               {"channel", event.channel}};
  add_dating(message, event);
  message["samples"] = event.samples;
  message["duration"] = event.duration;
  message["center_frequency"] = event.center_frequency;
  message["bandwidth"] = event.high_frequency - event.low_frequency;
  message["low_frequency"] = event.low_frequency;
  message["high_frequency"] = event.high_frequency;
  message["level"] = std::round(100 * event.level) / 100;
  message["peak"] = event.peak;
  if (!event.band.empty()) message["band"] = event.band;
  for (const auto& [name, value] : event.measures) message[name] = value;
  if (event.is_over_mask) message["mask"] = true;
  if (event.cut_short) message["cut_short"] = true;
  if (event.joined) message["joined"] = *event.joined;
  return message;
}

}  // namespace

std::string raw_form(const Description& description) {
  return description.dtype() + Json(description.shape()).dump();
}

std::string line(const Description& description, std::optional<SampleIndex> first_sample) {
  Json message{{"type", "description"},        {"version", version},
               {"stream", description.stream}, {"product", description.product},
               {"dtype", description.dtype()}, {"shape", description.shape()},
               {"unit", description.unit},     {"sample_rate", number(description.sample_rate)},
               {"hop", description.hop}};
  if (!description.sample_rate.is_known()) message["rate_is_known"] = false;
  if (first_sample) message["first_sample"] = *first_sample;
  if (description.samples_per_result)
    message["samples_per_result"] = *description.samples_per_result;
  if (description.noise_bandwidth) message["noise_bandwidth"] = *description.noise_bandwidth;
  if (description.has_events) message["events"] = true;
  if (description.has_weights) message["weights"] = description.of_weights().dtype();
  if (!description.channel_names.empty()) message["channel_names"] = description.channel_names;
  message["axes"] = Json::array();
  for (const Axis& axis : description.axes) message["axes"].push_back(to_message(axis));
  if (description.channel_axes != std::vector{Axis{"channel", "", 1}}) {
    for (const Axis& axis : description.channel_axes)
      message["channel_axes"].push_back(to_message(axis));
  }
  return finished(message);
}

std::string line(const Delivery& delivery) {
  return std::visit(Overloaded{[](const Events& some) {
                                 std::string lines;
                                 for (const Event& event : some.events) lines += line(event);
                                 return lines;
                               },
                               [](const auto& item) { return finished(to_message(item)); }},
                    delivery);
}

std::string line(const Event& event) {
  return finished(to_message(event));
}

std::string weights_line(const Results& results) {
  return finished({{"type", "weights"},
                   {"first_sample", results.first_sample},
                   {"count", results.count},
                   {"bytes", bytes_in(results.weights)}});
}

std::string value_lines(const Description& description, const Results& results,
                        std::span<const std::byte> payload) {
  std::vector<Count> shape = description.shape();
  if (description.complex) shape.push_back(2);
  const Count reals = reals_in(description);
  // The lists that begin at a real, or that end before it.
  const auto lists_at = [&shape](Count real) {
    std::size_t lists = 0;
    for (auto size = shape.rbegin(); size != shape.rend() && real % *size == 0; real /= *size++)
      ++lists;
    return lists;
  };
  std::string lines;
  for (Count index = 0; index < results.count; ++index) {
    const Results one = results.part({index, 1}, description.sample_rate);
    Json message{{"type", "data"}};
    add_dating(message, one);
    message.update({{"frames", one.frames}, {"samples", one.samples}, {"unit", description.unit}});
    const std::string head = finished(message);
    lines.append(head, 0, head.size() - 2).append(",\"values\":");
    for (Count real = 0; real < reals; ++real) {
      const std::string text = real_as_text(description, payload, index * reals + real);
      lines.append(real > 0 ? "," : "").append(lists_at(real), '[');
      lines.append(text.empty() ? "null" : text).append(lists_at(real + 1), ']');
    }
    lines += "}\n";
  }
  return lines;
}

std::string position_line(const std::string& run, std::optional<SampleIndex> next_sample) {
  Json message{{"type", "position"}, {"run", run}};
  if (next_sample) message["next_sample"] = *next_sample;
  return finished(message);
}

std::string segment_line(const Results& first, Count row) {
  Json message{{"type", "segment"}, {"first_row", row}};
  add_dating(message, first);
  if (first.is_uneven) {
    message["frames"] = first.frames;
    message["samples_per_result"] = first.samples / first.count;
  }
  return finished(message);
}

std::string file_line(const Gap& gap, Count row) {
  Json message = to_message(gap);
  message["next_row"] = row;
  return finished(message);
}

std::string file_line(const SegmentEnd& end, Count row, Count last_frames) {
  Json message = to_message(end);
  message["next_row"] = row;
  if (last_frames > 0) message["last_frames"] = last_frames;
  return finished(message);
}

}  // namespace spectrad::wire
