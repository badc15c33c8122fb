// What one reader of a `shared_memory` output has mapped, and the messages that it holds.
// spectrad.h has the reader's side. The output calls it on its event loop.
//
// Each message has a sheet: a small memory of this reader's own, with its numbers, its line, and a
// list of where its values lie. Values that are not lent are copied onto the sheet too.
#pragma once

#include <array>

#include "daemon/io/backlog.hpp"
#include "pipeline/link/shared_memory.hpp"

namespace spectrad {

class ReaderWindow {
 public:
  explicit ReaderWindow(Descriptor socket) : socket_(std::move(socket)) {}

  const Descriptor& socket() const { return socket_; }

  // Enough for a description and a packet.
  bool has_room() const;

  // These throw std::system_error if the reader is gone.
  void show(const std::string& description);
  void show(const PacketPointer& packet, bool in_place);

  // Reads what the reader has said. False if it has gone, or does not speak spectrad.h.
  bool hear();

  Count untaken() const;  // Messages that it has not asked for yet.
  bool holds_up() const;  // True if it has results that do not count as delivered.
  std::vector<PacketPointer> untaken_packets() const;

 private:
  static constexpr std::size_t sheet_count = 8;

  struct Sheet {
    std::optional<SharedMemory> memory;
    Count number = 0;  // Of its message, from 1. It is 0 while the sheet is free.
    bool is_taken = false;
    bool is_whole = false;               // Its values are one piece.
    PacketPointer packet;                // For as long as the stream is to wait for it.
    std::shared_ptr<const void> values;  // Keeps lent values in place.
  };

  struct Contents;

  std::size_t free_sheet(Count bytes);
  std::optional<Count> map_of(const std::shared_ptr<const SharedMemory>& memory);
  void list_pieces(const Payload& payload, bool in_place, Contents& contents);
  Sheet& write_sheet(Contents contents, const std::string& line);
  void tell(Count kind, Count map, const SharedMemory* memory = nullptr) const;
  void settle();

  Descriptor socket_;
  std::array<Sheet, sheet_count> sheets_;  // They are the reader's first mappings,
  std::vector<std::optional<std::weak_ptr<const SharedMemory>>> mapped_;  // and these the others.
  Count shown_ = 0;
};

}  // namespace spectrad
