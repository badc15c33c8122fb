#include "daemon/engine/timeline.hpp"

#include <algorithm>
#include <cmath>

namespace spectrad {

// Every boundary is worked out afresh from the anchor, so errors cannot add up. With 64 bits of
// mantissa they stay far below a nanosecond, also after years.
SampleIndex Anchor::next_boundary(SampleIndex after, double seconds) const {
  using Real = long double;
  constexpr Count day = 86400;
  const Timestamp time = dating.time.value_or(Timestamp{});
  const SampleIndex origin = dating.time ? sample : 0;
  // Times are whole nanoseconds, so a sample whose time rounds to a boundary counts as on it.
  const Real slack = std::min(0.501e-9L, 0.25L / sample_rate);
  const Real start =
      static_cast<Real>(time.seconds % day) + 1e-9L * static_cast<Real>(time.nanoseconds) + slack;
  for (SampleIndex from = after;; ++from) {
    const Real now = start + static_cast<Real>(from - origin) / sample_rate;
    const Real midnight = std::floor(now / day) * day;
    const Real multiple = (std::floor((now - midnight) / seconds) + 1) * seconds;
    const Real samples =
        std::ceil((midnight + std::min<Real>(multiple, day) - start) * sample_rate);
    const SampleIndex boundary = origin + static_cast<Count>(std::min<Real>(samples, far_away));
    if (boundary > after) return boundary;
  }
}

void Timeline::extend(const EvenRun& run) {
  const Mark mark{appended_, run.first_sample, run.step, run.overhang};
  if (appended_ == 0) {
    marks_.back() = mark;
  } else if (marks_.back().step != run.step || marks_.back().overhang != run.overhang) {
    marks_.push_back(mark);
  }
  appended_ += run.granules * granule_;
}

void Timeline::forget_before(Count offset) {
  // The run that ends at the offset stays, for `reach_at`.
  while (marks_.size() > 1 && marks_[1].offset < offset) marks_.pop_front();
}

std::deque<Timeline::Mark>::const_iterator Timeline::mark_at(Count offset) const {
  return std::prev(
      std::ranges::upper_bound(std::next(marks_.begin()), marks_.end(), offset, {}, &Mark::offset));
}

SampleIndex Timeline::sample_at(Count offset) const {
  const Mark& mark = *mark_at(offset);
  return mark.sample + (offset - mark.offset) / granule_ * mark.step;
}

Count Timeline::offset_from(SampleIndex sample) const {
  const Mark& mark = *std::prev(
      std::ranges::upper_bound(std::next(marks_.begin()), marks_.end(), sample, {}, &Mark::sample));
  const Count granules = divide_up(std::max<Count>(0, sample - mark.sample), mark.step);
  return mark.offset + std::min(granules, far_away / granule_) * granule_;
}

Count Timeline::end_of_run(Count offset) const {
  const auto next = std::next(mark_at(offset));
  return next != marks_.end() ? next->offset : far_away;
}

SampleIndex Timeline::reach_at(Count end_offset) const {
  return sample_at(end_offset) + mark_at(end_offset - 1)->overhang;
}

std::vector<EvenRun> Timeline::runs_from(Count offset) const {
  std::vector<EvenRun> runs;
  while (offset < appended_) {
    const Mark& mark = *mark_at(offset);
    const Count next = std::min(end_of_run(offset), appended_);
    runs.push_back({sample_at(offset), mark.step, mark.overhang, (next - offset) / granule_});
    offset = next;
  }
  return runs;
}

}  // namespace spectrad
