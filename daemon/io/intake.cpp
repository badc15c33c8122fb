#include "daemon/io/intake.hpp"

#include <algorithm>
#include <cmath>
#include <condition_variable>
#include <cstring>
#include <utility>

#include "daemon/io/framing.hpp"
#include "pipeline/base/parallel.hpp"
#include "pipeline/base/text.hpp"

namespace spectrad {

Intake::Intake(std::string stream, const InputConfig& config, Ring& ring, InputActivity& activity)
    : stream_(std::move(stream)),
      config_(config),
      layout_(config.signal.layout),
      ring_(ring),
      activity_(activity) {}

Intake::~Intake() {
  await_room(nullptr);
}

void Intake::begin(Count unwanted_bytes) {
  source_began_ = next_ = ring_.next_sample();
  in_segment_ = ring_.resumed_bytes().has_value();
  partial_bytes_ = ring_.resumed_bytes().value_or(0);
  unwanted_bytes_ = unwanted_bytes;
}

std::span<std::byte> Intake::room(Count most_bytes) {
  // The devices work on one part of the ring while the next is filled.
  most_bytes = std::min(most_bytes, std::max(longest_read, ring_.capacity() / 4));
  if (unwanted_bytes_ > 0) return waste(std::min(unwanted_bytes_, most_bytes));
  publish_discarded();
  const bool may_store = !dropping_since_ || ring_.status().fill <= low_water;
  if (may_store && (!dropping_since_ || partial_bytes_ == 0)) {
    const std::span<std::byte> reserved = ring_.reserve(next_);
    if (!reserved.empty()) {
      stop_dropping();
      return reserved.subspan(partial_bytes_,
                              std::min(std::ssize(reserved) - partial_bytes_, most_bytes));
    }
  }
  if (!config_.drop_when_full) return {};
  if (!dropping_since_) dropping_since_ = next_;
  const Count to_boundary = layout_.granule_bytes() - partial_bytes_;
  const bool resuming = may_store && partial_bytes_ > 0;
  return waste(resuming ? std::min(to_boundary, most_bytes) : most_bytes);
}

std::span<std::byte> Intake::waste(Count most_bytes) {
  waste_.resize(256 * KiB);
  return std::span(waste_).first(std::min(most_bytes, std::ssize(waste_)));
}

void Intake::await_room(std::function<void()> wake) {
  ring_.await_room(next_, std::move(wake));
}

std::span<std::byte> Intake::wait_for_room(const std::stop_token& stop, Count most_bytes) {
  std::span<std::byte> found = room(most_bytes);
  for (; found.empty() && !stop.stop_requested(); found = room(most_bytes)) {
    std::mutex mutex;
    std::condition_variable_any changed;
    bool has_room = false;
    await_room([&] {
      const std::scoped_lock lock(mutex);
      has_room = true;
      changed.notify_one();
    });
    std::unique_lock lock(mutex);
    changed.wait(lock, stop, [&] { return has_room; });
    lock.unlock();
    await_room(nullptr);
  }
  return found;
}

void Intake::store(std::span<const std::byte> bytes, const std::stop_token& stop) {
  store({&bytes, 1}, stop);
}

void Intake::store(std::span<const std::span<const std::byte>> pieces,
                   const std::stop_token& stop) {
  constexpr Count share = 512 * KiB;  // That one thread copies at a time.
  std::vector<Count> starts{0};
  for (const auto& piece : pieces) starts.push_back(starts.back() + std::ssize(piece));
  for (Count stored = 0; stored < starts.back() && !stop.stop_requested();) {
    const std::span<std::byte> found = wait_for_room(stop, starts.back() - stored);
    in_parallel(divide_up(std::ssize(found), share), [&](Count index) {
      const Count end = stored + std::min((index + 1) * share, std::ssize(found));
      Count next = stored + index * share;
      for (auto start = std::ranges::upper_bound(starts, next) - 1; next < end; ++start) {
        const Count bytes = std::min(start[1], end) - next;
        std::memmove(&found[next - stored], pieces[start - starts.begin()].data() + (next - *start),
                     bytes);
        next += bytes;
      }
    });
    filled(std::ssize(found));
    stored += std::ssize(found);
  }
}

void Intake::filled(Count bytes) {
  if (bytes == 0) return;
  activity_.last_arrival = Clock::now();
  if (unwanted_bytes_ > 0) return pass_over_unwanted(bytes);
  partial_bytes_ += bytes;
  const Count samples = layout_.samples_in(partial_bytes_);
  partial_bytes_ %= layout_.granule_bytes();
  if (!dropping_since_) {
    if (!std::exchange(in_segment_, true)) ring_.open_segment(dating());
    if (samples > 0) ring_.commit(next_, samples);
  } else if (samples > 0) {
    if (next_ == *dropping_since_) {
      losses_("{}: the ring is full; dropping from sample {}", stream_, next_);
    }
    ring_.skip(samples, GapCause::ring_full);
    in_segment_ = false;
  }
  next_ += samples;
}

void Intake::pass_over_unwanted(Count bytes) {
  const auto granules_left = [this] { return divide_up(unwanted_bytes_, layout_.granule_bytes()); };
  const Count before = granules_left();
  unwanted_bytes_ -= bytes;
  if (why_unwanted_.empty()) return;
  add_discarded((before - granules_left()) * layout_.granule_samples(), GapCause::failed,
                why_unwanted_);
  ring_.pass_over(bytes, why_unwanted_);
  if (unwanted_bytes_ == 0) why_unwanted_.clear();
}

void Intake::date(std::optional<Timestamp> time) {
  publish_discarded();
  own_time_ = time ? std::optional(std::pair(next_, *time)) : std::nullopt;
}

void Intake::keep_time(Timestamp time) {
  const std::optional<Timestamp> due =
      own_time_ && config_.signal.sample_rate.is_known() ? dating().time : std::nullopt;
  const double late = due ? std::round(time.seconds_since(*due) * config_.signal.sample_rate) : -1;
  if (late == 0) return;
  late > 0 && late < 0x1p53 ? skip(static_cast<Count>(late)) : void(end());
  date(time);
}

Dating Intake::dating() const {
  if (!own_time_) return own_dating(config_, next_);
  return Dating{own_time_->second, TimeSource::sender}.after(next_ - own_time_->first,
                                                             config_.signal.sample_rate);
}

void Intake::skip(Count samples) {
  if (samples == 0 || flag(samples)) return;
  end_segment();
  if (samples > framing::last_sample - next_) {
    ring_.report_loss();
    return losses_("{}: the source has left out {}, which is more than a stream can count", stream_,
                   plural(samples, "sample"));
  }
  const Count missing = round_up(samples, layout_.granule_samples());
  losses_("{}: a gap of {} from sample {} on, which did not come from the source", stream_,
          plural(missing, "sample"), next_);
  add_gap(missing, GapCause::sender);
}

bool Intake::flag(Count samples) {
  const bool can_go_on = in_segment_ && partial_bytes_ == 0 && !dropping_since_;
  if (!can_go_on || samples % layout_.granule_samples() != 0 || !ring_.flag(samples)) return false;
  losses_("{}: flagged {} from sample {} on as missing", stream_, plural(samples, "sample"), next_);
  next_ += samples;
  source_began_ += samples;
  return true;
}

void Intake::skip_bytes(Count bytes) {
  const Count accounted = why_unwanted_.empty() ? std::min(bytes, unwanted_bytes_) : 0;
  const Count broken = partial_bytes_ + bytes - accounted;
  const Count whole = round_up(broken, layout_.granule_bytes());
  skip(layout_.samples_in(whole));
  unwanted_bytes_ += whole - broken - accounted;
}

void Intake::discard(Count samples, Count bytes, GapCause cause, const std::string& reason) {
  if (cause != GapCause::sender || !flag(samples)) add_discarded(samples, cause, reason);
  ring_.discard(bytes, reason);
}

void Intake::add_discarded(Count samples, GapCause cause, const std::string& reason) {
  const Instant now = Clock::now();
  if (!discarded_ || discarded_->cause != cause || discarded_->reason != reason ||
      now - discarded_->since > std::chrono::seconds(1)) {
    end_segment();
    discarded_ = {0, cause, reason, now};
  }
  discarded_->samples += samples;
}

void Intake::discard_next(Count samples, std::string reason) {
  unwanted_bytes_ = layout_.bytes_of(round_up(samples, layout_.granule_samples()));
  why_unwanted_ = std::move(reason);
}

void Intake::publish_discarded() {
  if (!discarded_) return;
  const Discarded discarded = *std::exchange(discarded_, std::nullopt);
  if (discarded.samples == 0) return;
  losses_("{}: a gap of {} from sample {} on: {}", stream_, plural(discarded.samples, "sample"),
          next_, discarded.reason);
  add_gap(discarded.samples, discarded.cause);
}

void Intake::add_gap(Count samples, GapCause cause) {
  ring_.skip(samples, cause);
  next_ += samples;
  source_began_ += samples;
}

Count Intake::interrupt() {
  // The first bytes of this granule were not kept, so the whole of it is dropped.
  if (dropping_since_ && partial_bytes_ > 0) {
    const Count rest = layout_.granule_bytes() - partial_bytes_;
    filled(rest);
    unwanted_bytes_ = rest;
  }
  publish_discarded();
  stop_dropping();
  ring_.interrupt_segment(partial_bytes_);
  return unwanted_bytes_;
}

Count Intake::end() {
  unwanted_bytes_ = 0;
  why_unwanted_.clear();
  end_segment();
  return next_ - std::exchange(source_began_, next_);
}

void Intake::end_segment() {
  publish_discarded();
  stop_dropping();
  if (partial_bytes_ > 0) {
    losses_(
        "{}: the last {} did not make a whole {} of {} bytes, and went unused; if the source "
        "was not cut short, check format and channels",
        stream_, plural(partial_bytes_, "byte"), layout_.granule_name(), layout_.granule_bytes());
  }
  ring_.end_segment(partial_bytes_);
  if (const Count stray = std::exchange(partial_bytes_, 0); stray > 0)
    ring_.pass_over(stray, layout_.format.is_packed()
                               ? "a segment ended in the middle of a " + layout_.granule_name()
                               : "a segment ended in the middle of a sample, or of a planar round");
  in_segment_ = false;
}

void Intake::stop_dropping() {
  const std::optional<SampleIndex> since = std::exchange(dropping_since_, std::nullopt);
  if (since && next_ > *since) {
    losses_("{}: dropped {} from sample {} on, because the ring was full", stream_,
            plural(next_ - *since, "sample"), *since);
  }
}

}  // namespace spectrad
