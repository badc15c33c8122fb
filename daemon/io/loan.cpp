#include "daemon/io/loan.hpp"

#include <algorithm>

namespace spectrad {

Loan::Loan(DeliveryPointer delivery) : delivery_(std::move(delivery)) {
  if (const auto* results = std::get_if<Results>(delivery_.get())) {
    outline_ = Results{results->first_sample, results->samples, results->dating,
                       results->count,        results->frames,  {},
                       results->is_uneven};
    result_bytes_ = results->bytes() / results->count;
  } else {
    outline_ = *delivery_;
  }
}

void Loan::read(Count offset, std::span<std::byte> room) {
  const std::scoped_lock lock(mutex_);
  last_read_ = Clock::now();
  if (!delivery_) {
    std::copy_n(copy_.begin() + offset, room.size(), room.begin());
    return;
  }
  if (offset < piece_offset_) piece_ = piece_offset_ = 0;
  const auto& payload = std::get<Results>(*delivery_).payload;
  while (!room.empty()) {
    const std::span<const std::byte> piece = payload.at(piece_);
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
  if (const auto* results = std::get_if<Results>(delivery_.get())) {
    copy_.reserve(results->bytes());
    for (const auto& piece : results->payload)
      copy_.insert(copy_.end(), piece.begin(), piece.end());
  }
  delivery_.reset();
}

}  // namespace spectrad
