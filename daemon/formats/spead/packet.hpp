// SPEAD's packets. A *heap* is a message, of which each packet carries a part. It has *items*, each
// with an id. An item is either a number in its pointer, or else bytes in the heap's payload.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "pipeline/base/basics.hpp"

namespace spectrad::spead {

// The ids of the items that matter. These are MeerKAT's for channelised voltages.
struct ItemIds {
  Count timestamp = 0x1600;
  Count source = 0x4101;
  Count first_bin = 0x4103;
  Count data = 0x4300;

  bool operator==(const ItemIds&) const = default;
};

constexpr ItemIds digitiser_ids{.source = 0x3101, .data = 0x3300};

// It points into its datagram.
class Packet {
 public:
  static std::optional<Packet> parse(std::span<const std::byte> datagram);

  // The length of the packet that begins so, if its header and pointers are among those bytes.
  static std::optional<Count> length_of(std::span<const std::byte> beginning);

  std::optional<Count> number(Count id) const;

  // Where an item's bytes lie in the heap. The count is -1 if neither the heap nor a later item
  // shows where they end.
  std::optional<Range> extent(Count id) const;

  bool is_about_the_stream() const;  // It describes items, or starts or stops the stream.

  Count offset = 0;  // Of the payload, in the heap.
  std::span<const std::byte> payload;

 private:
  struct Pointer {
    bool is_number;
    Count id;
    Count value;
  };

  static std::optional<Packet> parse_head(std::span<const std::byte> datagram);

  Count pointer_count() const { return std::ssize(pointers_) / 8; }
  Pointer pointer(Count index) const;

  std::span<const std::byte> pointers_;
  int value_bits_ = 48;
};

// What is sent is SPEAD-64-48.
struct Item {
  Count id;
  Count value;
  bool is_number = true;  // Otherwise the value is where its bytes begin.
};

// All of a packet that comes before its part of the heap's payload.
std::string packet_head(Count heap_number, Count heap_bytes, Range part,
                        const std::vector<Item>& items);

// A whole packet that tells receivers the items' names and types. `shape` is that of the data,
// which are signed bytes.
std::string descriptions(Count heap_number, const ItemIds& ids, const std::vector<Count>& shape);

}  // namespace spectrad::spead
