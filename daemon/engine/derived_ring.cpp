#include "daemon/engine/derived_ring.hpp"

#include <algorithm>
#include <array>
#include <cstring>
#include <utility>

namespace spectrad {
namespace {

// Without a rate, the ring reckons its lag from when its results' samples arrived.
RingPlan without_rate(const RingPlan& plan) {
  return {.layout = plan.layout, .ring_bytes = plan.ring_bytes};
}

}  // namespace

void Ring::open_derived_segment(std::shared_ptr<Timeline> timeline, Count offset) {
  const std::scoped_lock lock(mutex_);
  records_.emplace_back(Segment{.first_sample = head_ - offset,
                                .samples = offset,
                                .position = head_position_ - layout_.bytes_of(offset),
                                .timeline = std::move(timeline)});
}

void Ring::pass_on(const Gap& gap) {
  const std::scoped_lock lock(mutex_);
  record_gap(gap);
}

std::deque<Ring::Record> Ring::records() const {
  const std::scoped_lock lock(mutex_);
  return records_;
}

DerivedRing::DerivedRing(const RingPlan& plan, std::byte* memory)
    : layout_(plan.layout), ring_(without_rate(plan), memory, [] {}) {}

void DerivedRing::open(const Anchor& anchor, SampleIndex first_sample) {
  if (open_) return;
  open_ = std::make_shared<Timeline>(anchor, layout_.granule_samples(), first_sample);
  queue_.emplace_back(Opening{open_});
}

void DerivedRing::take(const Results& results, std::shared_ptr<const void> keeps,
                       const Anchor& anchor, Count overhang, Instant arrived) {
  Payload pieces = results.payload;
  if (!results.weights.empty()) {
    const auto pairs = std::make_shared<std::vector<std::byte>>(in_pairs(results));
    pieces = {*pairs};
    keeps = pairs;
  }
  if (bytes_in(pieces) != results.count * layout_.granule_bytes())
    throw std::logic_error("a result is not one granule of the ring that it feeds");
  open(anchor, results.first_sample);
  open_->extend({results.first_sample, results.samples / results.count, overhang, results.count});
  queue_.emplace_back(
      Granules{{pieces.begin(), pieces.end()}, bytes_in(pieces), std::move(keeps), arrived});
}

// As weights.hpp lays them out. Every piece of a payload has whole channels.
std::vector<std::byte> DerivedRing::in_pairs(const Results& results) const {
  std::vector<std::byte> pairs(2 * results.bytes());
  const Count row_bytes = layout_.format.bytes_of(layout_.planar);
  const auto spread = [&](const Payload& payload, Count unit_bytes, Count stride, Count place) {
    for (const std::span<const std::byte> piece : payload) {
      for (Count offset = 0; offset < std::ssize(piece); offset += unit_bytes) {
        std::memcpy(&pairs[place], &piece[offset], unit_bytes);
        place += stride;
        if (place % row_bytes == 0) place += row_bytes;
      }
    }
  };
  spread(results.payload, row_bytes, row_bytes, 0);
  const Count real = layout_.format.scalar_bits() / 8;
  layout_.format.complex ? spread(results.weights, real, 2 * real, row_bytes)
                         : spread(results.weights, row_bytes, row_bytes, row_bytes);
  return pairs;
}

void DerivedRing::leave_out(SampleIndex first_sample) {
  open({}, first_sample);
}

void DerivedRing::take(const Gap& gap) {
  close(gap.first_sample);
  queue_.emplace_back(gap);
  accounted_until_ = gap.end();
}

void DerivedRing::take(const SegmentEnd& end, bool is_interrupted) {
  // The consumers are told of the end also if the segment gave them no result.
  open({}, std::max(accounted_until_, end.next_sample - end.unused_samples));
  std::exchange(open_, nullptr)->end = end;
  queue_.emplace_back(Closing{is_interrupted});
  accounted_until_ = end.next_sample;
}

void DerivedRing::close(SampleIndex next_sample) {
  if (open_) take(SegmentEnd{next_sample}, false);
}

bool DerivedRing::commit() {
  while (!queue_.empty() && commit(queue_.front())) {
    queue_.pop_front();
    has_moved_ = true;
  }
  return std::exchange(has_moved_, false);
}

// True when all of the entry is in the ring.
bool DerivedRing::commit(Entry& entry) {
  if (auto* payload = std::get_if<Granules>(&entry)) return commit_payload(*payload);
  if (const auto* closing = std::get_if<Closing>(&entry)) {
    closing->is_interrupted ? ring_.interrupt_segment(0) : ring_.end_segment();
    return true;
  }
  if (!ring_.has_room_for_record()) return false;
  if (const auto* opening = std::get_if<Opening>(&entry)) {
    ring_.open_derived_segment(opening->timeline, opening->offset);
  } else {
    ring_.pass_on(std::get<Gap>(entry));
  }
  return true;
}

bool DerivedRing::commit_payload(Granules& payload) {
  const SampleIndex first = ring_.next_sample();
  std::span<std::byte> room = ring_.reserve(first);
  const Count bytes = std::min(std::ssize(room), payload.bytes);
  if (bytes == 0) return payload.bytes == 0;
  for (room = room.first(bytes); !room.empty();) {
    std::span<const std::byte>& piece = payload.pieces.front();
    const std::size_t size = std::min(piece.size(), room.size());
    std::memcpy(room.data(), piece.data(), size);
    room = room.subspan(size);
    piece = piece.subspan(size);
    if (piece.empty()) payload.pieces.pop_front();
  }
  ring_.commit(first, layout_.samples_in(bytes), payload.arrived);
  has_moved_ = true;
  payload.bytes -= bytes;
  return payload.bytes == 0;
}

// It leaves out as much of `skipped_bytes` as it can, and counts that down.
void DerivedRing::queue_copy(std::span<const std::span<const std::byte>> pieces,
                             Count& skipped_bytes) {
  const auto copy = std::make_shared<std::vector<std::byte>>();
  for (const std::span<const std::byte> piece : pieces) {
    const Count skipped = std::min(skipped_bytes, std::ssize(piece));
    skipped_bytes -= skipped;
    copy->insert(copy->end(), piece.begin() + skipped, piece.end());
  }
  if (!copy->empty()) queue_.emplace_back(Granules{{*copy}, std::ssize(*copy), copy, Clock::now()});
}

void DerivedRing::succeed(DerivedRing& earlier, Count offset) {
  open_ = earlier.open_;
  accounted_until_ = earlier.accounted_until_;
  Count skipped_bytes = 0;  // The offset may lie beyond what the other's ring has been given.
  for (const Ring::Record& record : earlier.ring_.records()) {
    const auto* segment = std::get_if<Segment>(&record);
    if (segment == nullptr) {
      queue_.emplace_back(std::get<Gap>(record));
      continue;
    }
    queue_.emplace_back(Opening{segment->timeline, offset});
    const Count first = std::min(offset, segment->samples);
    skipped_bytes = layout_.bytes_of(std::exchange(offset, 0) - first);
    const std::array pieces{earlier.ring_.bytes_at(segment->position + layout_.bytes_of(first),
                                                   layout_.bytes_of(segment->samples - first))};
    queue_copy(pieces, skipped_bytes);
    if (segment->ended) queue_.emplace_back(Closing{segment->interrupted});
  }
  for (const Entry& entry : std::exchange(earlier.queue_, {})) {
    if (const auto* payload = std::get_if<Granules>(&entry)) {
      queue_copy(std::vector(payload->pieces.begin(), payload->pieces.end()), skipped_bytes);
    } else {
      queue_.push_back(entry);
    }
  }
  commit();
}

std::shared_ptr<Timeline> DerivedRing::resume(const Anchor& anchor, SampleIndex first_sample,
                                              std::span<const EvenRun> runs,
                                              std::span<const std::byte> bytes, Count offset) {
  open_ = std::make_shared<Timeline>(anchor, layout_.granule_samples(), first_sample);
  for (const EvenRun& run : runs) open_->extend(run);
  queue_.emplace_back(Opening{open_, offset});
  Count skipped_bytes = layout_.bytes_of(offset);
  queue_copy(std::array{bytes}, skipped_bytes);
  commit();
  return open_;
}

}  // namespace spectrad
