// The routine that sums spectra along the tracks of a tree, for all devices.
//
// `Device::rows(kernel, rows, length, call)` has to call `kernel(row, first, end, step)` so that
// the times from `first` to below `end`, `step` apart, cover each row's `length` once.
#pragma once

#include <algorithm>

#include "pipeline/device/routine_call.hpp"
#include "pipeline/stages/dedisperse/arguments.hpp"

namespace spectrad::stages {

template <class Real>
struct Plane {
  Real* values;
  Count pitch;

  SPECTRAD_HOST_DEVICE Real* operator[](Count row) const { return values + row * pitch; }
};

template <class Real>
struct ThinRows {
  Plane<const Real> spectra;
  Plane<Real> cells;
  Count thinning;

  SPECTRAD_HOST_DEVICE void operator()(Count row, Count first, Count end, Count step) const {
    for (Count cell = first; cell < end; cell += step) {
      double sum = 0;
      for (Count within = 0; within < thinning; ++within)
        sum += spectra[row][cell * thinning + within];
      cells[row][cell] = static_cast<Real>(sum / static_cast<double>(thinning));
    }
  }
};

template <class Real>
struct MergeRows {
  const TreeRow* rows;
  Plane<const Real> before;
  Plane<Real> after;
  Count cells;

  SPECTRAD_HOST_DEVICE void operator()(Count index, Count first, Count end, Count step) const {
    const TreeRow row = rows[index];
    if (const Count needed = cells + row.last - row.first; end > needed) end = needed;
    const Real* __restrict left = before[row.left] + row.first;
    Real* __restrict sums = after[index] + row.first;
    if (row.right == TreeRow::none) {
      for (Count time = first; time < end; time += step) sums[time] = left[time];
      return;
    }
    const Real* __restrict right = before[row.right] + row.first + row.shift;
    for (Count time = first; time < end; time += step) sums[time] = left[time] + right[time];
  }
};

// Each result takes the first cell that does not begin before it.
template <class Real>
struct HoldCells {
  const TreeRow* rows;
  Plane<const Real> sums;
  Plane<Real> results;
  Count lead;  // Added to a result's number, it gives a spectrum of its cell.
  int thinning_bits;

  SPECTRAD_HOST_DEVICE void operator()(Count trial, Count first, Count end, Count step) const {
    const Real* __restrict cells = sums[rows[trial].left] + rows[trial].shift;
    Real* __restrict output = results[trial];
    for (Count time = first; time < end; time += step)
      output[time] = cells[(time + lead) >> thinning_bits];
  }
};

template <class Real, class Device>
class TreeSums {
 public:
  static void run(const RoutineCall& call) {
    const std::vector<double>& numbers = *call.routine->tables[1].values;
    const auto trees = call.arguments<Trees>();
    for (Count channel = 0; channel < call.channels / trees.bins; ++channel) {
      const auto* rows = call.table<TreeRow>(0);
      Count first_trial = channel * trees.trials;
      for (auto next = numbers.begin(); next != numbers.end();) {
        const auto take = [&next] { return static_cast<Count>(*next++); };
        TreeSums tree(call, {take(), take(), take(), take(), take()}, rows);
        for (Count level = 0; level < tree.shape_.levels; ++level)
          rows += tree.level_rows_.emplace_back(take());
        rows += tree.shape_.trials;
        tree.sum_all(channel * trees.bins, first_trial);
        first_trial += tree.shape_.trials;
      }
    }
  }

 private:
  TreeSums(const RoutineCall& call, TreeShape shape, const TreeRow* rows)
      : call_(call), trees_(call.arguments<Trees>()), shape_(shape), rows_(rows) {}

  // Cells begin at the multiples of the thinning in the stream, wherever a batch does.
  void sum_all(Count first_bin, Count first_trial) const {
    const Count thinning = shape_.thinning;
    const Count number = call_.first_sample / trees_.spectrum_samples;
    const Count first_cell = round_up(number, thinning) - number;
    const Count length = call_.output_elements;
    for (Count start = first_cell; start - thinning + 1 < length;
         start += shape_.chunk * thinning) {
      const Count first = std::max<Count>(0, start - thinning + 1);
      const Count end = std::min(length, start + (shape_.chunk - 1) * thinning + 1);
      const Count lead = first + thinning - 1 - start;
      const Count pitch = call_.source.channel_stride;
      const TreeRow* rows = rows_;
      const Plane<const Real> sums =
          sum_chunk({call_.input<Real>() + first_bin * pitch + start, pitch},
                    (end - 1 - first + lead) / thinning + 1, rows);
      const Plane<Real> results{
          reinterpret_cast<Real*>(call_.output) + first_trial * length + first, length};
      Device::rows(HoldCells<Real>{rows, sums, results, lead, __builtin_ctzll(thinning)},
                   shape_.trials, end - first, call_);
    }
  }

  // Leaves `rows` at the last list.
  Plane<const Real> sum_chunk(Plane<const Real> before, Count cells, const TreeRow*& rows) const {
    Plane<Real> free{reinterpret_cast<Real*>(call_.scratch), shape_.chunk + shape_.reach};
    Plane<Real> used{free.values + trees_.buffer_values, free.pitch};
    const auto take_turns = [&] {
      before = {free.values, free.pitch};
      std::swap(free, used);
    };
    if (shape_.thinning > 1) {
      Device::rows(ThinRows<Real>{before, free, shape_.thinning}, trees_.bins, cells + shape_.reach,
                   call_);
      take_turns();
    }
    for (const Count count : level_rows_) {
      Device::rows(MergeRows<Real>{rows, before, free, cells}, count, cells + shape_.reach, call_);
      rows += count;
      take_turns();
    }
    return before;
  }

  const RoutineCall& call_;
  const Trees trees_;
  const TreeShape shape_;
  const TreeRow* rows_;
  std::vector<Count> level_rows_;
};

}  // namespace spectrad::stages
