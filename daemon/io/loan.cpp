#include "daemon/io/loan.hpp"

#include <algorithm>

namespace spectrad {

Loan::Loan(DeliveryPointer delivery)
    : outline_(outline_of(*delivery)), delivery_(std::move(delivery)) {
  if (const auto* results = std::get_if<Results>(delivery_.get())) {
    weights_offset_ = results->bytes();
    result_bytes_ = weights_offset_ / results->count;
    weight_bytes_ = bytes_in(results->weights) / results->count;
    pieces_ = results->payload;
    pieces_.insert(pieces_.end(), results->weights.begin(), results->weights.end());
  }
}

void Loan::read(Count offset, std::span<std::byte> room) {
  const std::scoped_lock lock(mutex_);
  last_read_ = Clock::now();
  if (offset < piece_offset_) piece_ = piece_offset_ = 0;
  while (!room.empty()) {
    const std::span<const std::byte> piece = pieces_.at(piece_);
    const Count size = std::min(piece_offset_ + std::ssize(piece) - offset, std::ssize(room));
    if (size <= 0) {
      piece_offset_ += std::ssize(piece);
      ++piece_;
      continue;
    }
    std::copy_n(piece.begin() + (offset - piece_offset_), size, room.begin());
    room = room.subspan(size);
    offset += size;
  }
}

void Loan::let_go() {
  const std::scoped_lock lock(mutex_);
  if (!delivery_) return;
  copy_.reserve(bytes_in(pieces_));
  for (const auto& piece : pieces_) copy_.insert(copy_.end(), piece.begin(), piece.end());
  pieces_ = {copy_};
  piece_ = piece_offset_ = 0;
  delivery_.reset();
}

}  // namespace spectrad
