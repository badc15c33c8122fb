// A model of delays as the two routines of `delay` read it. The first shifts each channel by whole
// samples, before the transform. The second turns each bin by the rest, after it.
#pragma once

#include <algorithm>
#include <cmath>
#include <span>

#include "pipeline/device/rounding.hpp"
#include "pipeline/device/routine_call.hpp"
#include "pipeline/stages/delay/arguments.hpp"

namespace spectrad::stages {

// It works on the host, for the channels and the frames of one call.
class DelayModel {
 public:
  explicit DelayModel(const RoutineCall& call)
      : call_(call),
        delay_(call.arguments<Delay>()),
        numbers_(*call.routine->tables.front().values),
        // The first routine does not know how far later stages will reach, but is given all of it.
        middle_(static_cast<double>((delay_.span > 0 ? delay_.span : call.elements) - 1) / 2),
        channels_{call.first_channel / delay_.fan_out, call.channels / delay_.fan_out} {}

  // For each channel, its shift and then its polynomial. The shift is NaN where there is no model.
  std::vector<double> for_first_frame() const {
    const double* stretch = stretch_of(0);
    std::vector<double> rows;
    for (Count channel = channels_.first; channel < channels_.end(); ++channel) {
      rows.push_back(shift_of(stretch, 0, channel));
      for (Count term = 0; term < delay_.terms; ++term)
        rows.push_back(stretch != nullptr ? polynomial_of(stretch, channel)[term] : 0);
    }
    return rows;
  }

  // The time of the first frame's middle, as that polynomial counts it.
  double first_time() const {
    const double* stretch = stretch_of(0);
    return time_of(sample_of(0)) - (stretch != nullptr ? stretch[Delay::reference] : 0);
  }

  // The first frames that have the same stretch and the same shifts.
  Count frames_together() const {
    const double* stretch = stretch_of(0);
    const Count step = call_.group_frames * call_.frame_samples;
    for (Count frame = 0; true;) {
      auto samples = static_cast<double>(delay_.cell - sample_of(frame) % delay_.cell);
      if (stretch != nullptr)
        samples = std::min(
            samples, (stretch[Delay::to] - time_of(sample_of(frame))) * delay_.sample_rate - 1);
      const Count groups = stretch != nullptr ? divide_up(static_cast<Count>(samples), step) : 1;
      frame += std::max<Count>(1, groups) * call_.group_frames;
      if (frame >= call_.frames) return call_.frames;
      if (stretch_of(frame) != stretch) return frame;
      for (Count channel = channels_.first; stretch != nullptr && channel < channels_.end();
           ++channel) {
        const double now = shift_of(stretch, frame, channel);
        const double first = shift_of(stretch, 0, channel);
        if (now != first && !(std::isnan(now) && std::isnan(first))) return frame;
      }
    }
  }

 private:
  SampleIndex sample_of(Count frame) const {
    return call_.first_sample + frame * call_.frame_samples;
  }
  double time_of(SampleIndex first_sample) const {
    return delay_.origin.seconds_to(first_sample, middle_, call_.clock, delay_.sample_rate);
  }
  const double* polynomial_of(const double* stretch, Count channel) const {
    return stretch + Delay::polynomials + channel * delay_.terms;
  }

  // Null if none covers the frame's middle.
  const double* stretch_of(Count frame) const {
    const double time = time_of(sample_of(frame));
    Count first = 0;
    for (Count end = std::ssize(numbers_) / delay_.stretch_numbers(); end - first > 1;) {
      const Count half = (first + end) / 2;
      (numbers_[half * delay_.stretch_numbers() + Delay::from] <= time ? first : end) = half;
    }
    const double* stretch = &numbers_[first * delay_.stretch_numbers()];
    return stretch[Delay::from] <= time && time < stretch[Delay::to] ? stretch : nullptr;
  }

  double shift_of(const double* stretch, Count frame, Count channel) const {
    if (stretch == nullptr) return std::nan("");
    const double time =
        std::clamp(time_of(round_down(sample_of(frame), delay_.cell) + delay_.cell / 2),
                   stretch[Delay::from], stretch[Delay::to]);
    const double shift =
        std::rint(delay_.sample_rate * delay_.seconds_at(polynomial_of(stretch, channel),
                                                         time - stretch[Delay::reference]));
    return std::abs(shift) <= static_cast<double>(delay_.limit) ? shift : std::nan("");
  }

  const RoutineCall& call_;
  const Delay delay_;
  const std::span<const double> numbers_;
  const double middle_;
  const Range channels_;
};

inline Count frames_of_one_shift(const RoutineCall& call) {
  return DelayModel(call).frames_together();
}

// An index takes a few bins of one frame and channel, which lie `lanes` apart.
template <class Real>
struct TurnBins {
  static constexpr Count bins_at_once = 8;

  Count count;
  Count lanes;
  RoutineCall call;
  Delay delay;
  const double* rows;
  double first_time;

  template <class Device>
  static void run(const RoutineCall& call) {
    const DelayModel model(call);
    const std::vector<double> rows = model.for_first_frame();
    const Count lanes = divide_up(call.elements, bins_at_once);
    Device::run(TurnBins{call.frames * call.channels * lanes, lanes, call, call.arguments<Delay>(),
                         Device::hand_over(rows, call), model.first_time()},
                call);
  }

  SPECTRAD_HOST_DEVICE void operator()(Count index) const {
    const Count row = index / lanes;
    const Count channel = row % call.channels;
    const double* own = rows + channel / delay.fan_out * (1 + delay.terms);
    const Count later = row / call.channels * call.frame_samples;
    const double seconds =
        delay.seconds_at(own + 1, first_time + static_cast<double>(later) / delay.sample_rate);
    const double shifted = own[0] / delay.sample_rate;
    const double* band = call.table<double>(2) + 2 * (call.first_channel + channel);
    const Real* values = call.input<Real>() + 2 * row * call.elements;
    Real* output = reinterpret_cast<Real*>(call.output) + 2 * row * call.elements;
    for (Count bin = index % lanes; bin < call.elements; bin += lanes) {
      // The shift has turned the bin by its distance from the mixer's frequency.
      const double frequency = band[0] + call.table<double>(1)[bin];
      const double turns =
          -delay.direction * (frequency * seconds - (frequency - band[1]) * shifted);
      const auto half_turns = static_cast<Real>(2 * (turns - std::rint(turns)));
#ifdef __CUDA_ARCH__
      Real sine;
      Real cosine;
      sincospi(half_turns, &sine, &cosine);
#else
      const Real sine = std::sin(static_cast<Real>(M_PI) * half_turns);
      const Real cosine = std::cos(static_cast<Real>(M_PI) * half_turns);
#endif
      const Real real = values[2 * bin];
      const Real imaginary = values[2 * bin + 1];
      output[2 * bin] = real * cosine - imaginary * sine;
      output[2 * bin + 1] = real * sine + imaginary * cosine;
    }
  }
};

}  // namespace spectrad::stages
