// The accounts of a stream's ring: which samples it holds, in which segments, between which gaps.
//
// An input reserves ranges of sample indices, fills them in any order, and commits them in order;
// the dispatcher releases them when it is done. One mutex guards the accounts and is never held
// while samples move. The callbacks run under it, so they may only wake a thread.
#pragma once

#include <deque>
#include <functional>
#include <map>
#include <mutex>
#include <set>

#include "daemon/engine/lag.hpp"
#include "daemon/engine/losses.hpp"
#include "daemon/engine/piece.hpp"
#include "daemon/engine/timeline.hpp"
#include "pipeline/base/clock.hpp"
#include "pipeline/graph/plan.hpp"

namespace spectrad {

using NextFrames = std::map<std::string, SampleIndex>;  // Where each product's begins.

struct Segment {
  SampleIndex first_sample = 0;
  Count samples = 0;   // So far.
  Count position = 0;  // Of its first byte, counted over all laps of the ring.
  Dating dating;
  bool ended = false;
  Count stray_bytes = 0;
  bool interrupted = false;  // Its samples that are not yet in a frame will begin another,
  std::shared_ptr<const NextFrames> resumed;  // as this one does.
  std::shared_ptr<Piece> piece;               // If the ring holds only that of it.
  std::shared_ptr<Timeline> timeline;         // Only in a derived ring, whose indices are its own.
};

// Where a stream stands when it passes to another ring, or to the next process.
struct Remainder {
  SampleIndex first_sample = 0;
  std::vector<std::byte> bytes;  // From there on. They may end within a sample.
  NextFrames next_frames;
  Dating dating;
  std::vector<Missing> missing;
};

struct RingStatus {
  SampleIndex next_sample = 0;
  Count samples_received = 0;
  Count samples_dropped = 0;
  double fill = 0;
  SampleIndex window = 0;     // There is room for the samples below this.
  SampleIndex delivered = 0;  // No result that has yet to leave the outputs begins below this.
};

class Ring {
 public:
  using Record = std::variant<Segment, Gap>;

  // `memory` is mirrored, so it has twice the plan's ring_bytes.
  Ring(const RingPlan& plan, std::byte* memory, std::function<void()> wake_dispatcher,
       int descriptor = -1);

  int descriptor() const { return descriptor_; }  // Of the memory.
  Count capacity() const { return capacity_; }

  // So many samples will find room, once all that can be computed has been.
  Count most_reservable() const { return most_reservable_; }
  bool can_serve(const RingPlan& plan) const;  // Under another plan too.

  // The input's side. Indices and counts are whole runs of the layout.

  SampleIndex next_sample() const;
  std::optional<Segment> current_segment() const;  // If one is open.
  Count next_offset() const;                       // Where in the memory it will lie.

  // Counts on from where an earlier run of the daemon left off. Only before anything is reserved.
  void begin_at(SampleIndex first);

  // The same, after a ring whose counters go on here, or with what an interrupted one has left.
  void count_on_from(const Ring& earlier);
  void resume(const Remainder& remainder);
  void date_from(std::optional<Timestamp> start_time) { start_time_ = start_time; }  // Before that.
  std::optional<Count> resumed_bytes() const;  // Of the next granule, if a segment was resumed.

  // All the room there is for samples from `first` on. It stays the input's until it is committed.
  std::span<std::byte> reserve(SampleIndex first);

  // `dating` is that of the next sample. It counts only if no segment is open.
  void open_segment(const Dating& dating);
  void commit(SampleIndex first, Count samples, std::optional<Instant> arrived = std::nullopt,
              bool is_received = true);
  // For what was written where the next sample lies. The segment's samples count up to its end.
  void commit_piece(Segment segment);

  void end_segment(Count stray_bytes = 0);
  void interrupt_segment(Count partial_bytes);

  // Once the input has stopped for good, and all its segments have been cut.
  Remainder remainder() const;

  // Ends the segment, and passes over samples that will never be written.
  void skip(Count samples, GapCause cause);

  // In place of a `sender` gap: the next samples are missing in every channel, and the segment goes
  // on. False, and nothing is done, unless the plan asks for that, a segment is open, and they fit.
  bool flag(Count samples);

  // Before those samples are committed: they are missing in some channels. Stretches have to come
  // in the order of their first samples. If there are too many, the last grows to cover the rest.
  void flag_channels(const Missing& missing);

  // After a change of layout: passes over the indices up to its next granule.
  void skip_to_granule();

  // As `skip`, but samples that have been written beyond the gap keep their places.
  void bridge(Count samples, GapCause cause);

  // The input has thrown away samples of this stream. Health gives the reason for a while.
  void discard(Count bytes, const std::string& reason);

