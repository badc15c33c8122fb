#include "daemon/formats/spead/packet.hpp"

#include <fmt/format.h>

#include <boost/endian/conversion.hpp>
#include <cstdint>

namespace spectrad::spead {
namespace {

enum StandardId : Count {
  heap_counter = 1,
  heap_size,
  payload_offset,
  payload_length,
  descriptor,
  stream_control,
  descriptor_name = 0x10,
  descriptor_text,
  descriptor_shape,
  descriptor_format,
  descriptor_id,
  descriptor_numpy
};

std::uint64_t big_word(std::span<const std::byte> bytes, Count index) {
  return boost::endian::load_big_u64(reinterpret_cast<const unsigned char*>(&bytes[8 * index]));
}

void append_word(std::string& bytes, std::uint64_t word) {
  boost::endian::native_to_big_inplace(word);
  bytes.append(reinterpret_cast<const char*>(&word), sizeof(word));
}

// A heap in one packet.
std::string whole_heap(Count number, std::vector<Item> items,
                       const std::vector<std::pair<Count, std::string>>& fields) {
  std::string payload;
  for (const auto& [id, bytes] : fields) {
    items.push_back({id, std::ssize(payload), false});
    payload += bytes;
  }
  return packet_head(number, std::ssize(payload), {0, std::ssize(payload)}, items) + payload;
}

}  // namespace

std::optional<Packet> Packet::parse_head(std::span<const std::byte> datagram) {
  if (datagram.size() < 8) return std::nullopt;
  const std::uint64_t header = big_word(datagram, 0);
  const std::uint64_t flavour = header >> 32;
  const std::size_t pointer_bytes = 8 * (header & 0xffff);
  if ((flavour != 0x53040206 && flavour != 0x53040305) || 8 + pointer_bytes > datagram.size())
    return std::nullopt;
  Packet packet;
  packet.value_bits_ = 8 * static_cast<int>(flavour & 0xff);
  packet.pointers_ = datagram.subspan(8, pointer_bytes);
  packet.payload = datagram.subspan(8 + pointer_bytes);
  return packet;
}

std::optional<Packet> Packet::parse(std::span<const std::byte> datagram) {
  std::optional<Packet> packet = parse_head(datagram);
  if (!packet) return std::nullopt;
  const std::optional<Count> offset = packet->number(payload_offset);
  const std::optional<Count> length = packet->number(payload_length);
  if (!offset || !length || *length > std::ssize(packet->payload)) return std::nullopt;
  packet->offset = *offset;
  packet->payload = packet->payload.first(*length);
  return packet;
}

std::optional<Count> Packet::length_of(std::span<const std::byte> beginning) {
  const std::optional<Packet> packet = parse_head(beginning);
  const std::optional<Count> length = packet ? packet->number(payload_length) : std::nullopt;
  if (!packet || !length) return std::nullopt;
  return 8 + std::ssize(packet->pointers_) + *length;
}

Packet::Pointer Packet::pointer(Count index) const {
  const std::uint64_t word = big_word(pointers_, index);
  return {word >> 63 == 1, static_cast<Count>(word << 1 >> 1 >> value_bits_),
          static_cast<Count>(word & ((std::uint64_t{1} << value_bits_) - 1))};
}

std::optional<Count> Packet::number(Count id) const {
  for (Count index = 0; index < pointer_count(); ++index) {
    if (const Pointer item = pointer(index); item.is_number && item.id == id) return item.value;
  }
  return std::nullopt;
}

std::optional<Range> Packet::extent(Count id) const {
  std::optional<Count> first;
  for (Count index = 0; index < pointer_count(); ++index) {
    if (const Pointer item = pointer(index); !item.is_number && item.id == id) first = item.value;
  }
  if (!first) return std::nullopt;
  std::optional<Count> end = number(heap_size);
  for (Count index = 0; index < pointer_count(); ++index) {
    const Pointer item = pointer(index);
    if (!item.is_number && item.value > *first)
      end = std::min(item.value, end.value_or(item.value));
  }
  return Range{*first, end ? std::max<Count>(0, *end - *first) : -1};
}

bool Packet::is_about_the_stream() const {
  return number(stream_control) || extent(descriptor);
}

std::string packet_head(Count heap_number, Count heap_bytes, Range part,
                        const std::vector<Item>& items) {
  std::string head;
  const auto append = [&head](const Item& item) {
    append_word(head, static_cast<std::uint64_t>(item.is_number) << 63 | item.id << 48 |
                          (item.value & ((Count{1} << 48) - 1)));
  };
  append_word(head, 0x5304020600000000 | (4 + items.size()));
  for (const Item& item : {Item{heap_counter, heap_number}, Item{heap_size, heap_bytes},
                           Item{payload_offset, part.first}, Item{payload_length, part.count}}) {
    append(item);
  }
  for (const Item& item : items) append(item);
  return head;
}

std::string descriptions(Count heap_number, const ItemIds& ids, const std::vector<Count>& shape) {
  const auto describe = [](Count id, const char* name, const char* text, Count field,
                           const std::string& type) {
    return std::pair<Count, std::string>(
        descriptor, whole_heap(1, {{descriptor_id, id}},
                               {{descriptor_name, name}, {descriptor_text, text}, {field, type}}));
  };
  const std::string unsigned_48("u\0\x30", 3);
  return whole_heap(
      heap_number, {},
      {describe(ids.timestamp, "timestamp", "The first spectrum's first sample.", descriptor_format,
                unsigned_48),
       describe(ids.source, "feng_id", "The antenna.", descriptor_format, unsigned_48),
       describe(ids.first_bin, "frequency", "The heap's first bin.", descriptor_format,
                unsigned_48),
       describe(ids.data, "feng_raw", "By bin, spectrum, polarization and part.", descriptor_numpy,
                fmt::format("{{'descr': '|i1', 'fortran_order': False, 'shape': ({})}}",
                            fmt::join(shape, ", ")))});
}

}  // namespace spectrad::spead
