// The routines of `peaks`, for all devices. The first finds the highest peaks in each stretch of a
// spectrum, so that a GPU has many threads at work. The second picks the highest of those.
#pragma once

#include <cmath>

#include "pipeline/device/routine_call.hpp"
#include "pipeline/stages/peaks/arguments.hpp"

namespace spectrad::stages {

// Pairs of a frequency and a level, the highest first. A NaN, which shows an overflow, is highest.
template <class Real>
struct PeakList {
  Real* pairs;
  Count count;

  SPECTRAD_HOST_DEVICE PeakList(Real* its_pairs, const PeakSearch& search)
      : pairs(its_pairs), count(search.count) {
    for (Count place = 0; place < 2 * count; ++place)
      pairs[place] = place % 2 == 0 ? 0 : static_cast<Real>(search.none);
  }

  SPECTRAD_HOST_DEVICE Real lowest() const { return pairs[2 * count - 1]; }

  // False if it is too low to be kept.
  SPECTRAD_HOST_DEVICE bool add(Real frequency, Real level) {
    Count place = count;
    for (; place > 0 && !std::isnan(pairs[2 * place - 1]) && !(pairs[2 * place - 1] >= level);
         --place) {
      if (place == count) continue;
      pairs[2 * place] = pairs[2 * place - 2];
      pairs[2 * place + 1] = pairs[2 * place - 1];
    }
    if (place == count) return false;
    pairs[2 * place] = frequency;
    pairs[2 * place + 1] = level;
    return true;
  }
};

// An index searches one stretch of one row.
template <class Real>
struct FindPeaks {
  PeakSearch search;
  Count count;
  RoutineCall call;
  bool nans_are_missing;

  explicit FindPeaks(const RoutineCall& its_call)
      : search(its_call.arguments<PeakSearch>()),
        count(its_call.frames * its_call.channels * its_call.output_elements / (2 * search.count)),
        call(its_call),
        nans_are_missing(its_call.routine->nans_are_missing) {}

  SPECTRAD_HOST_DEVICE void operator()(Count index) const {
    const Count stretches = divide_up(search.bins, search.stretch);
    const Count row = index / stretches;
    const Real* values = call.input<Real>() + row * search.bins;
    const auto at = [&](Count place) -> Real {
      if (search.wraps == 0 && (place < 0 || place >= search.bins)) return NAN;
      Count stored = place + search.roll + (place < 0 ? search.bins : 0);
      while (stored >= search.bins) stored -= search.bins;
      return values[stored];
    };
    const Count channel = call.first_channel + row / (call.elements / search.bins) % call.channels;
    const double start = search.start + call.table<double>(1)[channel];
    const double* shape = call.table<double>(0);
    const double most_gain = shape[2 * PeakSearch::offsets];

    PeakList<Real> list(reinterpret_cast<Real*>(call.output) + 2 * search.count * index, search);
    const Count first = index % stretches * search.stretch;
    Real below = at(first - 1);
    Real value = at(first);
    for (Count place = first; place < first + search.stretch && place < search.bins; ++place) {
      const Real above = at(place + 1);
      if (!std::isfinite(value) && !(nans_are_missing && std::isnan(value))) {
        list.add(0, NAN);
      } else if (value > below && value >= above && raised(value, most_gain) > list.lowest()) {
        const double lower = magnitude_over(below, value);
        const double upper = magnitude_over(above, value);
        const double row_of_table = row_for(shape, std::abs(upper - lower) / (lower + 2 + upper));
        const double offset =
            (upper < lower ? -0.5 : 0.5) * row_of_table / (PeakSearch::offsets - 1);
        list.add(static_cast<Real>(start + search.step * (static_cast<double>(place) + offset)),
                 static_cast<Real>(raised(value, gain_at(shape, row_of_table))));
      }
      below = value;
      value = above;
    }
  }

  SPECTRAD_HOST_DEVICE double magnitude_over(double value, double peak) const {
    if (search.exponent == 0) return std::pow(10.0, (value - peak) / 20);
    const double ratio = value > 0 ? value / peak : 0;
    return search.exponent == 2 ? std::sqrt(ratio) : ratio;
  }

  // The table's gains are in the scale of the values.
  SPECTRAD_HOST_DEVICE double raised(double value, double gain) const {
    return search.exponent == 0 ? value + gain : value * gain;
  }

  // Where the table has that lean, with a fraction. The leans never fall from row to row.
  SPECTRAD_HOST_DEVICE static double row_for(const double* shape, double lean) {
    Count low = 0;
    for (Count high = PeakSearch::offsets - 1; high - low > 1;) {
      const Count middle = (low + high) / 2;
      (shape[2 * middle] < lean ? low : high) = middle;
    }
    const double rise = shape[2 * low + 2] - shape[2 * low];
    const double part = lean - shape[2 * low];
    return static_cast<double>(low) + (part <= 0 ? 0 : part < rise ? part / rise : 1);
  }

  SPECTRAD_HOST_DEVICE static double gain_at(const double* shape, double row) {
    const Count low =
        row < PeakSearch::offsets - 1 ? static_cast<Count>(row) : PeakSearch::offsets - 2;
    return shape[2 * low + 1] +
           (row - static_cast<double>(low)) * (shape[2 * low + 3] - shape[2 * low + 1]);
  }
};

// An index merges the stretches of one row.
template <class Real>
struct MergePeaks {
  PeakSearch search;
  Count count;
  RoutineCall call;

  explicit MergePeaks(const RoutineCall& its_call)
      : search(its_call.arguments<PeakSearch>()),
        count(its_call.frames * its_call.channels * its_call.output_elements / (2 * search.count)),
        call(its_call) {}

  SPECTRAD_HOST_DEVICE void operator()(Count index) const {
    const Count found = divide_up(search.bins, search.stretch) * search.count;
    const Real* pairs = call.input<Real>() + 2 * found * index;
    PeakList<Real> list(reinterpret_cast<Real*>(call.output) + 2 * search.count * index, search);
    for (Count first = 0; first < found; first += search.count) {
      // A stretch's peaks are in order, so those after one that is too low are lower still.
      for (Count place = first; place < first + search.count; ++place) {
        if (!list.add(pairs[2 * place], pairs[2 * place + 1])) break;
      }
    }
  }
};

}  // namespace spectrad::stages
