// Puts a stream of bytes, cut anywhere, into a ring: whole samples in, a sample's first bytes kept
// for the next read, and whole samples dropped when the ring is full, if that is wanted.
#pragma once

#include <stop_token>

#include "daemon/io/input.hpp"
#include "daemon/log/log.hpp"

namespace spectrad {

// For one thread.
class Intake {
 public:
  Intake(std::string stream, const InputConfig& config, Ring& ring, InputActivity& activity);
  ~Intake();

  // Goes on from where the ring stands, after passing over so many bytes.
  void begin(Count unwanted_bytes = 0);

  // Where the next bytes go. If it is empty, `await_room` says when to ask again.
  std::span<std::byte> room(Count most_bytes = longest_read);
  void await_room(std::function<void()> wake);
  void filled(Count bytes);

  // The same, for a thread that may wait. Empty only if it is stopped.
  std::span<std::byte> wait_for_room(const std::stop_token& stop, Count most_bytes = longest_read);
  void store(std::span<const std::byte> bytes, const std::stop_token& stop);

  // Stores the pieces end to end. Several threads copy them if they are many.
  void store(std::span<const std::span<const std::byte>> pieces, const std::stop_token& stop);

  // The source's own time of the next sample. Segments that begin from there on count from it.
  void date(std::optional<Timestamp> time);

  // The same, but if that is not when the next sample was due, there is a gap or a new segment.
  void keep_time(Timestamp time);

  // The source says that so many samples are missing here. With any, the segment ends, unless the
  // ring flags them.
  void skip(Count samples);

  // The same for a loss that may begin or end inside a granule. The gap has every granule that
  // lacks a byte, and the rest of the last one is passed over when it comes.
  void skip_bytes(Count bytes);

  // So many samples came here, in so many bytes, and cannot be used. The segment ends. Calls that
  // follow each other share a gap, for up to a second.
  void discard(Count samples, Count bytes, GapCause cause, const std::string& reason);

  // The next so many samples that are read become a gap, as is to be expected at this point. So
  // health gives the reason only while that lasts.
  void discard_next(Count samples, std::string reason);

  // The segment ends, and the source goes on.
  void end_segment();

  // Reading stops inside a sample, which is no fault of the source. `end` will then not report it.
  void forget_partial_sample() { partial_bytes_ = 0; }

  // The source has ended. Returns the samples that it gave.
  Count end();

  // The source goes on with a successor. Returns the bytes that that has to pass over.
  Count interrupt();

  bool has_begun() const { return in_segment_ || dropping_since_ || unwanted_bytes_ > 0; }
  const std::string& stream() const { return stream_; }
  Ring& ring() { return ring_; }

 private:
  // Samples that were discarded, and are not yet in a gap.
  struct Discarded {
    Count samples = 0;
    GapCause cause = GapCause::failed;
    std::string reason;
    Instant since;
  };

  void pass_over_unwanted(Count bytes);
  std::span<std::byte> waste(Count most_bytes);
  Dating dating() const;
  void stop_dropping();
  bool flag(Count samples);
  void add_gap(Count samples, GapCause cause);
  void add_discarded(Count samples, GapCause cause, const std::string& reason);
  void publish_discarded();

  const std::string stream_;
  const InputConfig config_;
  const SampleLayout layout_;
  Ring& ring_;
  InputActivity& activity_;

  SampleIndex next_ = 0;
  SampleIndex source_began_ = 0;
  Count partial_bytes_ = 0;  // Of the granule at `next_`.
  Count unwanted_bytes_ = 0;
  std::string why_unwanted_;  // Empty if they are in a gap already.
  std::optional<Discarded> discarded_;
  bool in_segment_ = false;
  std::optional<SampleIndex> dropping_since_;
  std::optional<std::pair<SampleIndex, Timestamp>> own_time_;
  std::vector<std::byte> waste_;
  log::Throttle losses_{log::Level::warning};
};

// An input whose source gives bare samples, in order.
class RawInput : public Input {
 protected:
  RawInput(const std::string& stream, const InputConfig& config, Ring& ring)
      : intake_(stream, config, ring, activity()) {}

  Intake& intake() { return intake_; }

 private:
  Intake intake_;
};

}  // namespace spectrad
