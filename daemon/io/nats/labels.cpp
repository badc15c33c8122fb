#include "daemon/io/nats/labels.hpp"

#include <nlohmann/json.hpp>

namespace spectrad::nats {
namespace {

using Json = nlohmann::ordered_json;

constexpr int version = 1;
constexpr Count most_samples = Count{1} << 62;

struct Unreadable : std::exception {};

std::string written(Json json) {
  json["version"] = version;
  return json.dump(-1, ' ', true, Json::error_handler_t::replace);
}

template <class Read>
auto read(const std::string& text, Read from) -> std::optional<decltype(from(Json{}))> try {
  const Json json = Json::parse(text);
  if (json.at("version") != version) return std::nullopt;
  return from(json);
} catch (const Json::exception&) {
  return std::nullopt;
} catch (const Unreadable&) {
  return std::nullopt;
}

Count count_in(const Json& json, const char* key, Count least = 0, Count most = most_samples - 1) {
  const Json& value = json.at(key);
  if (!value.is_number_integer() || value < least || value > most) throw Unreadable();
  return value;
}

// They go into subjects and headers.
std::string id_in(const Json& json, const char* key) {
  std::string id = json.at(key);
  if (id.empty() || id.size() > 64 || id.find_first_not_of("0123456789abcdef") != std::string::npos)
    throw Unreadable();
  return id;
}

template <class Choice>
Choice choice_in(const Json& json, const char* key, std::initializer_list<Choice> choices) {
  for (const Choice choice : choices) {
    if (json.at(key) == name_of(choice)) return choice;
  }
  throw Unreadable();
}

Json to_json(const SampleLayout& layout) {
  Json json{
      {"format", layout.format.name()}, {"channels", layout.channels}, {"planar", layout.planar}};
  if (layout.format.is_packed()) json["bit_order"] = layout.format.bit_order();
  return json;
}

SampleLayout layout_in(const Json& json) {
  const std::optional<SampleFormat> format =
      find_sample_format(json.at("format").get<std::string>(), json.value("bit_order", "high"));
  if (!format) throw Unreadable();
  return {*format, count_in(json, "channels", 1, limits::channels),
          count_in(json, "planar", 1, limits::planar_samples)};
}

}  // namespace

std::string to_text(const Terms& terms) {
  Json json = to_json(terms.layout);
  json.update({{"series", terms.series},
               {"sample_rate", terms.sample_rate},
               {"center_frequency", terms.center_frequency},
               {"step", terms.cutting.step},
               {"own", terms.cutting.own},
               {"overhang", terms.cutting.overhang},
               {"products", terms.products}});
  return written(json);
}

std::optional<Terms> read_terms(const std::string& text) {
  return read(text, [](const Json& json) {
    const SampleLayout layout = layout_in(json);
    const Count most = layout.samples_in(limits::piece_bytes);
    const Cutting cutting{count_in(json, "step", 1, most), count_in(json, "own", 1, most),
                          count_in(json, "overhang", 0, most)};
    if (cutting.own % cutting.step != 0 || cutting.step % layout.granule_samples() != 0 ||
        cutting.overhang % layout.granule_samples() != 0)
      throw Unreadable();
    return Terms{id_in(json, "series"),       layout,  json.at("sample_rate"),
                 json.at("center_frequency"), cutting, json.at("products")};
  });
}

std::string to_text(const PieceLabel& label) {
  Json json{{"source", label.source}, {"number", label.number}};
  if (label.gap) {
    json.update({{"first_sample", label.gap->first_sample},
                 {"samples", label.gap->samples},
                 {"cause", name_of(label.gap->cause)}});
    return written(json);
  }
  json.update(to_json(label.layout));
  json.update({{"parts", label.parts},
               {"segment", label.segment},
               {"clock", name_of(label.dating.clock)},
               {"offset", label.samples.first},
               {"samples", label.samples.count},
               {"stray_bytes", label.stray_bytes}});
  if (label.dating.time) json["time"] = label.dating.time->iso();
  if (label.own) json["own"] = *label.own;
  if (label.claimed.sample_rate) json["sample_rate"] = *label.claimed.sample_rate;
  if (label.claimed.center_frequency) json["center_frequency"] = *label.claimed.center_frequency;
  return written(json);
}

std::optional<PieceLabel> read_piece_label(const std::string& text) {
  return read(text, [](const Json& json) {
    PieceLabel label{id_in(json, "source"), count_in(json, "number")};
    if (json.contains("cause")) {
      label.gap =
          Gap{count_in(json, "first_sample"), count_in(json, "samples"),
              choice_in(json, "cause", {GapCause::ring_full, GapCause::sender, GapCause::failed})};
      return label;
    }
    label.layout = layout_in(json);
    const Count most = most_samples / 2 / label.layout.bytes_of(1);
    label.parts = count_in(json, "parts", 1, limits::piece_bytes / KiB);
    label.segment = count_in(json, "segment");
    label.dating = {
        Timestamp::parse(json.value("time", "")),
        choice_in(json, "clock", {TimeSource::sender, TimeSource::config, TimeSource::arrival})};
    label.samples = {count_in(json, "offset", 0, most), count_in(json, "samples", 0, most)};
    label.stray_bytes = count_in(json, "stray_bytes");
    if (json.contains("own")) label.own = count_in(json, "own", 1, label.samples.count);
    if (json.contains("sample_rate")) label.claimed.sample_rate = json["sample_rate"].get<double>();
    if (json.contains("center_frequency"))
      label.claimed.center_frequency = json["center_frequency"].get<double>();
    return label;
  });
}

std::string to_text(const ResultLabel& label) {
  const Place& place = label.place;
  return written({{"series", place.series},
                  {"number", place.number},
                  {"floor", place.floor},
                  {"source", place.source},
                  {"first_sample", place.samples.first},
                  {"samples", place.samples.count},
                  {"offset", label.offset},
                  {"bytes", label.bytes}});
}

std::optional<ResultLabel> read_result_label(const std::string& text) {
  return read(text, [](const Json& json) {
    return ResultLabel{{id_in(json, "series"),
                        count_in(json, "number"),
                        count_in(json, "floor"),
                        id_in(json, "source"),
                        {count_in(json, "first_sample"), count_in(json, "samples")}},
                       count_in(json, "offset"),
                       count_in(json, "bytes")};
  });
}

}  // namespace spectrad::nats
