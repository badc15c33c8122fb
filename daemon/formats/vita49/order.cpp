#include "daemon/formats/vita49/order.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

namespace spectrad::vita49 {
namespace {

using Kind = Joint::Kind;

constexpr int counter_period = 16;

// So many packets may come before one that is earlier, however long they take.
constexpr Count most_overtaking = 16;

// The same by the counter alone. Looking further would take a packet that follows a long loss for
// a late one.
constexpr Count most_overtaking_untimed = 3;

// A longer run of packets that have all come before is a sender that plays its recording again.
constexpr Count most_repeated = 256;

// Before a silence, fewer than this are repeats even if nothing follows them.
constexpr Count shortest_replay = 4;

// Late packets are known for what they are in so many gaps, of up to a second each.
constexpr std::size_t most_gaps_kept = 4096;

constexpr Count most_disagreements = 4;
constexpr double longest_gap_seconds = 86400;
constexpr double stamp_jitter_seconds = 1e-6;

int counted_from(int earlier, int later) {
  return (later - earlier + counter_period) % counter_period;
}

}  // namespace

std::optional<Joint> Order::next(Outlook outlook) {
  if (decided_ || is_empty()) return decided_;
  return decided_ = last_ ? decide(outlook) : first(outlook);
}

// Packets that follow a hole are put aside, in the order of their times, until it is filled or
// given up.
std::optional<Joint> Order::decide(Outlook outlook) {
  while (true) {
    if (!early_.empty() && timed_joint(early_.begin()->second).kind != Kind::loss)
      return take_back_earliest();
    if (held_.empty()) break;
    if (shows_standing_clock()) last_->clock_stands = true;
    const Packet& packet = held_.front();
    const Joint joint = timed_joint(packet);
    if (joint.kind == Kind::seamless) return joint;
    if (joint.kind == Kind::loss) {
      const Time time = time_of(packet.stamp);
      early_.emplace_hint(early_.end(), time, pass_over());
      continue;
    }
    if (joint.kind == Kind::repeat &&
        (fills_gap(packet) || (is_recent(packet) && has_seen(packet))))
      return joint;
    if (!early_.empty() && brings_overtaken_forward()) continue;
    if (!early_.empty()) break;
    return samples_to(packet.stamp) ? after_jump(joint, outlook) : by_counter(outlook);
  }
  const bool may_be_filled = std::ssize(early_) + std::ssize(held_) <= most_overtaking ||
                             (held_.empty() && early_.begin()->second.arrived > overdue_);
  if (may_be_filled && outlook == Outlook::stragglers) return std::nullopt;
  return take_back_earliest();
}

std::optional<Joint> Order::after_jump(Joint joint, Outlook outlook) {
  const std::optional<Joint> jump = joint.kind == Kind::repeat ? from_the_past(outlook) : joint;
  const bool restarts = jump && jump->kind == Kind::restart;
  return restarts && is_striped_ && !begins_with_earliest(outlook) ? std::nullopt : jump;
}

Joint Order::take_back_earliest() {
  held_.push_front(std::move(early_.extract(early_.begin()).mapped()));
  if (shows_standing_clock()) last_->clock_stands = true;
  return timed_joint(held_.front());
}

// The packet in front does not go on from the last. One that fills the hole may be right behind it.
bool Order::brings_overtaken_forward() {
  for (Count index = 1; index <= followers(most_overtaking); ++index) {
    if (timed_joint(held_[index]).kind > Kind::loss ||
        time_of(held_[index].stamp) >= early_.begin()->first) {
      continue;
    }
    bring_forward(index);
    return true;
  }
  return false;
}

// A socket that has fallen behind gives a long run of late packets, which is no new beginning.
bool Order::fills_gap(const Packet& packet) const {
  const auto gap = gaps_.upper_bound(time_of(packet.stamp));
  return !after_silence_ && gap != gaps_.end() && gap->second < time_of(packet.stamp);
}

bool Order::is_recent(const Packet& packet) const {
  return !after_silence_ && -samples_to(packet.stamp).value_or(0) <
                                static_cast<double>(most_overtaking * last_->samples) + 0.5;
}

// False while an earlier packet may yet come through another socket.
bool Order::begins_with_earliest(Outlook outlook) {
  if (outlook == Outlook::stragglers && held_.front().arrived > overdue_) return false;
  const auto earliest = std::ranges::min_element(held_, {}, [this](const Packet& packet) {
    const bool is_of_old_run = last_ && timed_joint(packet).kind <= Kind::loss;
    return std::pair(is_of_old_run, time_of(packet.stamp));
  });
  bring_forward(earliest - held_.begin());
  return true;
}

std::optional<Joint> Order::first(Outlook outlook) {
  if (is_striped_) return begins_with_earliest(outlook) ? std::optional(Joint{}) : std::nullopt;
  const Count count = followers(most_overtaking_untimed);
  if (count < most_overtaking_untimed && outlook == Outlook::stragglers) return std::nullopt;
  for (Count index = 1; index <= count; ++index) {
    const int earlier_by = counted_from(held_[index].counter, held_.front().counter);
    // No rate is known yet. Any that is high enough gives the right sign.
    const double since = held_[index].stamp.samples_since(held_.front().stamp, 0x1p40).value_or(0);
    if (earlier_by > 0 && earlier_by <= most_overtaking_untimed && since <= 0) bring_forward(index);
  }
  return Joint{};
}

// Two packets that differ in their counters have the same time.
bool Order::shows_standing_clock() const {
  const auto share_time = [](const auto& one, const auto& other) {
    return one.counter != other.counter && one.stamp.samples_since(other.stamp, 1e9) == 0.0;
  };
  return share_time(held_.front(), *last_) || (held_.size() > 1 && share_time(held_[1], held_[0]));
}

// Any packet that is no later than the last is called a repeat here.
Joint Order::timed_joint(const Packet& packet) const {
  const std::optional<double> since = samples_to(packet.stamp);
  if (!since) return {Kind::restart};
  if (*since < 0.5) return {Kind::repeat};
  const auto samples = static_cast<double>(last_->samples);
  double late = *since - samples;
  if (std::abs(late) < 0.5) return {};
  // Time stamps may be coarse, so whole packets are taken to be lost where the counter agrees.
  const double packets = std::max(0.0, std::round(late / std::max(1.0, samples)));
  const double jitter = std::fmod(packets, counter_period) == skipped_before(packet)
                            ? std::min(samples / 2, stamp_jitter_seconds * last_->sample_rate)
                            : 0;
  if (std::abs(late - packets * samples) < 0.5 + jitter) late = packets * samples;
  if (std::abs(late) < 0.5) return {};
  if (late > 0 && late < std::min(0x1p50, longest_gap_seconds * last_->sample_rate))
    return {Kind::loss, std::llround(late)};
  return {Kind::restart};
}

// The packet in front is a repeat or a latecomer if the old run goes on behind it. Otherwise the
// sender has started again.
std::optional<Joint> Order::from_the_past(Outlook outlook) const {
  const Packet& packet = held_.front();
  const bool is_copy = has_seen(packet);
  const bool has_taken_its_time = std::ranges::any_of(seen_, [&packet](const Seen& seen) {
    return seen.seconds == packet.stamp.seconds && seen.fraction == packet.stamp.fraction;
  });
  if (has_taken_its_time && !is_copy) return Joint{Kind::restart};

  const Count most = is_copy ? most_repeated : most_overtaking;
  const Count count = followers(most);
  for (Count index = 1; index <= count; ++index) {
    if (goes_on(held_[index])) return Joint{Kind::repeat};
  }
  if (count == most) return Joint{Kind::restart};
  if (outlook == Outlook::stragglers || (outlook == Outlook::later && !after_silence_))
    return std::nullopt;
  const bool is_stray =
      !after_silence_ && (is_copy || is_recent(packet)) && count + 1 < shortest_replay;
  return Joint{is_stray ? Kind::repeat : Kind::restart};
}

// It is later than the last packet, and its counter agrees with its time.
bool Order::goes_on(const Packet& packet) const {
  const Joint joint = timed_joint(packet);
  if (joint.kind > Kind::loss) return false;
  const Count packets = joint.lost_samples / std::max<Count>(1, last_->samples);
  return packets % counter_period == skipped_before(packet);
}

std::optional<Joint> Order::by_counter(Outlook outlook) {
  const int skipped = skipped_before(held_.front());
  const bool is_copy = has_seen(held_.front());
  if (is_copy && skipped == counter_period - 1) return Joint{Kind::repeat};
  if (is_copy && !is_periodic_) {
    if (skipped != 0) return Joint{Kind::repeat};
    // A copy from 15 places back has the counter that is due. So has the packet behind it, then.
    if (held_.size() == 1)
      return outlook == Outlook::nothing ? std::optional(Joint{Kind::repeat}) : std::nullopt;
    if (skipped_before(held_[1]) == 0) return Joint{Kind::repeat};
  }
  if (skipped == 0) return Joint{};

  const Count count = followers(most_overtaking_untimed);
  for (Count index = 1; skipped <= most_overtaking_untimed && index <= count; ++index) {
    if (skipped_before(held_[index]) < skipped_before(held_.front()) &&
        (is_periodic_ || !has_seen(held_[index]))) {
      bring_forward(index);
    }
  }
  const int lost = skipped_before(held_.front());
  if (lost == 0) return Joint{};
  if (count < most_overtaking_untimed && outlook == Outlook::stragglers) return std::nullopt;
  const bool is_latecomer = count > 0 && skipped_before(held_[1]) == 0 && lost < counter_period - 1;
  return is_latecomer ? Joint{Kind::repeat} : Joint{Kind::loss, lost * last_->samples};
}

bool Order::has_seen(const Packet& packet) const {
  return std::ranges::find(seen_, packet.digest, &Seen::digest) != seen_.end();
}

int Order::skipped_before(const Packet& packet) const {
  return counted_from(last_->counter + 1, packet.counter);
}

std::optional<double> Order::samples_to(const Stamp& stamp) const {
  if (!last_ || last_->clock_stands || last_->sample_rate == 0) return std::nullopt;
  return stamp.samples_since(last_->stamp, last_->sample_rate);
}

void Order::bring_forward(Count index) {
  std::rotate(held_.begin(), held_.begin() + index, held_.begin() + index + 1);
}

bool Order::doubts_time() const {
  return disagreements_ >= most_disagreements;
}

void Order::note_silence() {
  after_silence_ = is_periodic_ = true;
}

Packet Order::take(Count samples, double sample_rate) {
  const auto [kind, lost_samples] = decided_.value_or(Joint{});
  Packet packet = pass_over();
  if (kind == Kind::restart) gaps_.clear();
  if (kind == Kind::loss && static_cast<double>(lost_samples) <= last_->sample_rate) {
    gaps_.emplace(time_of(packet.stamp), time_of(last_->stamp));
    if (gaps_.size() > most_gaps_kept) gaps_.erase(gaps_.begin());
  }
  bool clock_stands = false;
  if (last_) {
    if (skipped_before(packet) == 0)
      disagreements_ = kind == Kind::seamless ? 0 : disagreements_ + 1;
    const double since = packet.stamp.samples_since(last_->stamp, last_->sample_rate).value_or(0);
    steady_ticks_ =
        std::llround(std::min(std::abs(since), 0x1p50)) == last_->samples ? steady_ticks_ + 1 : 0;
    clock_stands = last_->clock_stands && steady_ticks_ < counter_period;
  }
  if (kind == Kind::restart) seen_ = {};
  is_periodic_ = !samples_to(packet.stamp) && has_seen(packet);
  after_silence_ = false;
  seen_.at(taken_++ % std::ssize(seen_)) = {packet.stamp.seconds, packet.stamp.fraction,
                                            packet.digest};
  last_ = {packet.stamp, packet.counter, samples, sample_rate, clock_stands};
  return packet;
}

Packet Order::pass_over() {
  decided_.reset();
  Packet packet = std::move(held_.front());
  held_.pop_front();
  return packet;
}

}  // namespace spectrad::vita49
