// `zoom` on the CPU. Samples are mixed a run at a time into separate real and imaginary parts, so
// that each value is two plain sums of products.
#include <algorithm>
#include <array>
#include <complex>
#include <numbers>

#include "pipeline/base/vectors.hpp"
#include "pipeline/cpu/sweep.hpp"
#include "pipeline/stages/zoom/mixer.hpp"

namespace spectrad::stages {
namespace {

constexpr Count run_samples = 512;

template <class Real>
class Mixer {
 public:
  Mixer(const RoutineCall& call, Count band) : call_(call), oscillator_(call, band) {
    for (Count index = 0; index < run_samples; ++index) {
      const std::complex<double> phasor = phasor_at(index);
      cosines_[index] = static_cast<Real>(phasor.real());
      sines_[index] = static_cast<Real>(phasor.imag());
    }
  }

  SPECTRAD_VECTORISED void mix(Count channel, Range samples, Real* __restrict real,
                               Real* __restrict imaginary) const {
    std::array<Real, 2 * run_samples> values;
    for (Count done = 0; done < samples.count; done += run_samples) {
      const Range run{samples.first + done, std::min(run_samples, samples.count - done)};
      read_on_cpu(call_.source, 0, channel, run, true, values.data());
      const std::complex<Real> start(phasor_at(call_.first_sample + run.first));
      for (Count index = 0; index < run.count; ++index) {
        const Real cosine = start.real() * cosines_[index] - start.imag() * sines_[index];
        const Real sine = start.real() * sines_[index] + start.imag() * cosines_[index];
        real[done + index] = values[2 * index] * cosine - values[2 * index + 1] * sine;
        imaginary[done + index] = values[2 * index] * sine + values[2 * index + 1] * cosine;
      }
    }
  }

 private:
  std::complex<double> phasor_at(SampleIndex sample) const {
    return std::polar(1.0, std::numbers::pi * oscillator_.phase_at(sample));
  }

  const RoutineCall& call_;
  const ZoomMixer oscillator_;
  std::array<Real, run_samples> cosines_;
  std::array<Real, run_samples> sines_;
};

template <class Real>
SPECTRAD_VECTORISED Real weighted_sum(const Real* __restrict weights, const Real* __restrict values,
                                      Count length) {
  constexpr Count lanes = 8;
  static_assert(Zoom::taps % lanes == 0);
  constexpr Count part_length = Count{Zoom::taps} * most_single_terms;
  double total = 0;
  for (Count first = 0; first < length; first += part_length) {
    std::array<Real, Zoom::taps> sums{};
    for (Count row = first; row < std::min(length, first + part_length); row += Zoom::taps) {
      for (Count tap = 0; tap < Zoom::taps; ++tap)
        sums[tap] += weights[row + tap] * values[row + tap];
    }
    std::array<Real, lanes> folded{};
    for (Count tap = 0; tap < Zoom::taps; tap += lanes) {
      for (Count lane = 0; lane < lanes; ++lane) folded[lane] += sums[tap + lane];
    }
    total += ((folded[0] + folded[4]) + (folded[2] + folded[6])) +
             ((folded[1] + folded[5]) + (folded[3] + folded[7]));
  }
  return static_cast<Real>(total);
}

template <class Real>
void zoom_band(const RoutineCall& call, const Zoom& zoom, Count band) {
  const Count at_once = zoom.values_at_once();
  const Count length = zoom.samples_for(1);
  const auto* filter = call.table<Real>(Zoom::filter_table);
  Real* real = reinterpret_cast<Real*>(call.scratch);
  Real* imaginary = real + zoom.samples_for(at_once);
  const Mixer<Real> mixer(call, band);
  for (Count channel = 0; channel < call.channels; ++channel) {
    Real* target = reinterpret_cast<Real*>(call.output) +
                   2 * (channel * zoom.bands + band) * call.output_elements;
    Count kept = 0;
    for (Count done = 0; done < call.output_elements; done += at_once) {
      const Count values = std::min(at_once, call.output_elements - done);
      mixer.mix(channel, {done * zoom.decimate + kept, zoom.samples_for(values) - kept},
                real + kept, imaginary + kept);
      for (Count value = 0; value < values; ++value) {
        *target++ = weighted_sum(filter, real + value * zoom.decimate, length);
        *target++ = weighted_sum(filter, imaginary + value * zoom.decimate, length);
      }
      kept = length - zoom.decimate;
      for (Real* part : {real, imaginary})
        std::copy(part + values * zoom.decimate, part + values * zoom.decimate + kept, part);
    }
  }
}

}  // namespace

void add_zoom_cpu(RoutineKernels& kernels) {
  kernels["zoom"] = [](const RoutineCall& call) {
    const auto zoom = call.arguments<Zoom>();
    for (Count band = 0; band < zoom.bands; ++band)
      (call.precision == Precision::single ? zoom_band<float> : zoom_band<double>)(call, zoom,
                                                                                   band);
  };
}

}  // namespace spectrad::stages
