// The accounts of a stream's ring: which samples it holds, in which segments, between which gaps.
//
// An input reserves a range of sample indices, fills it and commits it; the dispatcher sees the
// unbroken prefix and releases it when it is done. One mutex guards the accounts and is never held
// while samples move. The two callbacks run under it, so they may only wake a thread.
#pragma once

#include <deque>
#include <functional>
#include <map>
#include <mutex>

#include "daemon/engine/delivery.hpp"
#include "pipeline/plan/plan.hpp"

namespace spectrad {

struct Segment {
  SampleIndex first_sample = 0;
  Count samples = 0;   // So far.
  Count position = 0;  // Of its first byte, counted over all laps of the ring.
  Dating dating;
  bool ended = false;
  Count stray_bytes = 0;
};

struct RingStatus {
  SampleIndex next_sample = 0;
  Count samples_received = 0;
  Count samples_dropped = 0;
  double fill = 0;
};

class Ring {
 public:
  using Record = std::variant<Segment, Gap>;

  // `memory` is mirrored, so it has twice the plan's ring_bytes.
  Ring(const StreamPlan& plan, std::byte* memory, std::function<void()> wake_dispatcher);

  // The input's side. Indices and counts are whole runs of the layout.

  SampleIndex next_sample() const;

  // All the room there is for samples from `first` on. It stays the input's until it is committed.
  std::span<std::byte> reserve(SampleIndex first);

  // `dating` is that of the next sample. It counts only if no segment is open.
  void open_segment(const Dating& dating);
  void commit(SampleIndex first, Count samples);
  void end_segment(Count stray_bytes = 0);

  // Ends the segment, and passes over samples that will never be written.
  void skip(Count samples, GapCause cause);

  // Calls `wake` once, when `reserve(first)` has room. An empty function cancels.
  void await_room(SampleIndex first, std::function<void()> wake);

  // The dispatcher's side.

  std::optional<Record> front() const;
  void pop();
  void release(Count position);

  // Asks to be woken when the sample before `end` is in. False if it already is.
  bool await_samples(SampleIndex end);

  RingStatus status() const;

 private:
  Count room_from(SampleIndex first) const;
  Segment* open();
  void close(Count stray_bytes);
  void offer_room();

  const SampleLayout layout_;
  const Count capacity_;
  std::byte* const memory_;
  const std::function<void()> wake_dispatcher_;

  mutable std::mutex mutex_;
  std::deque<Record> records_;
  std::map<SampleIndex, Count> ahead_;  // Committed beyond a hole.
  SampleIndex head_ = 0;
  Count head_position_ = 0;
  Count released_position_ = 0;
  Count dropped_ = 0;
  std::optional<SampleIndex> awaited_end_;
  SampleIndex awaited_room_ = 0;
  std::function<void()> wake_input_;
};

}  // namespace spectrad
