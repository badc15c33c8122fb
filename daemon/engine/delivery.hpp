// What a product's outputs are given, in order: results, ends of segments, gaps, events and
// changes of parameters.
#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string_view>
#include <variant>
#include <vector>

#include "pipeline/graph/events.hpp"

namespace spectrad {

enum class GapCause { ring_full, sender, failed, slow_reader, disk_full };

std::string_view name_of(TimeSource source);
std::string_view name_of(GapCause cause);

struct Gap {
  SampleIndex first_sample = 0;
  Count samples = 0;
  GapCause cause = GapCause::ring_full;

  SampleIndex end() const { return first_sample + samples; }
};

// Bytes that follow each other in a message, though not in memory.
using Payload = std::vector<std::span<const std::byte>>;

Count bytes_in(const Payload& payload);
Payload part_of(const Payload& payload, Range bytes);

struct Results {
  SampleIndex first_sample = 0;
  Count samples = 0;  // From there to where the next result begins.
  Dating dating;
  Count count = 0;
  Count frames = 0;  // In each.
  Payload payload;
  bool is_uneven =
      false;        // The product's results differ in length, so its `hop` does not date them.
  Payload weights;  // Empty if the product has none.

  // A copy of this keeps the payload in place after the delivery is gone. The results then count as
  // delivered, and the stream waits only if it runs out of result memory.
  std::shared_ptr<const void> memory;

  std::shared_ptr<const EventRule> rule;  // By which they were searched for events, if they were.

  Count bytes() const { return bytes_in(payload); }
  Payload pieces(Range bytes) const { return part_of(payload, bytes); }
  Results part(Range results, double sample_rate) const;
  Gap as_gap(GapCause cause) const { return {first_sample, samples, cause}; }
};

struct Piece;

struct SegmentEnd {
  SampleIndex next_sample = 0;
  Count unused_samples = 0;  // After the last frame.
  Count stray_bytes = 0;     // After the last whole sample of every channel.
  Count non_finite_samples = 0;
  std::shared_ptr<Piece> piece;  // If it is only that which ends.
};

struct Events {
  SampleIndex next_sample = 0;  // Where the results that show them end.
  std::vector<Event> events;
};

// A parameter has another value for the frames from `first_sample` on. Averages go on across it.
struct Change {
  SampleIndex first_sample = 0;
  SampleIndex next_sample = 0;  // Where the next result begins.
};

using Delivery = std::variant<Results, SegmentEnd, Gap, Events, Change>;

SampleIndex end_of(const Delivery& delivery);
Delivery outline_of(const Delivery& delivery);  // Without any payload.

// A payload lies in result memory until the last copy of this pointer is gone. An output that
// keeps it makes its stream wait.
using DeliveryPointer = std::shared_ptr<const Delivery>;

}  // namespace spectrad
