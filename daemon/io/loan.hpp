// A delivery in the hands of an output's own thread, which a disk or a reader may block at any
// point. That thread reads the payload only by copying parts of it, so another thread can give the
// result memory back to the stream at any moment.
#pragma once

#include <atomic>
#include <functional>
#include <mutex>

#include "daemon/engine/delivery.hpp"
#include "pipeline/base/clock.hpp"

namespace spectrad {

class Loan {
 public:
  explicit Loan(DeliveryPointer delivery);

  // The delivery without its payload.
  const Delivery& outline() const { return outline_; }
  Count result_bytes() const { return result_bytes_; }  // Of each result.

  Count weight_bytes() const { return weight_bytes_; }
  Count weights_offset() const { return weights_offset_; }  // They follow the payload.

  // Fills `room` with the payload from that offset on. It is quickest with rising offsets.
  void read(Count offset, std::span<std::byte> room);
  Instant last_read() const { return last_read_; }

  // Keeps a copy of the payload in place of the delivery. A second call does nothing.
  void let_go();

 private:
  Delivery outline_;
  Count result_bytes_ = 0;
  Count weight_bytes_ = 0;
  Count weights_offset_ = 0;
  std::atomic<Instant> last_read_{};

  std::mutex mutex_;
  DeliveryPointer delivery_;
  Payload pieces_;               // They lie in the delivery, or in the copy.
  std::vector<std::byte> copy_;  // Once `delivery_` is null.
  std::size_t piece_ = 0;        // Of the payload, where the last read ended.
  Count piece_offset_ = 0;       // Where that piece begins.
};

// One thing for such a thread to do.
struct OutputStep {
  std::function<void()> run;
  std::shared_ptr<Loan> loan;  // If it passes on a delivery.

  void let_go() const {
    if (loan) loan->let_go();
  }
};

}  // namespace spectrad
