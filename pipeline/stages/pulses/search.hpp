// The search of `pulses` in one window of one trial, as all devices do it.
//
// A result has three planes of trials by slots: the highest signal-to-noise ratio of any boxcar
// that begins in that slot of the window, where it begins, and its width. The last two count
// spectra.
#pragma once

#include <cmath>

#include "pipeline/base/basics.hpp"

namespace spectrad::stages {

struct PulseSearch {
  static constexpr int slots = 32;
  static constexpr int planes = 3;
  static constexpr Count most_widest = 1024;

  Count trials = 1;
  Count window = 0;  // These two count spectra.
  Count widest = 1;
  Count spectrum_samples = 1;  // Of the stream, from one spectrum to the next.

  // The values of a thinned trial that are not mere repeats.
  struct Cells {
    int thinning;
    int first;  // The spectrum at which the first begins.
    int count;
    int widest;
    int in_slot;
  };

  SPECTRAD_HOST_DEVICE Cells cells_of(Count thinning, SampleIndex first_sample) const {
    const Count most = divide_up(widest, thinning);
    return {static_cast<int>(thinning),
            static_cast<int>((thinning - first_sample / spectrum_samples % thinning) % thinning),
            static_cast<int>(window / thinning + most - 1), static_cast<int>(most),
            static_cast<int>(window / thinning / slots)};
  }
};

// The mean and the spread of the noise. Each round after the first leaves out what lies far from
// the mean, so that a bright pulse does not hide itself.
struct ClippedNoise {
  static constexpr int rounds = 4;

  double mean = 0;
  double spread = 0;

  SPECTRAD_HOST_DEVICE bool takes(double deviation, int round) const {
    return round == 0 || std::abs(deviation) <= (round == 1 ? 2.5 : 3) * spread;
  }

  // The sums are of the deviations that it has taken.
  SPECTRAD_HOST_DEVICE void update(double count, double sum, double squares, int round) {
    const double kept = round == 0 ? 1 : round == 1 ? 0.954598 : 0.986578;  // Of a normal spread.
    const double variance = squares / count - sum * sum / (count * count);
    mean += sum / count;
    spread = variance > 0 ? std::sqrt(variance) / kept : 0;
  }

  // What turns a deviation into standard deviations. Without noise there is no pulse.
  SPECTRAD_HOST_DEVICE double scale() const { return spread > 0 ? 1 / spread : 0; }
};

struct Boxcar {
  float snr = -3e38F;
  int start = 0;  // These two count cells.
  int width = 1;

  SPECTRAD_HOST_DEVICE void keep_better(const Boxcar& other) {
    if (other.snr > snr || (other.snr == snr && other.start < start)) *this = other;
  }
};

// Of those that begin at `first`, and then `step` apart. `totals` has the sum before each cell.
// Each width is about a quarter more than the last, which costs a pulse at most 5% of its S/N.
SPECTRAD_HOST_DEVICE inline Boxcar best_boxcar(const float* totals, int first, int end, int step,
                                               int widest) {
  Boxcar best;
  for (int width = 1; true; width = width + (width < 8 ? 1 : width / 4)) {
    if (width > widest) width = widest;
    const float weight = 1 / std::sqrt(static_cast<float>(width));
    for (int start = first; start < end; start += step)
      best.keep_better({(totals[start + width] - totals[start]) * weight, start, width});
    if (width == widest) return best;
  }
}

template <class Real>
SPECTRAD_HOST_DEVICE void store_boxcar(const Boxcar& best, const PulseSearch::Cells& cells,
                                       Count trials, Real* in_first_plane) {
  in_first_plane[0] = best.snr > -3e38F ? best.snr : 0;
  in_first_plane[trials * PulseSearch::slots] =
      static_cast<Real>(cells.first + best.start * cells.thinning);
  in_first_plane[2 * trials * PulseSearch::slots] = static_cast<Real>(best.width * cells.thinning);
}

}  // namespace spectrad::stages
