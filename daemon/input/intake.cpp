#include "daemon/input/intake.hpp"

#include <algorithm>
#include <utility>

#include "pipeline/plan/text.hpp"

namespace spectrad {

Intake::Intake(std::string stream, const InputConfig& config, Ring& ring, InputActivity& activity)
    : stream_(std::move(stream)),
      config_(config),
      layout_(config.signal.layout),
      ring_(ring),
      activity_(activity),
      waste_(config.drop_when_full ? 256 * KiB : 0) {}

Intake::~Intake() {
  await_room(nullptr);
}

std::span<std::byte> Intake::room() {
  const bool may_store = !dropping_since_ || ring_.status().fill <= low_water;
  if (may_store && (!dropping_since_ || partial_bytes_ == 0)) {
    const std::span<std::byte> reserved = ring_.reserve(next_);
    if (!reserved.empty()) {
      stop_dropping();
      return reserved.subspan(partial_bytes_,
                              std::min(std::ssize(reserved) - partial_bytes_, longest_read));
    }
  }
  if (!config_.drop_when_full) return {};
  if (!dropping_since_) dropping_since_ = next_;
  const Count to_boundary = layout_.granule_bytes() - partial_bytes_;
  const bool resuming = may_store && partial_bytes_ > 0;
  return std::span(waste_).first(resuming ? std::min(to_boundary, std::ssize(waste_))
                                          : std::ssize(waste_));
}

void Intake::await_room(std::function<void()> wake) {
  ring_.await_room(next_, std::move(wake));
}

void Intake::filled(Count bytes) {
  if (bytes == 0) return;
  activity_.last_arrival = Clock::now();
  partial_bytes_ += bytes;
  const Count samples = partial_bytes_ / layout_.granule_bytes() * layout_.run;
  partial_bytes_ %= layout_.granule_bytes();
  if (!dropping_since_) {
    if (!std::exchange(in_segment_, true)) ring_.open_segment(own_dating(config_, next_));
    if (samples > 0) ring_.commit(next_, samples);
  } else if (samples > 0) {
    if (next_ == *dropping_since_) {
      losses_("{}: the ring is full; dropping from sample {}", stream_, next_);
    }
    ring_.skip(samples, GapCause::ring_full);
    in_segment_ = false;
    activity_.last_drop = activity_.last_arrival.load();
  }
  next_ += samples;
}

Count Intake::end() {
  stop_dropping();
  if (partial_bytes_ > 0) {
    losses_(
        "{}: the last {} did not make a whole {} of {} bytes, and went unused; if the source "
        "was not cut short, check format and channels",
        stream_, plural(partial_bytes_, "byte"), layout_.run > 1 ? "planar round" : "sample",
        layout_.granule_bytes());
  }
  ring_.end_segment(std::exchange(partial_bytes_, 0));
  in_segment_ = false;
  return next_ - std::exchange(source_began_, next_);
}

void Intake::stop_dropping() {
  const std::optional<SampleIndex> since = std::exchange(dropping_since_, std::nullopt);
  if (since && next_ > *since) {
    losses_("{}: dropped {} from sample {} on, because the ring was full", stream_,
            plural(next_ - *since, "sample"), *since);
  }
}

}  // namespace spectrad
