#include "daemon/io/tcp/assembly.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <random>
#include <utility>

#include "pipeline/base/text.hpp"

namespace spectrad {
namespace {

using namespace framing;

// Of the pieces, gaps, ends and times that wait beyond a hole.
constexpr std::size_t most_notes = 4096;

constexpr SampleIndex nowhere = std::numeric_limits<SampleIndex>::max();

void add(std::map<SampleIndex, SampleIndex>& ranges, Range range) {
  if (range.count == 0) return;
  auto entry = ranges.upper_bound(range.first);
  if (entry != ranges.begin() && std::prev(entry)->second >= range.first) {
    --entry;
  } else {
    entry = ranges.emplace_hint(entry, range.first, range.first);
  }
  entry->second = std::max(entry->second, range.end());
  for (auto next = std::next(entry); next != ranges.end() && next->first <= entry->second;) {
    entry->second = std::max(entry->second, next->second);
    next = ranges.erase(next);
  }
}

// The end of the range that holds `sample`, or else `sample` itself.
SampleIndex reach(const std::map<SampleIndex, SampleIndex>& ranges, SampleIndex sample) {
  const auto after = ranges.upper_bound(sample);
  return after == ranges.begin() ? sample : std::max(sample, std::prev(after)->second);
}

SampleIndex place_of(const Header& header) {
  return std::visit(Overloaded{[](const End& end) { return end.next_sample; },
                               [](const Resume& resume) { return resume.first_sample; },
                               [](const Unknown& /*unknown*/) { return SampleIndex{0}; },
                               [](const auto& piece) { return piece.samples.first; }},
                    header.message);
}

}  // namespace

Assembly::Assembly(const InputConfig& config, Ring& ring, InputActivity& activity, Hooks hooks)
    : config_(config),
      layout_(config.signal.layout),
      ring_(ring),
      activity_(activity),
      hooks_(std::move(hooks)),
      run_(fmt::format("{}-{:08x}", Timestamp::now().compact(), std::random_device()())) {}

void Assembly::begin() {
  const std::scoped_lock lock(mutex_);
  began_at_ = head_ = ring_.next_sample();
  in_segment_ = ring_.resumed_bytes().has_value();
  untouched_ = head_ == 0;
}

void Assembly::join(Cursor& cursor) {
  const std::scoped_lock lock(mutex_);
  cursors_.insert(&cursor);
}

void Assembly::leave(Cursor& cursor) {
  const std::scoped_lock lock(mutex_);
  cursors_.erase(&cursor);
}

bool Assembly::accept(Cursor& cursor, const Header& header) {
  const std::scoped_lock lock(mutex_);
  if (closed_) return false;
  take_over(cursor, header);
  if (const SampleIndex place = place_of(header); place > head_ && crowded()) {
    // Its place still counts as the end of a hole.
    if (std::exchange(cursor.samples, {place, 0}).first != place) hooks_.changed();
    return false;
  }
  note(cursor, header);
  settle();
  return true;
}

// Two senders that each took the other's samples for repeats of their own would mix their streams.
void Assembly::take_over(Cursor& cursor, const Header& header) {
  if (std::holds_alternative<Unknown>(header.message)) return;
  const std::string name = header.sender.empty() ? cursor.sender.value_or("") : header.sender;
  if (sender_ && name != *sender_) {
    const auto is_rival = [&](const Cursor* other) { return other != &cursor && other->sender; };
    if (std::ranges::any_of(cursors_, is_rival)) {
      throw Refusal("another sender is feeding this input");
    }
    if (place_of(header) < head_ || end_of_hole()) {
      throw Refusal(fmt::format("another sender's samples go on to sample {} at least", head_));
    }
  }
  sender_ = cursor.sender = name;
}

void Assembly::note(Cursor& cursor, const Header& header) {
  if (const auto* data = std::get_if<Data>(&header.message)) {
    cursor.samples = data->samples;
    cursor.repeated += std::clamp<Count>(head_ - data->samples.first, 0, data->samples.count);
    if (data->time && data->samples.end() > head_) times_[data->samples.first] = *data->time;
  } else if (const auto* gap = std::get_if<framing::Missing>(&header.message)) {
    add(missing_, gap->samples);
  } else if (const auto* end = std::get_if<End>(&header.message)) {
    if (end->next_sample >= head_) ends_.insert(end->next_sample);
  } else if (const auto* resume = std::get_if<Resume>(&header.message)) {
    if (untouched_) ring_.begin_at(head_ = resume->first_sample);
    untouched_ = false;
  }
}

bool Assembly::crowded() const {
  return arrived_.size() + missing_.size() + ends_.size() + times_.size() >= most_notes;
}

Assembly::Claim Assembly::claim(Cursor& cursor) {
  const std::scoped_lock lock(mutex_);
  const SampleIndex first = cursor.samples.first;
  const auto bytes_to = [&](SampleIndex end) {
    return layout_.bytes_of(std::min(end, cursor.samples.end()) - first) - cursor.partial;
  };
  if (closed_) return {};
  if (const SampleIndex had = reach(arrived_, std::max(first, head_));
      first < head_ || had > first) {
    return {.unwanted_bytes = bytes_to(had)};
  }
  const SampleIndex taken = next_written(first);
  if (taken == first || (first > head_ && dropping_)) return {};
  if (drops(cursor)) return {.unwanted_bytes = bytes_to(head_)};

  const std::span<std::byte> room = ring_.reserve(first);
  if (room.empty()) return {};
  const Count bytes = std::min({bytes_to(taken), std::ssize(room) - cursor.partial, longest_read});
  cursor.claimed =
      divide_up(cursor.partial + bytes, layout_.granule_bytes()) * layout_.granule_samples();
  untouched_ = false;
  return {room.subspan(cursor.partial, bytes)};
}

// With `when_full: drop`, makes a gap of the next samples if there is no room for them.
bool Assembly::drops(Cursor& cursor) {
  if (!config_.drop_when_full || cursor.samples.first != head_) return false;
  const bool was_dropping = dropping_;
  dropping_ = ring_.reserve(head_).empty() || (dropping_ && ring_.status().fill > low_water);
  if (!dropping_) return false;
  if (!was_dropping) hooks_.warn(fmt::format("the ring is full; dropping from sample {}", head_));
  const Count step = layout_.samples_in(round_up(longest_read, layout_.granule_bytes()));
  const Count samples = std::min({cursor.samples.count, step, next_written(head_) - head_});
  ring_.bridge(samples, GapCause::ring_full);
  cursor.dropped = {head_, samples};
  head_ += samples;
  in_segment_ = false;
  settle();
  return true;
}

void Assembly::fill(Cursor& cursor, Count bytes) {
  const std::scoped_lock lock(mutex_);
  const Count samples = layout_.samples_in(cursor.partial + bytes);
  const bool wrote = std::exchange(cursor.claimed, 0) > 0;
  const bool was_dropped =
      cursor.dropped.first <= cursor.samples.first && cursor.samples.first < cursor.dropped.end();
  if (bytes > 0 && (wrote || was_dropped)) {
    activity_.last_arrival = Clock::now();
  } else if (bytes > 0) {
    count_trimmed(cursor, bytes);
  }
  if (bytes > 0 && cursor.samples.first <= head_) inspections_ = 0;
  if (wrote) add(arrived_, {cursor.samples.first, samples});
  cursor.partial = (cursor.partial + bytes) % layout_.granule_bytes();
  cursor.samples = {cursor.samples.first + samples, cursor.samples.count - samples};
  if (wrote) settle();
}

// They do not count as an arrival, so a sender that only repeats itself meets the idle_timeout.
void Assembly::count_trimmed(const Cursor& cursor, Count bytes) {
  ring_.discard(bytes, fmt::format("its samples are discarded, because the sender is at sample {} "
                                   "and the stream is past that, at {}; a sender has to go on from "
                                   "\"received\" in its first ack",
                                   cursor.samples.first, head_));
}

// The first sample from there on that is in the ring, or being written to it.
SampleIndex Assembly::next_written(SampleIndex from) const {
  const auto arrived = arrived_.lower_bound(from);
  SampleIndex next = arrived != arrived_.end() ? arrived->first : nowhere;
  for (const Cursor* cursor : cursors_) {
    if (cursor->claimed > 0 && cursor->samples.first + cursor->claimed > from) {
      next = std::min(next, std::max(from, cursor->samples.first));
    }
  }
  return next;
}

// The first sample beyond the head that a sender has spoken of.
std::optional<SampleIndex> Assembly::end_of_hole() const {
  SampleIndex end = ends_.empty() ? nowhere : *ends_.begin();
  for (const Ranges* ranges : {&arrived_, &missing_}) {
    if (!ranges->empty()) end = std::min(end, ranges->begin()->first);
  }
  for (const Cursor* cursor : cursors_) {
    if (cursor->samples.first > head_) end = std::min(end, cursor->samples.first);
  }
  return end != nowhere ? std::optional(end) : std::nullopt;
}

bool Assembly::has_hole() const {
  const std::scoped_lock lock(mutex_);
  return !closed_ && end_of_hole();
}

std::string Assembly::problem() const {
  const std::scoped_lock lock(mutex_);
  if (!hole_since_ || Clock::now() - *hole_since_ < std::chrono::seconds(3) || closed_ ||
      !end_of_hole() || ring_.reserve(head_).empty()) {
    return {};
  }
  return fmt::format("later samples wait for sample {}, until it comes or the hole_timeout of {}",
                     head_, format_duration(config_.hole_timeout));
}

void Assembly::inspect() {
  const std::scoped_lock lock(mutex_);
  const std::optional<SampleIndex> end = end_of_hole();
  // While the ring is full, it is not the sender that holds things up.
  const bool stuck = end && !closed_ && (config_.drop_when_full || !ring_.reserve(head_).empty());
  inspections_ = stuck ? inspections_ + 1 : 0;
  if (inspections_ < inspections_per_timeout) return;
  hooks_.warn(fmt::format("later samples came, but not sample {}, within the hole_timeout of {}",
                          head_, format_duration(config_.hole_timeout)));
  add(missing_, {head_, *end - head_});
  settle();
}

void Assembly::settle() {
  while (settle_once()) {
    inspections_ = 0;
    hole_since_.reset();
  }
  if (!hole_since_ && end_of_hole()) hole_since_ = Clock::now();
  // Only the latest time before the head can date a segment.
  while (times_.size() > 1 && std::next(times_.begin())->first <= head_) {
    times_.erase(times_.begin());
  }
  hooks_.changed();
}

bool Assembly::settle_once() {
  for (Ranges* ranges : {&arrived_, &missing_}) {
    while (!ranges->empty() && ranges->begin()->second <= head_) ranges->erase(ranges->begin());
  }
  if (!ends_.empty() && *ends_.begin() <= head_) {
    ends_.erase(ends_.begin());
    times_.erase(times_.begin(), times_.lower_bound(head_));
    ring_.end_segment();
    in_segment_ = false;
    return true;
  }
  const SampleIndex next_end = ends_.empty() ? nowhere : *ends_.begin();
  if (const SampleIndex end = std::min(reach(arrived_, head_), next_end); end > head_) {
    if (!std::exchange(in_segment_, true)) ring_.open_segment(dating());
    ring_.commit(head_, end - head_);
    head_ = end;
    return true;
  }
  // Samples that have come count for more than a gap that says they will not.
  const SampleIndex end = std::min({reach(missing_, head_), next_end, next_written(head_)});
  if (end == head_) return false;
  in_segment_ = ring_.flag(end - head_);
  hooks_.warn(fmt::format("{} {} from sample {} on, which the sender did not send",
                          in_segment_ ? "flagged" : "a gap of", plural(end - head_, "sample"),
                          head_));
  if (!in_segment_) ring_.bridge(end - head_, GapCause::sender);
  head_ = end;
  untouched_ = false;
  return true;
}

Dating Assembly::dating() {
  const auto after = times_.upper_bound(head_);
  if (after == times_.begin()) return own_dating(config_, head_);
  const auto& [sample, time] = *std::prev(after);
  return Dating{time, TimeSource::sender}.after(head_ - sample, config_.signal.sample_rate);
}

bool Assembly::close(bool interrupts) {
  const std::scoped_lock lock(mutex_);
  if (!std::exchange(closed_, true) && !arrived_.empty()) {
    hooks_.warn(
        fmt::format("stopping at a hole at sample {}; later samples were not acknowledged", head_));
  }
  if (std::ranges::any_of(cursors_, &Cursor::claimed)) return false;
  interrupts ? ring_.interrupt_segment(0) : ring_.end_segment();
  return true;
}

Ack Assembly::ack() const {
  const std::scoped_lock lock(mutex_);
  const RingStatus ring = ring_.status();
  return {run_,
          head_,
          ring.delivered,
          config_.drop_when_full ? last_sample : ring.window,
          sender_.value_or(""),
          began_at_};
}

}  // namespace spectrad
