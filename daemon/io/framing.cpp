#include "daemon/io/framing.hpp"

#include <fmt/core.h>

#include <cmath>
#include <nlohmann/json.hpp>

#include "pipeline/base/limits.hpp"
#include "pipeline/base/text.hpp"

namespace spectrad::framing {
namespace {

using Json = nlohmann::ordered_json;

constexpr std::size_t longest_name = 64;

std::string finished(const Json& message) {
  return message.dump(-1, ' ', false, Json::error_handler_t::replace) + "\n";
}

Json parse_object(std::string_view line) {
  Json message = Json::parse(line, nullptr, false);
  if (!message.is_object()) throw Refusal("not a line of JSON: " + in_quotes(line));
  return message;
}

const Json& require(const Json& message, const char* key) {
  if (!message.contains(key)) throw Refusal(fmt::format("the message has no \"{}\"", key));
  return message[key];
}

std::string text(const Json& message, const char* key) {
  const Json& value = require(message, key);
  if (!value.is_string()) throw Refusal(fmt::format("\"{}\" must be a string", key));
  return value;
}

bool has(const Json& message, const char* key) {
  return message.contains(key) && !message[key].is_null();
}

// Some languages write 4096 as 4096.0, which is exact up to a point.
Count whole(const Json& message, const char* key, Count most, Count step = 1) {
  const Json& value = require(message, key);
  const double real = value.is_number() ? value.get<double>() : -1;
  const bool exact = value.is_number_integer() || (real == std::floor(real) && real < 0x1p53);
  if (real < 0 || !exact || value.get<std::uint64_t>() > static_cast<std::uint64_t>(most)) {
    throw Refusal(fmt::format("\"{}\" must be a whole number from 0 to {}", key, most));
  }
  if (value.get<Count>() % step != 0) {
    throw Refusal(fmt::format(
        "\"{}\" is {}, and must be a multiple of {} for this input's format, channels and planar",
        key, value.get<Count>(), step));
  }
  return value;
}

Data read_data(const Json& message, const SampleLayout& layout) {
  const Count granule = layout.granule_bytes();
  const Count samples =
      layout.samples_in(whole(message, "bytes", std::max(largest_piece, granule), granule));
  Data data{
      {whole(message, "first_sample", last_sample - samples, layout.granule_samples()), samples}};
  if (has(message, "time")) {
    data.time = Timestamp::parse(text(message, "time"));
    if (!data.time) throw Refusal("\"time\" must have a zone, as in 2026-12-25T11:00:00.5Z");
  }
  return data;
}

}  // namespace

Header parse_header(std::string_view line, const SampleLayout& layout) {
  const Json message = parse_object(line);
  const std::string type = text(message, "type");
  Header header{Unknown{type == "hello" ? "" : type}};
  if (type == "data") {
    header.message = read_data(message, layout);
  } else if (type == "gap") {
    const SampleIndex first = whole(message, "first_sample", last_sample, layout.granule_samples());
    header.message =
        Missing{{first, whole(message, "samples", last_sample - first, layout.granule_samples())}};
  } else if (type == "end") {
    header.message = End{whole(message, "next_sample", last_sample, layout.granule_samples())};
  } else if (type == "resume") {
    header.message = Resume{whole(message, "first_sample", last_sample, layout.granule_samples())};
  }
  if (has(message, "bytes")) {
    header.payload_bytes = whole(message, "bytes", std::max(largest_piece, layout.granule_bytes()));
  }
  if (has(message, "sender")) header.sender = text(message, "sender");
  if (header.sender.size() > longest_name) {
    throw Refusal(fmt::format("\"sender\" can have at most {} bytes", longest_name));
  }
  return header;
}

Reply parse_reply(std::string_view line) {
  constexpr Count any = std::numeric_limits<Count>::max();
  const Json message = parse_object(line);
  const std::string type = text(message, "type");
  if (type == "error") return {.error = printable(text(message, "reason"))};
  if (type != "ack") return {};
  Reply reply{Ack{text(message, "run"), whole(message, "received", last_sample),
                  whole(message, "delivered", last_sample), whole(message, "window", any),
                  has(message, "sender") ? text(message, "sender") : "",
                  has(message, "began_at") ? whole(message, "began_at", last_sample) : 0}};
  if (has(message, "format")) {
    const std::optional<SampleFormat> format = find_sample_format(
        text(message, "format"), has(message, "bit_order") ? text(message, "bit_order") : "high");
    if (!format) throw Refusal("unknown format " + in_quotes(text(message, "format")));
    reply.layout = {*format, std::max<Count>(1, whole(message, "channels", limits::channels)),
                    std::max<Count>(1, whole(message, "planar", limits::planar_samples))};
  }
  return reply;
}

std::string line(const Header& header) {
  Json message = std::visit(
      Overloaded{[&](const Data& data) {
                   Json json{{"type", "data"},
                             {"first_sample", data.samples.first},
                             {"bytes", header.payload_bytes}};
                   if (data.time) json["time"] = data.time->iso();
                   return json;
                 },
                 [](const Missing& gap) {
                   return Json{{"type", "gap"},
                               {"first_sample", gap.samples.first},
                               {"samples", gap.samples.count}};
                 },
                 [](const End& end) {
                   return Json{{"type", "end"}, {"next_sample", end.next_sample}};
                 },
                 [](const Resume& resume) {
                   return Json{{"type", "resume"}, {"first_sample", resume.first_sample}};
                 },
                 [](const Unknown& unknown) {
                   return Json{{"type", unknown.type}};
                 }},
      header.message);
  if (!header.sender.empty()) message["sender"] = header.sender;
  return finished(message);
}

std::string line(const Ack& ack, const std::optional<SampleLayout>& layout,
                 const std::set<std::vector<Count>>& frames) {
  Json message{{"type", "ack"},
               {"run", ack.run},
               {"received", ack.received},
               {"delivered", ack.delivered},
               {"window", ack.window}};
  if (!ack.sender.empty()) message["sender"] = ack.sender;
  if (ack.began_at > 0) message["began_at"] = ack.began_at;
  if (layout) {
    message["format"] = layout->format.name();
    if (layout->format.is_packed()) message["bit_order"] = layout->format.bit_order();
    message["channels"] = layout->channels;
    message["planar"] = layout->planar;
    if (!frames.empty()) message["frames"] = frames;
  }
  return finished(message);
}

}  // namespace spectrad::framing
