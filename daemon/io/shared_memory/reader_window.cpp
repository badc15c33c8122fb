#include "daemon/io/shared_memory/reader_window.hpp"

#include <spectrad.h>

#include <algorithm>
#include <bit>
#include <cstring>

#include "pipeline/link/channel.hpp"

namespace spectrad {
namespace {

// A loop over results still has the last one while it asks for the next. So a reader may keep this
// many without being waited for, and a worker's result memory has room for them.
constexpr Count most_kept = 2;

constexpr Count on_the_sheet = -1;

spectrad_message numbers_of(const Delivery& delivery) {
  const auto of_results = [](const Results& results) -> spectrad_message {
    const std::optional<Timestamp>& time = results.dating.time;
    return {SPECTRAD_IS_DATA,
            results.first_sample,
            results.samples,
            results.count,
            results.frames,
            time ? time->seconds : 0,
            time ? time->nanoseconds : -1,
            static_cast<Count>(results.dating.clock)};
  };
  return std::visit(
      Overloaded{of_results,
                 [](const SegmentEnd& end) {
                   return spectrad_message{SPECTRAD_IS_END, end.next_sample, end.unused_samples};
                 },
                 [](const Gap& gap) {
                   return spectrad_message{SPECTRAD_IS_GAP, gap.first_sample, gap.samples};
                 },
                 [](const Events& /*events*/) { return spectrad_message{SPECTRAD_IS_EVENT}; },
                 [](const Change& change) {
                   return spectrad_message{SPECTRAD_IS_CHANGE, change.first_sample};
                 }},
      delivery);
}

}  // namespace

struct ReaderWindow::Contents {
  spectrad_message message{};
  std::vector<spectrad_piece_> pieces;
  std::vector<std::pair<Count, std::span<const std::byte>>> copied;  // Each with its offset.
  Count copied_bytes = 0;
};

bool ReaderWindow::has_room() const {
  static_assert(sheet_count == SPECTRAD_MOST_HELD);
  return std::ranges::count(sheets_, 0, &Sheet::number) >= 2;
}

void ReaderWindow::show(const std::string& description) {
  write_sheet({{SPECTRAD_IS_DESCRIPTION}}, description);
}

void ReaderWindow::show(const PacketPointer& packet, bool in_place) {
  for (std::size_t index = 0; index < mapped_.size(); ++index) {
    if (!mapped_[index] || !mapped_[index]->expired()) continue;
    mapped_[index].reset();
    tell(SPECTRAD_UNMAP, static_cast<Count>(sheet_count + index));
  }
  Contents contents{numbers_of(packet->outline.value())};
  list_pieces(part_of(packet->payload, {0, packet->value_bytes}), in_place, contents);
  contents.message.pieces = std::ssize(contents.pieces);
  const Count weights = packet->value_bytes + std::ssize(packet->weights_line);
  contents.copied_bytes = round_up(contents.copied_bytes, 64) + 64;
  list_pieces(part_of(packet->payload, {weights, bytes_in(packet->payload) - weights}), in_place,
              contents);
  contents.message.weight_pieces = std::ssize(contents.pieces) - contents.message.pieces;

  const bool is_whole = contents.message.pieces <= 1;
  Sheet& sheet = write_sheet(std::move(contents), packet->line);
  sheet.is_whole = is_whole;
  if (!in_place) return;
  sheet.packet = packet;
  sheet.values = packet->memory;
}

// Neighbours are joined. So are all that have to be copied, such as finished sums.
void ReaderWindow::list_pieces(const Payload& payload, bool in_place, Contents& contents) {
  const std::size_t before = contents.pieces.size();
  for (const std::span<const std::byte> bytes : payload) {
    const auto memory = in_place ? SharedMemory::holding(bytes.data()) : nullptr;
    const std::optional<Count> map = memory ? map_of(memory) : std::nullopt;
    spectrad_piece_ piece{on_the_sheet, contents.copied_bytes, std::ssize(bytes)};
    if (map) {
      piece = {*map, bytes.data() - memory->data(), piece.bytes};
    } else {
      contents.copied.emplace_back(piece.offset, bytes);
      contents.copied_bytes += piece.bytes;
    }
    spectrad_piece_* last = contents.pieces.size() > before ? &contents.pieces.back() : nullptr;
    if (last != nullptr && last->map == piece.map && last->offset + last->bytes == piece.offset) {
      last->bytes += piece.bytes;
    } else {
      contents.pieces.push_back(piece);
    }
  }
}

// None if the reader has no room for another mapping.
std::optional<Count> ReaderWindow::map_of(const std::shared_ptr<const SharedMemory>& memory) {
  auto found = std::ranges::find_if(
      mapped_, [&](const auto& each) { return each && each->lock() == memory; });
  if (found == mapped_.end()) {
    found = std::ranges::find_if(mapped_, [](const auto& each) { return !each; });
    if (found == mapped_.end() && sheet_count + mapped_.size() == SPECTRAD_MAPS)
      return std::nullopt;
    if (found == mapped_.end()) found = mapped_.emplace(found);
    *found = memory;
    tell(SPECTRAD_MAP, Count{sheet_count} + (found - mapped_.begin()), memory.get());
  }
  return Count{sheet_count} + (found - mapped_.begin());
}

// The smallest that is large enough, so that only a few sheets grow large.
std::size_t ReaderWindow::free_sheet(Count bytes) {
  const auto rank = [bytes](const Sheet& sheet) {
    const Count size = sheet.memory ? sheet.memory->size() : 0;
    return std::tuple(sheet.number != 0, size < bytes, size < bytes ? -size : size);
  };
  Sheet& sheet = *std::ranges::min_element(sheets_, {}, rank);
  const auto index = static_cast<std::size_t>(&sheet - sheets_.data());
  if (!sheet.memory || sheet.memory->size() < bytes) {
    sheet.memory = SharedMemory::create("spectrad-message", round_up(bytes + bytes / 4, 64 * KiB));
    tell(SPECTRAD_MAP, static_cast<Count>(index), &*sheet.memory);
  }
  return index;
}

ReaderWindow::Sheet& ReaderWindow::write_sheet(Contents contents, const std::string& line) {
  spectrad_message& message = contents.message;
  const auto list = std::as_bytes(std::span(contents.pieces));
  message.line_offset = Count{sizeof(message)} + std::ssize(list);
  message.line_bytes = std::ssize(line);
  const Count copies = round_up(message.line_offset + message.line_bytes + 1, 64);
  message.map = static_cast<Count>(free_sheet(copies + contents.copied_bytes));
  for (spectrad_piece_& piece : contents.pieces) {
    if (piece.map == on_the_sheet) piece = {message.map, copies + piece.offset, piece.bytes};
  }
  Sheet& sheet = sheets_.at(message.map);
  std::byte* data = sheet.memory->data();
  std::memcpy(data, &message, sizeof(message));
  std::ranges::copy(list, data + sizeof(message));
  std::memcpy(data + message.line_offset, line.c_str(), line.size() + 1);
  for (const auto& [offset, bytes] : contents.copied)
    std::ranges::copy(bytes, data + copies + offset);
  tell(SPECTRAD_LOOK, message.map);
  sheet.number = ++shown_;
  return sheet;
}

// So few signals are ever unread that the socket always has room.
void ReaderWindow::tell(Count kind, Count map, const SharedMemory* memory) const {
  const spectrad_signal signal{SPECTRAD_READER_PROTOCOL, kind, map,
                               memory != nullptr ? memory->size() : 0};
  const Descriptor file = memory != nullptr ? memory->for_reading() : Descriptor();
  const std::array files{file.get()};
  check_call(static_cast<int>(send_with_files(socket_, std::as_bytes(std::span(&signal, 1)),
                                              std::span(files).first(file ? 1 : 0))),
             "signal a reader");
}

bool ReaderWindow::hear() {
  for (spectrad_signal signal{};;) {
    const Count bytes = ::recv(socket_.get(), &signal, sizeof(signal), MSG_DONTWAIT | MSG_TRUNC);
    // A peer that leaves a signal unread is reported as a reset, ahead of its last words.
    if (bytes < 0 && errno == ECONNRESET) continue;
    if (bytes < 0 && errno == EAGAIN) break;
    if (bytes != sizeof(signal) || signal.protocol != SPECTRAD_READER_PROTOCOL || signal.map < 0 ||
        signal.map >= std::ssize(sheets_) || sheets_.at(signal.map).number == 0) {
      return false;
    }
    Sheet& sheet = sheets_.at(signal.map);
    if (signal.kind == SPECTRAD_RELEASED) {
      sheet = {std::move(sheet.memory)};
    } else if (signal.kind != SPECTRAD_TAKEN || std::exchange(sheet.is_taken, true)) {
      return false;
    }
  }
  settle();
  return true;
}

// Results in several pieces can fill all of a stream's result memory, so those are always waited
// for.
void ReaderWindow::settle() {
  Count kept = std::ranges::count_if(
      sheets_, [](const Sheet& sheet) { return sheet.values && !sheet.packet; });
  for (Sheet& sheet : sheets_) {
    if (sheet.packet && sheet.is_taken && (!sheet.values || (sheet.is_whole && kept++ < most_kept)))
      sheet.packet.reset();
  }
}

Count ReaderWindow::untaken() const {
  return std::ranges::count_if(
      sheets_, [](const Sheet& sheet) { return sheet.number != 0 && !sheet.is_taken; });
}

bool ReaderWindow::holds_up() const {
  return std::ranges::any_of(sheets_, [](const Sheet& sheet) { return sheet.packet != nullptr; });
}

std::vector<PacketPointer> ReaderWindow::untaken_packets() const {
  std::map<Count, PacketPointer> in_order;
  for (const Sheet& sheet : sheets_) {
    if (!sheet.is_taken) in_order[sheet.number] = sheet.packet;
  }
  std::vector<PacketPointer> packets;
  packets.reserve(in_order.size());
  for (const auto& [number, packet] : in_order) packets.push_back(packet);
  return packets;
}

}  // namespace spectrad
