// What a product's outputs are given, in order: results, ends of segments, gaps and events.
#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string_view>
#include <variant>
#include <vector>

#include "pipeline/base/timestamp.hpp"

namespace spectrad {

enum class TimeSource { sender, config, arrival };
enum class GapCause { ring_full, sender, failed, slow_reader, disk_full };

std::string_view name_of(TimeSource source);
std::string_view name_of(GapCause cause);

struct Dating {
  std::optional<Timestamp> time;
  TimeSource clock = TimeSource::arrival;

  Dating after(Count samples, double sample_rate) const {
    return {time ? time->after(samples, sample_rate) : std::nullopt, clock};
  }
};

struct Gap {
  SampleIndex first_sample = 0;
  Count samples = 0;
  GapCause cause = GapCause::ring_full;

  SampleIndex end() const { return first_sample + samples; }
};

struct Results {
  SampleIndex first_sample = 0;
  Count samples = 0;  // From there to where the next result begins.
  Dating dating;
  Count count = 0;
  Count frames = 0;  // In each.
  std::vector<std::span<const std::byte>> payload;

  Count bytes() const;
  std::vector<std::span<const std::byte>> pieces(Range bytes) const;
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

// A signal, as far as it is known at its onset or at its end.
struct Event {
  Count id = 0;
  Count channel = 0;
  SampleIndex first_sample = 0;
  Count samples = 0;
  Dating dating;
  double duration = 0;
  Range places;  // Its bins, in the order of the axis's steps.
  double low_frequency = 0;
  double high_frequency = 0;
  double center_frequency = 0;
  double level = 0;  // In dB over the noise.
  double peak = 0;   // In the unit of the results.
  bool has_ended = false;
  bool cut_short = false;       // By a break in the results.
  std::optional<Count> joined;  // It goes on as a part of that event.
};

struct Events {
  SampleIndex next_sample = 0;  // Where the results that show them end.
  std::vector<Event> events;
};

using Delivery = std::variant<Results, SegmentEnd, Gap, Events>;

SampleIndex end_of(const Delivery& delivery);

// A payload lies in result memory until the last copy of this pointer is gone. An output that
// keeps it makes its stream wait.
using DeliveryPointer = std::shared_ptr<const Delivery>;

}  // namespace spectrad
