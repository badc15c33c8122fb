#include "daemon/formats/vita49/flow.hpp"

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>
#include <utility>

namespace spectrad::vita49 {
namespace {

constexpr Count most_held_bytes = 64 * MiB;  // For each reader.
constexpr std::size_t most_contexts_without_data = 256;

// A context packet waits for its time if that is no further ahead of the data than this. Beyond it,
// the two are more likely stamped by different clocks.
constexpr double context_reach_seconds = 1;

Count bytes_of(const Packet& packet) {
  return Count{sizeof(Packet)} + std::ssize(packet.bytes);
}

// Calls `visit(name, field of one, field of the other)` for each field of a context.
template <class One, class Other, class Visit>
void pair_fields(One& one, Other& other, const Visit& visit) {
  visit("sample_rate", one.sample_rate, other.sample_rate);
  visit("rf_frequency", one.rf_frequency, other.rf_frequency);
  visit("if_frequency", one.if_frequency, other.if_frequency);
  visit("format_field", one.format_field, other.format_field);
}

nlohmann::json saved_form(const Stamp& stamp) {
  return {{"epoch_code", stamp.epoch},
          {"fraction_code", stamp.kind},
          {"seconds", stamp.seconds},
          {"fraction", stamp.fraction}};
}

Stamp stamp_from(const nlohmann::json& saved) {
  return {saved.at("epoch_code"), saved.at("fraction_code"), saved.at("seconds"),
          saved.at("fraction")};
}

nlohmann::json saved_form(const Order::Last& last) {
  return {{"stamp", saved_form(last.stamp)},
          {"counter", last.counter},
          {"samples", last.samples},
          {"sample_rate", last.sample_rate},
          {"clock_stands", last.clock_stands}};
}

Order::Last last_from(const nlohmann::json& saved) {
  return {stamp_from(saved.at("stamp")), saved.at("counter"), saved.at("samples"),
          saved.at("sample_rate"), saved.at("clock_stands")};
}

}  // namespace

void Flow::add(Packet&& packet) {
  if (!rules_.trusts_time) packet.stamp = {};
  packet.arrival = arrivals_++;
  held_bytes_ += bytes_of(packet);
  if (packet.kind == Packet::Kind::data) return order_.add(std::move(packet));
  packet.copy_to_own_memory();
  // The first to tell something speaks for the data that have waited for it.
  if (!std::exchange(has_had_context_, true)) {
    context_ = packet.context;
    is_inverted_ = packet.indicators.inverted.value_or(is_inverted_);
  }
  if (!context_.sample_rate) context_.sample_rate = packet.context.sample_rate;
  if (!context_.format_field) context_.format_field = packet.context.format_field;
  contexts_.push_back(std::move(packet));
  while (!holds_data() && contexts_.size() > most_contexts_without_data) apply_oldest_context();
}

void Flow::copy_to_own_memory() {
  Order::for_each_packet(order_, [](Packet& packet) { packet.copy_to_own_memory(); });
}

bool Flow::is_overfull() const {
  return held_bytes_ > most_held_bytes * rules_.readers;
}

bool Flow::lacks_order() const {
  return rules_.readers > 1 && (front().stamp.kind == Stamp::Fraction::none || clock_stands());
}

// Complex samples lie around the reference frequency. Real ones keep it at the IF, so bin 0 is the
// edge of the IF's Nyquist zone, and every second zone appears turned over.
Band Flow::band(bool is_complex, double sample_rate) const {
  const double intermediate = context_.if_frequency.value_or(0);
  if (!context_.rf_frequency && intermediate == 0) return {std::nullopt, is_inverted_};
  const double reference = context_.rf_frequency.value_or(intermediate);
  if (is_complex) return {reference, is_inverted_};
  const double zone = std::max(0.0, std::ceil(2 * intermediate / sample_rate) - 1);
  const bool is_mirrored = std::fmod(zone, 2) == 1;
  const double edge = std::ceil(zone / 2) * sample_rate;
  return {reference + (is_inverted_ ? -1 : 1) * (edge - intermediate), is_inverted_ != is_mirrored};
}

std::optional<Joint> Flow::next(Outlook outlook) {
  const std::optional<Joint> joint = order_.next(is_overfull() ? Outlook::nothing : outlook);
  if (!joint || joint->kind == Joint::Kind::repeat) return joint;
  while (!contexts_.empty() && holds_for(contexts_.front(), front())) {
    if (is_outdated(contexts_.front(), front())) {
      take_oldest_context();
      continue;
    }
    note_misplacement(contexts_.front(), front());
    apply_oldest_context();
  }
  is_inverted_ = front().indicators.inverted.value_or(is_inverted_);
  return joint;
}

// Packets can change places on their way, so the time decides where it can.
bool Flow::holds_for(const Packet& context, const Packet& data) const {
  const double context_at = order_.samples_to(context.stamp).value_or(0);
  const double data_at = order_.samples_to(data.stamp).value_or(0);
  if (context_at >= 0.5 && data_at >= 0.5 &&
      context_at <= context_reach_seconds * order_.last()->sample_rate) {
    return context_at < data_at + 0.5;
  }
  return context.arrival < data.arrival;
}

// It is older than the context in force, and the data have not gone back in time with it.
bool Flow::is_outdated(const Packet& context, const Packet& data) const {
  const std::optional<double> in_force_at = order_.samples_to(context_stamp_);
  const std::optional<double> context_at = order_.samples_to(context.stamp);
  const std::optional<double> data_at = order_.samples_to(data.stamp);
  return in_force_at && context_at && data_at && *context_at < *in_force_at - 0.5 &&
         *data_at > *in_force_at - 0.5;
}

// Only a sender whose context packets have times of their own can be held to them.
void Flow::note_misplacement(const Packet& context, const Packet& data) {
  const std::optional<double> in_force_at = order_.samples_to(context_stamp_);
  const std::optional<double> context_at = order_.samples_to(context.stamp);
  const std::optional<double> data_at = order_.samples_to(data.stamp);
  if (!in_force_at || !context_at || !data_at || *context_at < *in_force_at + 0.5) return;
  bool changes = false;
  pair_fields(context_, context.context,
              [&changes](const char* /*name*/, const auto& known, const auto& told) {
                changes |= told && told != known;
              });
  // A change that falls into a gap has met no samples.
  const auto packet = static_cast<double>(order_.last()->samples);
  const double late =
      *context_at > *data_at ? *data_at - *context_at : std::max(0.0, packet - *context_at);
  if (changes && std::abs(late) >= packet) misplacement_ = late;
}

Packet Flow::take_oldest_context() {
  Packet packet = std::move(contexts_.front());
  held_bytes_ -= bytes_of(packet);
  contexts_.pop_front();
  return packet;
}

void Flow::apply_oldest_context() {
  const Packet packet = take_oldest_context();
  context_stamp_ = packet.stamp;
  pair_fields(context_, packet.context, [](const char* /*name*/, auto& known, const auto& told) {
    if (told) known = told;
  });
  is_inverted_ = packet.indicators.inverted.value_or(is_inverted_);
  follows_loss_ |= packet.indicators.sample_loss;
}

Packet Flow::take(Count samples, double sample_rate) {
  follows_loss_ = false;
  held_bytes_ -= bytes_of(front());
  return order_.take(samples, sample_rate);
}

Packet Flow::pass_over() {
  held_bytes_ -= bytes_of(front());
  return order_.pass_over();
}

// The packets are saved as they came, end to end.
std::vector<std::uint8_t> Flow::save(const std::string& port) const {
  std::vector<const Packet*> held;
  Order::for_each_packet(order_, [&held](const Packet& packet) { held.push_back(&packet); });
  for (const Packet& packet : contexts_) held.push_back(&packet);
  std::ranges::sort(held, {}, &Packet::arrival);
  std::vector<std::uint8_t> bytes;
  for (const Packet* packet : held) {
    const auto* first = reinterpret_cast<const std::uint8_t*>(packet->bytes.data());
    bytes.insert(bytes.end(), first, first + packet->bytes.size());
  }
  nlohmann::json saved{{"port", port},
                       {"stream_id", stream_id_},
                       {"context_stamp", saved_form(context_stamp_)},
                       {"had_context", has_had_context_},
                       {"inverted", is_inverted_},
                       {"follows_loss", follows_loss_},
                       {"packets", nlohmann::json::binary(std::move(bytes))}};
  pair_fields(context_, context_, [&saved](const char* name, const auto& known, const auto&) {
    if (known) saved[name] = *known;
  });
  if (order_.last()) saved["last"] = saved_form(*order_.last());
  return nlohmann::json::to_cbor(saved);
}

std::optional<Flow> Flow::load(const std::vector<std::uint8_t>& saved, const std::string& port,
                               Rules rules) {
  const nlohmann::json json = nlohmann::json::from_cbor(saved);
  if (json.value("port", "") != port) return std::nullopt;
  Flow flow(json.at("stream_id"), rules);
  flow.context_stamp_ = stamp_from(json.at("context_stamp"));
  flow.has_had_context_ = json.at("had_context");
  flow.is_inverted_ = json.at("inverted");
  flow.follows_loss_ = json.at("follows_loss");
  pair_fields(flow.context_, flow.context_, [&json](const char* name, auto& known, const auto&) {
    if (json.contains(name)) json.at(name).get_to(known.emplace());
  });
  if (json.contains("last")) flow.order_ = Order(rules.readers > 1, last_from(json.at("last")));
  std::span<const std::byte> rest = std::as_bytes(std::span(json.at("packets").get_binary()));
  while (std::optional<Packet> packet = take_packet(rest)) {
    packet->arrived = Clock::now();
    packet->copy_to_own_memory();
    flow.add(std::move(*packet));
  }
  return flow;
}

}  // namespace spectrad::vita49