  // It has thrown away bytes that the stream does not miss, such as a stranger's or a packet's
  // second copy. Health gives the reason only while no samples are coming in.
  void pass_over(Count bytes, const std::string& reason);

  // The sender says that it has lost samples, but not how many.
  void report_loss();
  void report_dropped_packets(Count packets);  // A socket's buffer had no room for them.

  // Calls `wake` once, when `reserve(first)` has room. An empty function cancels.
  void await_room(SampleIndex first, std::function<void()> wake);

  // Calls `wake` whenever there is more room, or more has been delivered.
  void watch(std::function<void()> wake);

  // In place of an input, for a derived ring.

  bool has_room_for_record() const;
  // The segment's samples before `offset` count as read already, and take no room.
  void open_derived_segment(std::shared_ptr<Timeline> timeline, Count offset);
  // The gap is in the stream's samples, so the ring's own indices do not pass over it.
  void pass_on(const Gap& gap);
  std::deque<Record> records() const;

  // A further consumer of the samples, beside the products. The ring keeps all from its position
  // on, so it must not stay more than the plan's `held_samples` behind them. Any thread may have
  // one.
  class Hold {
   public:
    explicit Hold(Ring& ring);  // It begins at the oldest byte that the ring still has.
    ~Hold();
    Hold(const Hold&) = delete;
    Hold& operator=(const Hold&) = delete;

    Count position() const { return *place_; }
    void advance(Count position);

    // The samples that are held of one segment, in whole granules. They last until it advances.
    struct Stretch {
      Range samples;
      Dating dating;
      std::span<const std::byte> bytes;
    };

    // Of the first segment that has any from that sample on. None if no segment has.
    std::optional<Stretch> stretch_from(SampleIndex first) const;
    void advance_to(SampleIndex first);

   private:
    std::optional<Segment> held_from(SampleIndex first) const;

    Ring& ring_;
    std::multiset<Count>::iterator place_;
  };

  // The dispatcher's side, or for a stream without products, the forwarder's.

  std::optional<Record> front() const;
  std::span<const std::byte> bytes_at(Count position, Count count) const {
    return {memory_ + position % capacity_, static_cast<std::size_t>(count)};
  }
  void pop();
  void pop_interrupted(NextFrames next_frames);
  Instant arrival_of(SampleIndex sample);  // The last of a block. It forgets the earlier ones.
  // A task can name the flagged stretches that begin before this sample.
  SampleIndex end_of_task_flags() const;
  // Gives those that begin before `end`, and forgets those that end by `next_frame`.
  std::vector<Missing> take_missing(SampleIndex end, SampleIndex next_frame);
  void release(Count position);
  void mark_delivered(SampleIndex end);
  // After `resume`: results from that sample on are still to come, of samples that are gone.
  void take_back_delivered(SampleIndex first);

  // Asks to be woken when the sample before `end` is in. False if it already is.
  bool await_samples(SampleIndex end);

  RingStatus status() const;
  Losses losses() const;
  Duration lag() const;  // Only of a stream that is cut into blocks here.

 private:
  Count oldest_position() const;
  void keep_for_holds(const Record& record);
  Count free_samples() const;
  Count room_from(SampleIndex first) const;
  void add_gap(Count samples, GapCause cause);
  void record_gap(const Gap& gap);
  void note_arrival(Instant now);
  Segment* open();
  void close(Count stray_bytes);
  void offer_room();

  const SampleLayout layout_;
  const double sample_rate_;
  const Count capacity_;
  const Count most_reservable_;
  const bool flags_missing_;
  const int descriptor_;
  std::byte* const memory_;
  const std::function<void()> wake_dispatcher_;

  std::optional<Timestamp> start_time_;

  mutable std::mutex mutex_;
  std::deque<Record> records_;
  std::deque<Missing> missing_;  // In the order of their first samples.
  std::deque<Range> bridged_;    // Positions that hold nothing, and are freed with those before.
  std::deque<std::pair<SampleIndex, Instant>>
      arrivals_;  // The samples below each had come by then.
  std::optional<std::pair<Segment, NextFrames>> interruption_;
  std::optional<Count> resumed_bytes_;
  SampleIndex delivered_ = 0;
  SampleIndex head_ = 0;
  Count head_position_ = 0;
  Count released_position_ = 0;  // By the products.
  std::multiset<Count> holds_;
  std::deque<Segment> held_segments_;  // The products are done with them, but a hold is not.
  Count received_ = 0;
  Instant stored_at_;
  Losses losses_;
  Lag lag_;
  std::optional<SampleIndex> awaited_end_;
  SampleIndex awaited_room_ = 0;
  std::function<void()> wake_input_;
  std::function<void()> watcher_;
};

inline SampleIndex first_sample_of(const Ring::Record& record) {
  return std::visit([](const auto& either) { return either.first_sample; }, record);
}

}  // namespace spectrad
