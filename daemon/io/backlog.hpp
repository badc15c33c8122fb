// What one reader has yet to be sent, and what gives way when it falls too far behind.
#pragma once

#include <deque>
#include <string>

#include "daemon/engine/delivery.hpp"

namespace spectrad {

// A description, as readers are told it.
struct Greeting {
  std::string line;
  std::string raw_form;
};

// One message as it goes on the wire. All the readers of an output share it.
struct Packet {
  std::string line;
  Payload payload;  // With weights, their message is at its end.
  std::shared_ptr<const void> payload_owner;
  Count bytes = 0;             // That it keeps in memory.
  std::optional<Gap> instead;  // What a slow reader is told in its place. None if it must be sent.
  std::shared_ptr<const Greeting> greeting;  // A reader is told this first, unless it has been.
  SampleIndex next_sample = 0;
  bool is_lent = false;  // `payload_owner` is the delivery itself.
  std::string weights_line;
  std::optional<Delivery> outline;  // The delivery without its payload. None for a mere greeting.
  std::shared_ptr<const void> memory;  // While it is lent, that of its `Results`.
  Count value_bytes = 0;               // Of the payload, without the weights.
  std::optional<Range> covered;        // The samples of its results, or of its gap.

  // Points into the delivery, so that the stream waits until the packet is gone.
  static std::shared_ptr<Packet> lending(const DeliveryPointer& delivery, bool raw);

  static std::shared_ptr<Packet> telling(const Gap& gap);

  // Takes a copy of the payload, and lets the stream go on. A second call does nothing.
  void detach();
};

using PacketPointer = std::shared_ptr<Packet>;

class Backlog {
 public:
  static constexpr Count usual_limit_bytes = 32 * MiB;
  Count limit_bytes = usual_limit_bytes;

  void push(PacketPointer packet);
  PacketPointer pop();
  void put_back(PacketPointer packet);  // It undoes `pop`.
  Count bytes() const { return bytes_; }
  const Packet& front() const { return *packets_.front(); }
  bool empty() const { return packets_.empty(); }

  // Two packets always fit, however large.
  bool overflows() const { return bytes_ > limit_bytes && packets_.size() > 2; }

  // Replaces all results but the newest with slow_reader gaps. Returns the samples that are lost.
  Count shed();

  void detach();  // Each of its packets.
  std::optional<Range> first_covered() const;
  Count samples() const;  // That its results stand for.

 private:
  std::deque<PacketPointer> packets_;
  Count bytes_ = 0;
};

}  // namespace spectrad
