#include "daemon/engine/ring.hpp"

#include <algorithm>
#include <utility>

namespace spectrad {
namespace {

// A segment of a few bytes takes no room in the ring, but its record must be bounded too.
constexpr std::size_t most_records = 1024;

}  // namespace

Ring::Ring(const StreamPlan& plan, std::byte* memory, std::function<void()> wake_dispatcher)
    : layout_(plan.layout),
      capacity_(plan.ring_bytes),
      memory_(memory),
      wake_dispatcher_(std::move(wake_dispatcher)) {}

SampleIndex Ring::next_sample() const {
  const std::scoped_lock lock(mutex_);
  return head_;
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
  if (segment == nullptr) throw std::logic_error("samples were committed outside a segment");
  SampleIndex end = head_;
  if (first <= head_) {
    end = std::max(end, first + samples);
  } else {
    ahead_[first] = std::max(ahead_[first], samples);
  }
  for (; !ahead_.empty() && ahead_.begin()->first <= end; ahead_.erase(ahead_.begin())) {
    end = std::max(end, ahead_.begin()->first + ahead_.begin()->second);
  }
  segment->samples += end - head_;
  head_position_ += (end - head_) * layout_.sample_bytes();
  head_ = end;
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
  released_position_ = position;
  offer_room();
}

bool Ring::await_samples(SampleIndex end) {
  const std::scoped_lock lock(mutex_);
  awaited_end_ = end;
  return head_ < end;
}

RingStatus Ring::status() const {
  const std::scoped_lock lock(mutex_);
  return {
      head_, head_ - dropped_, dropped_,
      static_cast<double>(head_position_ - released_position_) / static_cast<double>(capacity_)};
}

Count Ring::room_from(SampleIndex first) const {
  if (records_.size() >= most_records) return 0;
  const Count free =
      round_down(released_position_ + capacity_ - head_position_, layout_.granule_bytes());
  return std::max<Count>(0, free / layout_.sample_bytes() - (first - head_)) *
         layout_.sample_bytes();
}

Segment* Ring::open() {
  Segment* last = records_.empty() ? nullptr : std::get_if<Segment>(&records_.back());
  return last != nullptr && !last->ended ? last : nullptr;
}

void Ring::close(Count stray_bytes) {
  ahead_.clear();
  Segment* segment = open();
  if (segment == nullptr) return;
  segment->ended = true;
  segment->stray_bytes = stray_bytes;
  wake_dispatcher_();
}

void Ring::offer_room() {
  if (wake_input_ && room_from(awaited_room_) > 0) std::exchange(wake_input_, nullptr)();
}

}  // namespace spectrad
