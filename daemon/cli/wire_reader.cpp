#include "daemon/cli/wire_reader.hpp"

#include <fmt/core.h>

#include <array>
#include <cmath>
#include <cstring>
#include <nlohmann/json.hpp>
#include <thread>
#include <utility>

#include "daemon/io/nats/result_feed.hpp"
#include "daemon/net/client.hpp"
#include "pipeline/base/text.hpp"

namespace spectrad {
namespace {

using Json = nlohmann::ordered_json;

constexpr std::size_t longest_line = 128 * MiB;
constexpr auto resuming_patience = std::chrono::minutes(1);
constexpr Count largest_payload = 64 * GiB;

std::vector<Axis> read_axes(const Json& list) {
  std::vector<Axis> axes;
  for (const Json& each : list) {
    Axis& axis = axes.emplace_back(Axis{each.at("name"), each.at("unit"), each.at("size"),
                                        each.at("start"), each.at("step"), each.at("roll"),
                                        each.value("values", std::vector<double>())});
    axis.labels = each.value("labels", std::vector<std::string>());
    if ((!axis.labels.empty() && std::ssize(axis.labels) != axis.size) || axis.roll < 0 ||
        axis.roll >= axis.size || (!axis.is_even() && std::ssize(axis.values) != axis.size))
      throw std::invalid_argument("its description makes no sense");
  }
  return axes;
}

Description read_description(const Json& message) {
  const std::string dtype = message.at("dtype");
  Description description{
      .stream = message.at("stream"),
      .product = message.at("product"),
      .precision = dtype == "<f8" || dtype == "<c16" ? Precision::dual : Precision::single,
      .complex = dtype.starts_with("<c"),
      .channels = message.at("shape").at(0),
      .unit = message.at("unit"),
      .sample_rate = message.value("rate_is_known", true)
                         ? SampleRate(message.at("sample_rate").get<double>())
                         : SampleRate(),
      .hop = message.at("hop")};
  description.integer_bytes = dtype == "|i1" ? 1 : dtype == "<i2" ? 2 : 0;
  description.axes = read_axes(message.at("axes"));
  description.channel_axes = read_axes(message.value("channel_axes", Json::array()));
  auto values = static_cast<double>(description.channels);
  for (const Axis& axis : description.axes) values *= static_cast<double>(axis.size);
  if (description.dtype() != dtype || values < 1 || values > largest_payload) {
    throw std::invalid_argument("its description makes no sense");
  }
  return description;
}

// A sorter cannot tell whether the feeder that it turns from has left a segment open.
bool is_idle_end(const Json& message, bool in_segment) {
  return message.contains("if_open") && !in_segment;
}

std::string describe_end(const Json& end) {
  return fmt::format("end of segment before sample {}", end.at("next_sample").get<Count>());
}

std::string describe_gap(const Json& gap) {
  return fmt::format("gap of {} from sample {}: {}", plural(gap.at("samples"), "sample"),
                     gap.at("first_sample").get<Count>(),
                     printable(gap.at("cause").get<std::string>()));
}

std::string describe_change(const Json& change) {
  return fmt::format("a parameter changes at sample {}", change.at("first_sample").get<Count>());
}

std::string describe_event(const Json& event) {
  if (event.contains("dm")) {
    return fmt::format(
        "event {} in channel {}: a pulse of S/N {:.1f} at DM {:.1f}, {} wide, from sample {}",
        event.at("id").get<Count>(), event.at("channel").get<Count>(),
        event.at("snr").get<double>(), event.at("dm").get<double>(),
        format_si(event.at("width"), "s"), event.at("first_sample").get<Count>());
  }
  const bool has_ended = event.at("state") == "end";
  return fmt::format(
      "event {} {} in channel {}: {}{}, {} wide, {:.1f} dB over the {}, from sample {}{}",
      event.at("id").get<Count>(),
      event.contains("cut_short") ? "is cut short"
      : has_ended                 ? "ends"
                                  : "begins",
      event.at("channel").get<Count>(),
      event.contains("band") ? fmt::format("band {} at ", in_quotes(event.value("band", ""))) : "",
      format_si(event.at("center_frequency"), "Hz", 9), format_si(event.at("bandwidth"), "Hz"),
      event.at("level").get<double>(), event.contains("mask") ? "mask" : "noise",
      event.at("first_sample").get<Count>(),
      has_ended ? " for " + format_si(event.at("duration"), "s") : "");
}

template <class Real>
std::vector<double> magnitudes(const std::byte* bytes, Count count, bool complex) {
  const auto* reals = reinterpret_cast<const Real*>(bytes);
  std::vector<double> values(count);
  for (Count index = 0; index < count; ++index) {
    values[index] = complex ? std::hypot(reals[2 * index], reals[2 * index + 1]) : reals[index];
  }
  return values;
}

}  // namespace

WireReader::WireReader(const Address& address, std::string token)
    : name_(address.text()), address_(address), token_(std::move(token)) {
  connect();
}

void WireReader::connect() {
  const auto client = std::make_shared<Client>(address_, token_);
  if (!client->hears_within(std::chrono::seconds(3))) {
    if (is_resuming_) throw ConnectionError(name_ + " does not answer");
    fail("it sends no description, so it is an input, the http address, or a raw output");
  }
  unread_.clear();
  say_ = [client](const std::string& line) { client->send(std::as_bytes(std::span(line))); };
  receive_ = [this, client](std::span<std::byte> room) {
    const Count bytes = client->receive(room);
    if (bytes == 0 && !run_.empty()) throw ConnectionError(name_ + " has closed the connection");
    return bytes;
  };
}

void WireReader::resume(const std::string& why) {
  is_resuming_ = true;
  for (const Instant deadline = Clock::now() + resuming_patience;;) {
    std::this_thread::sleep_for(std::chrono::milliseconds(100));
    try {
      return connect();
    } catch (const ConnectionError&) {
      if (Clock::now() > deadline) throw ConnectionError(why);
    }
  }
}

std::optional<WireReader::Message> WireReader::next() {
  while (true) {
    try {
      return read_message();
    } catch (const ConnectionError& error) {
      if (run_.empty()) throw;
      resume(error.what());
    }
  }
}

// False for the lines that only serve resuming, and for those that come a second time because of
// it.
bool WireReader::is_news(const std::string& type, const std::string& line) {
  if (type == "position") {
    const Json position = Json::parse(line);
    const bool is_same_run = position.at("run") == std::exchange(run_, position.at("run"));
    if (is_resuming_ && !is_same_run && in_segment_)
      fail("it has started again, and the rest of the segment is lost");
    if (!is_same_run) next_sample_.reset();
    if (!is_resuming_ && position.contains("next_sample"))
      next_sample_ = position.at("next_sample");
    Json request{{"type", "resume"}};
    if (next_sample_) request["first_sample"] = *next_sample_;
    if (is_resuming_) say_(request.dump() + "\n");
    return false;
  }
  if (is_resuming_) {
    is_resuming_ = type != "resumed";
    return false;
  }
  if (type == "goodbye") run_.clear();
  if (type == "data" || type == "gap") lines_had_.clear();
  return run_.empty() || lines_had_.insert(line).second;
}

WireReader::WireReader(const BrokerAddress& address, bool from_start)
    : name_(address.broker.text()) {
  const auto feed = std::make_shared<nats::ResultFeed>(address, from_start);
  receive_ = [feed](std::span<std::byte> room) { return feed->receive(room); };
}

std::optional<WireReader::Message> WireReader::read_message() try {
  while (const std::optional<std::string> line = read_line()) {
    const Json message = Json::parse(*line);
    read_payload(message.value("bytes", Count{0}));
    const std::string type = message.at("type");
    if (type == "error") fail(printable(message.at("reason").get<std::string>()));
    if (is_idle_end(message, in_segment_) || !is_news(type, *line)) continue;
    if (type == "data" || type == "end") in_segment_ = type == "data";
    if (type == "description") {
      const bool is_change = std::exchange(is_described_, true) &&
                             message.contains("first_sample") && *line != description_line_;
      description_line_ = *line;
      description_ = read_description(message);
      if (is_change)
        return Notice{fmt::format("the product changes at sample {}",
                                  message.at("first_sample").get<Count>())};
    }
    if (type == "data") {
      Data data{message.at("first_sample"), message.value("time", ""), message.at("count"),
                message.at("frames")};
      if (!is_described_ || data.count < 1 ||
          std::ssize(payload_) / description_.result_bytes() != data.count) {
        fail("its data do not match its description");
      }
      data.samples =
          message.value("samples", data.count * data.frames * description_.hop) / data.count;
      next_sample_ = data.first_sample + data.count * data.samples;
      return data;
    }
    if (type == "gap")
      next_sample_ = message.at("first_sample").get<Count>() + message.at("samples").get<Count>();
    static const std::map<std::string, std::string (*)(const Json&)> notices{
        {"end", describe_end},
        {"event", describe_event},
        {"gap", describe_gap},
        {"change", describe_change}};
    if (notices.contains(type)) return Notice{notices.at(type)(message)};
  }
  if (in_segment_ || !is_described_) fail("it closed before the end of the segment");
  return std::nullopt;
} catch (const Json::exception&) {
  fail("it sends something else than spectrad's lines of JSON");
} catch (const std::invalid_argument& error) {
  fail(error.what());
}

std::vector<double> WireReader::values(Count result, Count channel) const {
  const Count bytes = description_.result_bytes() / description_.channels;
  const std::byte* first = payload_.data() + (result * description_.channels + channel) * bytes;
  return description_.with_stored_type([&]<class Stored>(Stored /*type*/) {
    const Count count = bytes / Count{sizeof(Stored)} / (description_.complex ? 2 : 1);
    return magnitudes<Stored>(first, count, description_.complex);
  });
}

std::optional<std::string> WireReader::read_line() {
  std::size_t end = unread_.find('\n');
  while (end == std::string::npos) {
    if (unread_.size() > longest_line) fail("it sends no lines");
    std::array<char, 4096> piece{};
    const Count bytes = receive_(std::as_writable_bytes(std::span(piece)));
    if (bytes == 0 && unread_.empty()) return std::nullopt;
    if (bytes == 0) fail("it closed in the middle of a message");
    unread_.append(piece.data(), bytes);
    end = unread_.find('\n', unread_.size() - bytes);
  }
  std::string line = unread_.substr(0, end);
  unread_.erase(0, end + 1);
  return line;
}

void WireReader::read_payload(Count bytes) {
  if (bytes == 0) return;
  if (bytes < 0 || bytes > largest_payload) fail("it announces an impossible payload");
  payload_.resize(bytes);
  auto done = static_cast<Count>(unread_.copy(reinterpret_cast<char*>(payload_.data()), bytes));
  unread_.erase(0, done);
  while (done < bytes) {
    const Count received = receive_(std::span(payload_).subspan(done));
    if (received == 0) fail("it closed in the middle of a message");
    done += received;
  }
}

void WireReader::fail(std::string_view why) const {
  throw std::runtime_error(fmt::format("cannot read results from {}: {}", name_, why));
}

}  // namespace spectrad
