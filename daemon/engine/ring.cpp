#include "daemon/engine/ring.hpp"

#include <algorithm>
#include <utility>

namespace spectrad {
namespace {

// A segment of a few bytes takes no room in the ring, but its record must be bounded too.
constexpr std::size_t most_records = 1024;

constexpr std::size_t most_arrivals = 1024;

constexpr auto lately = std::chrono::seconds(2);

// No more than half, so that the promise also holds under most plans that a reload may bring.
Count reservable_under(const RingPlan& plan) {
  const Count granule = plan.layout.granule_samples();
  const Count spare = plan.ring_samples() - plan.sizes.run_samples() - plan.longest_span() -
                      plan.held_samples - granule;
  return std::max(granule, round_down(std::min(spare, plan.ring_samples() / 2), granule));
}

}  // namespace

Ring::Ring(const RingPlan& plan, std::byte* memory, std::function<void()> wake_dispatcher,
           int descriptor)
    : layout_(plan.layout),
      sample_rate_(plan.sample_rate),
      capacity_(plan.ring_bytes),
      most_reservable_(reservable_under(plan)),
      flags_missing_(plan.flags_missing),
      descriptor_(descriptor),
      memory_(memory),
      wake_dispatcher_(std::move(wake_dispatcher)),
      lag_(plan.sample_rate) {}

bool Ring::can_serve(const RingPlan& plan) const {
  return reservable_under(plan) >= most_reservable_;
}

SampleIndex Ring::next_sample() const {
  const std::scoped_lock lock(mutex_);
  return head_;
}

std::optional<Segment> Ring::current_segment() const {
  const std::scoped_lock lock(mutex_);
  const Segment* last = records_.empty() ? nullptr : std::get_if<Segment>(&records_.back());
  return last != nullptr && !last->ended ? std::optional(*last) : std::nullopt;
}

Count Ring::next_offset() const {
  const std::scoped_lock lock(mutex_);
  return head_position_ % capacity_;
}

void Ring::begin_at(SampleIndex first) {
  const std::scoped_lock lock(mutex_);
  delivered_ = head_ = first;
}

void Ring::count_on_from(const Ring& earlier) {
  const RingStatus status = earlier.status();
  const Losses losses = earlier.losses();
  const std::scoped_lock lock(mutex_);
  delivered_ = head_ = status.next_sample;
  received_ = status.samples_received;
  losses_ = losses;
}

void Ring::resume(const Remainder& remainder) {
  const std::scoped_lock lock(mutex_);
  delivered_ = head_ = remainder.first_sample;
  if (remainder.next_frames.empty()) return;
  // A ring that has shrunk may not hold them all.
  const Count granule = layout_.granule_bytes();
  Count lost = round_up(
      std::max<Count>(0, std::ssize(remainder.bytes) - round_down(capacity_, granule)), granule);
  if (lost > 0) add_gap(layout_.samples_in(lost), GapCause::ring_full);
  // One that flags nothing has to begin after the last sample that is missing.
  for (const Missing& stretch : remainder.missing) {
    if (flags_missing_) {
      missing_.push_back(stretch);
    } else if (const Count more = stretch.samples.end() - head_; more > 0) {
      add_gap(more, GapCause::sender);
      lost += layout_.bytes_of(more);
    }
  }
  const std::span kept = std::span(remainder.bytes).subspan(lost);
  std::ranges::copy(kept, memory_);
  const Count samples = layout_.samples_in(std::ssize(kept));
  Dating dating = remainder.dating.after(head_ - remainder.first_sample, sample_rate_);
  if (dating.clock == TimeSource::config) dating = {Timestamp::now()};
  if (dating.clock == TimeSource::arrival && start_time_)
    dating = Dating{start_time_, TimeSource::config}.after(head_, sample_rate_);
  records_.emplace_back(Segment{.first_sample = head_,
                                .samples = samples,
                                .dating = dating,
                                .resumed = std::make_shared<NextFrames>(remainder.next_frames)});
  head_ += samples;
  head_position_ = layout_.bytes_of(samples);
  resumed_bytes_ = std::ssize(kept) % granule;
  wake_dispatcher_();
}

std::optional<Count> Ring::resumed_bytes() const {
  const std::scoped_lock lock(mutex_);
  return resumed_bytes_;
}

std::span<std::byte> Ring::reserve(SampleIndex first) {
  const std::scoped_lock lock(mutex_);
  const Count room = room_from(first);
  if (room == 0) return {};
  const Count position = head_position_ + layout_.bytes_of(first - head_);
  return {memory_ + position % capacity_, static_cast<std::size_t>(room)};
}

void Ring::open_segment(const Dating& dating) {
  const std::scoped_lock lock(mutex_);
  if (open() != nullptr) return;
  records_.emplace_back(Segment{head_, 0, head_position_, dating});
  wake_dispatcher_();
}

void Ring::commit(SampleIndex first, Count samples, std::optional<Instant> arrived,
                  bool is_received) {
  const std::scoped_lock lock(mutex_);
  Segment* segment = open();
  if (segment == nullptr || first != head_) throw std::logic_error("samples came out of turn");
  segment->samples += samples;
  head_position_ += layout_.bytes_of(samples);
  head_ += samples;
  received_ += is_received ? samples : 0;
  stored_at_ = Clock::now();
  losses_.passed_over.last = {};
  note_arrival(arrived.value_or(stored_at_));
  lag_.note_arrival(head_ >= awaited_end_.value_or(0), free_samples() == 0, stored_at_);
  if (awaited_end_ && head_ >= *awaited_end_) {
    awaited_end_.reset();
    wake_dispatcher_();
  }
}

// Pieces come in any order, so here the head only counts what has been received.
void Ring::commit_piece(Segment segment) {
  const std::scoped_lock lock(mutex_);
  const Count samples = segment.samples - segment.piece->offset;
  segment.position = head_position_ - layout_.bytes_of(segment.piece->offset);
  segment.ended = true;
  head_position_ += layout_.bytes_of(samples);
  head_ += samples;
  received_ += segment.piece->gap ? 0 : segment.piece->place.samples.count;
  records_.emplace_back(std::move(segment));
  wake_dispatcher_();
}

void Ring::end_segment(Count stray_bytes) {
  const std::scoped_lock lock(mutex_);
  close(stray_bytes);
}

void Ring::interrupt_segment(Count partial_bytes) {
  const std::scoped_lock lock(mutex_);
  if (Segment* segment = open()) segment->interrupted = true;
  close(partial_bytes);
}

Remainder Ring::remainder() const {
  const std::scoped_lock lock(mutex_);
  if (!interruption_) return {head_};
  const auto& [segment, next_frames] = *interruption_;
  Count first = segment.samples;
  for (const auto& [product, sample] : next_frames)
    first = std::min(first, round_down(sample - segment.first_sample, layout_.granule_samples()));
  const std::byte* bytes = memory_ + (segment.position + layout_.bytes_of(first)) % capacity_;
  return {segment.first_sample + first,
          {bytes, bytes + layout_.bytes_of(segment.samples - first) + segment.stray_bytes},
          next_frames,
          segment.dating.after(first, sample_rate_),
          {missing_.begin(), missing_.end()}};
}

void Ring::skip(Count samples, GapCause cause) {
  const std::scoped_lock lock(mutex_);
  add_gap(samples, cause);
}

void Ring::skip_to_granule() {
  const std::scoped_lock lock(mutex_);
  if (open() != nullptr || head_ % layout_.granule_samples() == 0) return;
  const Instant last_loss = losses_.sender.last;
  add_gap(round_up(head_, layout_.granule_samples()) - head_, GapCause::sender);
  losses_.sender.last = last_loss;  // No sample had these indices, so health has nothing to tell.
}

void Ring::bridge(Count samples, GapCause cause) {
  const std::scoped_lock lock(mutex_);
  const bool reaches_beyond = samples < free_samples();
  add_gap(samples, cause);
  if (!reaches_beyond) return;
  if (bridged_.empty() || bridged_.back().end() != head_position_) {
    bridged_.push_back({head_position_, 0});
  }
  bridged_.back().count += layout_.bytes_of(samples);
  head_position_ = bridged_.back().end();
  offer_room();
}

void Ring::add_gap(Count samples, GapCause cause) {
  record_gap({head_, samples, cause});
  head_ += samples;
  losses_.gaps_of(cause).add(samples, Clock::now());
}

void Ring::record_gap(const Gap& gap) {
  close(0);
  Gap* last = records_.empty() ? nullptr : std::get_if<Gap>(&records_.back());
  // The dispatcher may be between `front` and `pop`, so the front record has to stay as it is.
  if (last != nullptr && last->cause == gap.cause && last->end() == gap.first_sample &&
      records_.size() > 1) {
    last->samples += gap.samples;
  } else {
    records_.emplace_back(gap);
    wake_dispatcher_();
  }
}

void Ring::discard(Count bytes, const std::string& reason) {
  const std::scoped_lock lock(mutex_);
  losses_.discarded_bytes += bytes;
  losses_.discarded = {reason, Clock::now()};
}

void Ring::pass_over(Count bytes, const std::string& reason) {
  const std::scoped_lock lock(mutex_);
  losses_.discarded_bytes += bytes;
  const Instant now = Clock::now();
  if (open() == nullptr || now - stored_at_ > lately) losses_.passed_over = {reason, now};
}

void Ring::report_loss() {
  const std::scoped_lock lock(mutex_);
  losses_.reported.add(1, Clock::now());
}

void Ring::report_dropped_packets(Count packets) {
  const std::scoped_lock lock(mutex_);
  losses_.dropped_packets.add(packets, Clock::now());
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

bool Ring::has_room_for_record() const {
  const std::scoped_lock lock(mutex_);
  return records_.size() < most_records;
}

std::optional<Ring::Record> Ring::front() const {
  const std::scoped_lock lock(mutex_);
  return records_.empty() ? std::nullopt : std::optional(records_.front());
}

void Ring::pop() {
  const std::scoped_lock lock(mutex_);
  keep_for_holds(records_.front());
  records_.pop_front();
  awaited_end_.reset();
  if (records_.empty()) lag_.note_no_work();
  offer_room();
}

void Ring::pop_interrupted(NextFrames next_frames) {
  const std::scoped_lock lock(mutex_);
  interruption_.emplace(std::get<Segment>(records_.front()), std::move(next_frames));
  keep_for_holds(records_.front());
  records_.pop_front();
}

// Every other note gives way when there are many, so samples that wait long are timed coarsely.
void Ring::note_arrival(Instant now) {
  arrivals_.emplace_back(head_, now);
  if (arrivals_.size() < most_arrivals) return;
  for (std::size_t index = 0; index < most_arrivals / 2; ++index)
    arrivals_[index] = arrivals_[2 * index + 1];
  arrivals_.resize(most_arrivals / 2);
}

Instant Ring::arrival_of(SampleIndex sample) {
  const std::scoped_lock lock(mutex_);
  while (!arrivals_.empty() && arrivals_.front().first <= sample) arrivals_.pop_front();
  const Instant arrived = arrivals_.empty() ? Clock::now() : arrivals_.front().second;
  lag_.note_block(sample, arrived);
  return arrived;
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

void Ring::take_back_delivered(SampleIndex first) {
  const std::scoped_lock lock(mutex_);
  delivered_ = std::min(delivered_, first);
}

bool Ring::await_samples(SampleIndex end) {
  const std::scoped_lock lock(mutex_);
  awaited_end_ = end;
  if (head_ < end) lag_.note_no_work();
  return head_ < end;
}

RingStatus Ring::status() const {
  const std::scoped_lock lock(mutex_);
  const auto held = static_cast<double>(head_position_ - released_position_);
  return {.next_sample = head_,
          .samples_received = received_,
          .samples_dropped = losses_.samples(),
          .fill = held / static_cast<double>(capacity_),
          .window = head_ + free_samples(),
          .delivered = round_down(delivered_, layout_.granule_samples())};
}

Losses Ring::losses() const {
  const std::scoped_lock lock(mutex_);
  return losses_;
}

Duration Ring::lag() const {
  const std::scoped_lock lock(mutex_);
  return lag_.at(Clock::now());
}

Count Ring::free_samples() const {
  return layout_.samples_in(oldest_position() + capacity_ - head_position_);
}

Count Ring::room_from(SampleIndex first) const {
  if (records_.size() >= most_records) return 0;
  return layout_.bytes_of(std::max<Count>(0, free_samples() - (first - head_)));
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
