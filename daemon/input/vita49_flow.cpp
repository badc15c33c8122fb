#include "daemon/input/vita49_flow.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

namespace spectrad::vita49 {
namespace {

constexpr Count most_held_bytes = 64 * MiB;
constexpr Count most_overtaking =
    16;  // Packets that may come before one that is earlier, or repeated.
constexpr Count most_disagreements = 4;
constexpr double longest_gap_seconds = 86400;
constexpr double stamp_jitter_seconds = 1e-6;

Count bytes_of(const Packet& packet) {
  return Count{sizeof(Packet)} + std::ssize(packet.payload);
}

}  // namespace

bool Flow::add(Packet packet) {
  held_bytes_ += bytes_of(packet);
  // The first to tell something speaks for the data that have waited for it.
  const Context& told = packet.context;
  if (!last_ && !context_.sample_rate) context_.sample_rate = told.sample_rate;
  if (!last_ && !context_.frequency) context_.frequency = told.frequency;
  if (!last_ && !context_.format) context_.format = told.format;
  held_.push_back(std::move(packet));
  const bool fits = held_bytes_ <= most_held_bytes;
  while (held_bytes_ > most_held_bytes && next_data() != nullptr) pop();
  return fits;
}

const Packet* Flow::next_data() {
  while (!held_.empty() && held_.front().kind != Packet::Kind::data) {
    const Context told = pop().context;
    if (told.sample_rate) context_.sample_rate = told.sample_rate;
    if (told.frequency) context_.frequency = told.frequency;
    if (told.format) context_.format = told.format;
  }
  return held_.empty() ? nullptr : &held_.front();
}

std::optional<Flow::Joint> Flow::joint(double sample_rate, bool may_wait) {
  const Joint plain = joint_to(held_.front(), sample_rate);
  // A counter alone cannot tell a late packet from the one 16 further on.
  if (plain.kind != Joint::Kind::loss || !samples_to(held_.front())) return plain;
  Joint best = plain;
  const Count seen = std::min(std::ssize(held_), most_overtaking + 1);
  for (Count index = 1; index < seen && held_[index].kind == Packet::Kind::data; ++index) {
    const Joint other = joint_to(held_[index], sample_rate);
    if (other.kind > Joint::Kind::loss || other.lost_samples >= best.lost_samples) continue;
    best = other;
    std::rotate(held_.begin(), held_.begin() + index, held_.begin() + index + 1);
  }
  if (best.kind == Joint::Kind::loss && may_wait && seen <= most_overtaking) return std::nullopt;
  return best;
}

// The counter wraps at 16, so it is used alone only where there is no time.
Flow::Joint Flow::joint_to(const Packet& packet, double sample_rate) const {
  using Kind = Joint::Kind;
  if (!last_) return {};
  const int skipped = (packet.counter - last_->counter + 15) % 16;
  const std::optional<double> since = samples_to(packet);
  if (!since) return {skipped == 0 ? Kind::seamless : Kind::loss, skipped * last_->samples};
  const auto samples = static_cast<double>(last_->samples);
  const double late = *since - samples;
  const double jitter =
      skipped == 0 ? std::min(samples / 2, stamp_jitter_seconds * sample_rate) : 0;
  if (std::abs(late) < 0.5 + jitter) return {};
  if (late > 0 && late < std::min(0x1p50, longest_gap_seconds * sample_rate))
    return {Kind::loss, std::llround(late)};
  return {skipped != 0 && *since < 0.5 && -*since < most_overtaking * samples &&
                  sample_rate == last_->sample_rate
              ? Kind::repeat
              : Kind::restart};
}

std::optional<double> Flow::samples_to(const Packet& packet) const {
  return last_ ? packet.stamp.samples_since(last_->stamp, last_->sample_rate) : std::nullopt;
}

bool Flow::doubts_time() const {
  return disagreements_ >= most_disagreements;
}

Packet Flow::take(Count samples, double sample_rate) {
  if (last_ && held_.front().counter == (last_->counter + 1) % 16)
    disagreements_ =
        joint_to(held_.front(), sample_rate).kind == Joint::Kind::seamless ? 0 : disagreements_ + 1;
  last_ = {held_.front().stamp, held_.front().counter, samples, sample_rate};
  return pop();
}

void Flow::pass_over() {
  pop();
}

Packet Flow::pop() {
  Packet packet = std::move(held_.front());
  held_.pop_front();
  held_bytes_ -= bytes_of(packet);
  return packet;
}

}  // namespace spectrad::vita49
