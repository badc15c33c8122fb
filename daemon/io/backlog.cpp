#include "daemon/io/backlog.hpp"

#include <utility>

#include "daemon/io/wire.hpp"

namespace spectrad {
namespace {

constexpr Count bookkeeping_bytes = 512;

}  // namespace

std::shared_ptr<Packet> Packet::lending(const DeliveryPointer& delivery, bool raw) {
  auto packet = std::make_shared<Packet>(
      Packet{raw ? "" : wire::line(*delivery), {}, delivery, bookkeeping_bytes});
  if (const auto* results = std::get_if<Results>(delivery.get())) {
    packet->payload = results->payload;
    packet->memory = results->memory;
    packet->value_bytes = results->bytes();
    if (!raw && !results->weights.empty()) {
      packet->weights_line = wire::weights_line(*results);
      packet->payload.push_back(std::as_bytes(std::span(packet->weights_line)));
      packet->payload.insert(packet->payload.end(), results->weights.begin(),
                             results->weights.end());
    }
    packet->bytes += bytes_in(packet->payload);
    packet->instead = results->as_gap(GapCause::slow_reader);
    packet->covered = {results->first_sample, results->samples};
  }
  if (const auto* gap = std::get_if<Gap>(delivery.get()))
    packet->covered = {gap->first_sample, gap->samples};
  if (std::holds_alternative<Events>(*delivery)) packet->bytes += std::ssize(packet->line);
  packet->next_sample = end_of(*delivery);
  packet->is_lent = true;
  packet->outline = outline_of(*delivery);
  return packet;
}

std::shared_ptr<Packet> Packet::telling(const Gap& gap) {
  return std::make_shared<Packet>(Packet{.line = wire::line(gap),
                                         .bytes = bookkeeping_bytes,
                                         .instead = gap,
                                         .next_sample = gap.end(),
                                         .outline = gap,
                                         .covered = Range{gap.first_sample, gap.samples}});
}

void Packet::detach() {
  if (!std::exchange(is_lent, false)) return;
  const auto copy = std::make_shared<std::vector<std::byte>>();
  if (instead) copy->reserve(bytes - bookkeeping_bytes);
  for (const auto& piece : payload) copy->insert(copy->end(), piece.begin(), piece.end());
  payload = {*copy};
  payload_owner = copy;
  memory.reset();
}

void Backlog::push(PacketPointer packet) {
  bytes_ += packet->bytes;
  packets_.push_back(std::move(packet));
}

PacketPointer Backlog::pop() {
  PacketPointer packet = std::move(packets_.front());
  packets_.pop_front();
  bytes_ -= packet->bytes;
  return packet;
}

void Backlog::put_back(PacketPointer packet) {
  bytes_ += packet->bytes;
  packets_.push_front(std::move(packet));
}

void Backlog::detach() {
  for (const PacketPointer& packet : packets_) packet->detach();
}

std::optional<Range> Backlog::first_covered() const {
  for (const PacketPointer& packet : packets_) {
    if (packet->covered) return packet->covered;
  }
  return std::nullopt;
}

Count Backlog::samples() const {
  Count samples = 0;
  for (const PacketPointer& packet : packets_) {
    if (packet->instead && !packet->payload.empty()) samples += packet->instead->samples;
  }
  return samples;
}

Count Backlog::shed() {
  const std::deque<PacketPointer> old = std::exchange(packets_, {});
  bytes_ = 0;
  Count lost = 0;
  std::optional<Gap> gap;
  for (const PacketPointer& packet : old) {
    if (packet->instead && packet != old.back()) {
      if (!packet->payload.empty()) lost += packet->instead->samples;
      if (!gap) gap = packet->instead;
      gap->samples = packet->instead->end() - gap->first_sample;
      continue;
    }
    if (gap) push(Packet::telling(*gap));
    gap.reset();
    push(packet);
  }
  return lost;
}

}  // namespace spectrad
