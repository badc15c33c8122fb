// The part of `Ring` that keeps account of flagged samples: those that are missing from a segment
// that goes on.
#include <algorithm>
#include <cstring>

#include "daemon/engine/ring.hpp"

namespace spectrad {

bool Ring::flag(Count samples) {
  if (!flags_missing_) return false;
  const SampleIndex first = next_sample();
  const std::span<std::byte> room = reserve(first);
  if (samples > layout_.samples_in(std::ssize(room))) return false;
  {
    const std::scoped_lock lock(mutex_);
    if (open() == nullptr || missing_.size() >= limits::missing_in_ring) return false;
    if (!missing_.empty() && missing_.back().samples.end() == first &&
        missing_.back().channels.count == layout_.channels) {
      missing_.back().samples.count += samples;
    } else {
      missing_.push_back({{first, samples}, {0, layout_.channels}});
    }
    losses_.sender.add(samples, Clock::now());
  }
  // What the ring held there a lap ago would be counted again if it is not finite.
  std::memset(room.data(), 0, layout_.bytes_of(samples));
  commit(first, samples, std::nullopt, false);
  return true;
}

void Ring::flag_channels(const Missing& missing) {
  const std::scoped_lock lock(mutex_);
  losses_.reported.add(1, Clock::now());
  // An antenna that stays away takes one stretch.
  for (std::size_t index = 0;
       index < std::min<std::size_t>(missing_.size(), limits::missing_in_task); ++index) {
    Missing& earlier = missing_[index];
    if (earlier.samples.end() != missing.samples.first ||
        earlier.channels.first != missing.channels.first ||
        earlier.channels.count != missing.channels.count) {
      continue;
    }
    earlier.samples.count += missing.samples.count;
    return;
  }
  if (missing_.size() < limits::missing_in_ring) return missing_.push_back(missing);
  Missing& last = missing_.back();
  last = {{last.samples.first,
           std::max(last.samples.end(), missing.samples.end()) - last.samples.first},
          {0, layout_.channels}};
}

SampleIndex Ring::end_of_task_flags() const {
  const std::scoped_lock lock(mutex_);
  constexpr std::size_t most = limits::missing_in_task;
  return missing_.size() > most ? missing_[most].samples.first : far_away;
}

// One frame alone may have more stretches than a task can. The last then stands for all the rest.
std::vector<Missing> Ring::take_missing(SampleIndex end, SampleIndex next_frame) {
  const std::scoped_lock lock(mutex_);
  std::vector<Missing> taken;
  auto stretch = missing_.begin();
  for (; stretch != missing_.end() && stretch->samples.first < end; ++stretch) {
    if (taken.size() < limits::missing_in_task) {
      taken.push_back(*stretch);
    } else {
      taken.back() = {{taken.back().samples.first, end - taken.back().samples.first},
                      {0, layout_.channels}};
    }
  }
  const auto is_done = [next_frame](const Missing& each) {
    return each.samples.end() <= next_frame;
  };
  missing_.erase(std::remove_if(missing_.begin(), stretch, is_done), stretch);
  return taken;
}

}  // namespace spectrad
