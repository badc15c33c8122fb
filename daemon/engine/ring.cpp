#include "daemon/engine/ring.hpp"

#include <algorithm>
#include <utility>

namespace spectrad {
namespace {

// A segment of a few bytes takes no room in the ring, but its record must be bounded too.
constexpr std::size_t most_records = 1024;

}  // namespace

Ring::Ring(const StreamPlan& plan, std::byte* memory, std::function<void()> wake_dispatcher,
           int descriptor)
    : layout_(plan.layout),
      capacity_(plan.ring_bytes),
      most_reservable_(
          std::max(layout_.run,
                   round_down(plan.ring_samples() - plan.sizes.block_samples - plan.longest_span(),
                              layout_.run) -
                       layout_.run)),
      descriptor_(descriptor),
      memory_(memory),
      wake_dispatcher_(std::move(wake_dispatcher)) {}

SampleIndex Ring::next_sample() const {
  const std::scoped_lock lock(mutex_);
  return head_;
}

Count Ring::next_offset() const {
  const std::scoped_lock lock(mutex_);
  return head_position_ % capacity_;
}

void Ring::begin_at(SampleIndex first) {
  const std::scoped_lock lock(mutex_);
  origin_ = delivered_ = head_ = first;
}

std::span<std::byte> Ring::reserve(SampleIndex first) {
  const std::scoped_lock lock(mutex_);
  const Count room = room_from(first);
  if (room == 0) return {};
  const Count position = head_position_ + (first - head_) * layout_.sample_bytes();
  return {memory_ + position % capacity_, static_cast<std::size_t>(room)};
}

void Ring::open_segment(const Dating& dating) {
  const std::scoped_lock lock(mutex_);
  if (open() != nullptr) return;
  records_.emplace_back(Segment{head_, 0, head_position_, dating});
  wake_dispatcher_();
}

void Ring::commit(SampleIndex first, Count samples) {
  const std::scoped_lock lock(mutex_);
  Segment* segment = open();
  if (segment == nullptr || first != head_) throw std::logic_error("samples came out of turn");
  segment->samples += samples;
  head_position_ += samples * layout_.sample_bytes();
  head_ += samples;
  if (awaited_end_ && head_ >= *awaited_end_) {
    awaited_end_.reset();
    wake_dispatcher_();
  }
}

void Ring::end_segment(Count stray_bytes) {
  const std::scoped_lock lock(mutex_);
  close(stray_bytes);
}

void Ring::skip(Count samples, GapCause cause) {
  const std::scoped_lock lock(mutex_);
  add_gap(samples, cause);
}

void Ring::bridge(Count samples, GapCause cause) {
  const std::scoped_lock lock(mutex_);
  const bool reaches_beyond = samples < free_samples();
  add_gap(samples, cause);
  if (!reaches_beyond) return;
  if (bridged_.empty() || bridged_.back().end() != head_position_) {
    bridged_.push_back({head_position_, 0});
  }
  bridged_.back().count += samples * layout_.sample_bytes();
  head_position_ = bridged_.back().end();
  offer_room();
}

void Ring::add_gap(Count samples, GapCause cause) {
  close(0);
  Gap* last = records_.empty() ? nullptr : std::get_if<Gap>(&records_.back());
  // The dispatcher may be between `front` and `pop`, so the front record has to stay as it is.
  if (last != nullptr && last->cause == cause && records_.size() > 1) {
    last->samples += samples;
  } else {
    records_.emplace_back(Gap{head_, samples, cause});
    wake_dispatcher_();
  }
  head_ += samples;
  dropped_ += samples;
}

void Ring::await_room(SampleIndex first, std::function<void()> wake) {
  const std::scoped_lock lock(mutex_);
  awaited_room_ = first;
  wake_input_ = std::move(wake);
  offer_room();
}

void Ring::watch(std::function<void()> wake) {
  const std::scoped_lock lock(mutex_);
  watcher_ = std::move(wake);
}

std::optional<Ring::Record> Ring::front() const {
  const std::scoped_lock lock(mutex_);
  return records_.empty() ? std::nullopt : std::optional(records_.front());
}

void Ring::pop() {
  const std::scoped_lock lock(mutex_);
  records_.pop_front();
  offer_room();
}

void Ring::release(Count position) {
  const std::scoped_lock lock(mutex_);
  released_position_ = std::max(released_position_, position);
  offer_room();
}

void Ring::mark_delivered(SampleIndex end) {
  const std::scoped_lock lock(mutex_);
  if (end <= delivered_) return;
  delivered_ = end;
  if (watcher_) watcher_();
}

bool Ring::await_samples(SampleIndex end) {
  const std::scoped_lock lock(mutex_);
  awaited_end_ = end;
  return head_ < end;
}

RingStatus Ring::status() const {
  const std::scoped_lock lock(mutex_);
  const auto held = static_cast<double>(head_position_ - released_position_);
  return {.next_sample = head_,
          .samples_received = head_ - origin_ - dropped_,
          .samples_dropped = dropped_,
          .fill = held / static_cast<double>(capacity_),
          .window = head_ + free_samples(),
          .delivered = round_down(delivered_, layout_.run)};
}

Count Ring::free_samples() const {
  return (released_position_ + capacity_ - head_position_) / layout_.granule_bytes() * layout_.run;
}

Count Ring::room_from(SampleIndex first) const {
  if (records_.size() >= most_records) return 0;
  return std::max<Count>(0, free_samples() - (first - head_)) * layout_.sample_bytes();
}

Segment* Ring::open() {
  Segment* last = records_.empty() ? nullptr : std::get_if<Segment>(&records_.back());
  return last != nullptr && !last->ended ? last : nullptr;
}

void Ring::close(Count stray_bytes) {
  Segment* segment = open();
  if (segment == nullptr) return;
  segment->ended = true;
  segment->stray_bytes = stray_bytes;
  wake_dispatcher_();
}

void Ring::offer_room() {
  for (; !bridged_.empty() && bridged_.front().first <= released_position_; bridged_.pop_front()) {
    released_position_ = std::max(released_position_, bridged_.front().end());
  }
  if (watcher_) watcher_();
  if (wake_input_ && room_from(awaited_room_) > 0) std::exchange(wake_input_, nullptr)();
}

}  // namespace spectrad
