// The kernels of the routines in pipeline/graph/weights.hpp, for both devices. Each is an object
// that makes one value of a batch, and a device calls it with every index below `count`.
#pragma once

#include <algorithm>
#include <cfloat>

#include "pipeline/device/routine_call.hpp"

namespace spectrad::weighing {

// An array of real or complex values.
template <class Real>
struct Numbers {
  Real* reals;
  Count parts;

  SPECTRAD_HOST_DEVICE Real real(Count index) const { return reals[index * parts]; }
  SPECTRAD_HOST_DEVICE Real imaginary(Count index) const {
    return parts == 2 ? reals[2 * index + 1] : 0;
  }
  SPECTRAD_HOST_DEVICE bool is_missing(Count index) const {
    return std::isnan(real(index)) || std::isnan(imaginary(index));
  }
  SPECTRAD_HOST_DEVICE void set(Count index, double real, double imaginary) const {
    reals[index * parts] = static_cast<Real>(real);
    if (parts == 2) reals[2 * index + 1] = static_cast<Real>(imaginary);
  }
  SPECTRAD_HOST_DEVICE void set_missing(Count index) const { set(index, NAN, NAN); }
};

// What all of them take from a call.
template <class Real, class Input = Real>
struct Batch {
  explicit Batch(const RoutineCall& call)
      : input{call.input<Input>(), call.source.format.complex ? 2 : 1},
        output{reinterpret_cast<Real*>(call.output), call.routine->complex ? 2 : 1},
        weights(reinterpret_cast<Real*>(call.weights)),
        elements(call.elements),
        count(call.frames * std::min(call.channels, call.output_channels) * elements) {}

  // Where the value of that index lies in an array of pairs. Its weight is `elements` further on.
  SPECTRAD_HOST_DEVICE Count in_pairs(Count index) const {
    return index + index / elements * elements;
  }

  Numbers<const Input> input;
  Numbers<Real> output;
  Real* weights;
  Count elements;
  Count count;
};

template <class Real>
struct Substitute : Batch<Real> {
  explicit Substitute(const RoutineCall& call)
      : Batch<Real>(call), substitution(call.arguments<Substitution>()) {}

  SPECTRAD_HOST_DEVICE void operator()(Count index) const {
    constexpr double rounding = sizeof(Real) == sizeof(float) ? 1e-5 : 1e-12;
    const Numbers<const Real>& values = this->input;
    if (values.is_missing(index)) return this->output.set(index, 0, 0);
    const bool is_one =
        substitution == Substitution::presence ||
        (substitution == Substitution::whole_weight && values.real(index) > 1 - rounding);
    this->output.set(index, is_one ? 1 : values.real(index), values.imaginary(index));
  }

  Substitution substitution;
};

template <class Real>
struct WeighFrames : Batch<Real> {
  explicit WeighFrames(const RoutineCall& call)
      : Batch<Real>(call), weighing(call.arguments<Weighing>()) {}

  SPECTRAD_HOST_DEVICE void operator()(Count index) const {
    constexpr double largest = sizeof(Real) == sizeof(float) ? FLT_MAX : DBL_MAX;
    const Numbers<const Real>& values = this->input;
    const double given = weighing.has_recipe != 0 ? this->weights[index] : 1;
    const double weight = values.is_missing(index) ? 0 : given;
    const auto reduction = static_cast<Reduction>(weighing.reduction);
    const Count place = this->in_pairs(index);
    this->output.set(place + this->elements, weight, 0);
    if (weight == 0) {
      // An infinity would make a NaN of a maximum or a minimum.
      const double empty = empty_sum(reduction);
      return this->output.set(place, empty > 0 ? largest : empty < 0 ? -largest : 0, 0);
    }
    const double factor = reduction == Reduction::average ? weight : 1;
    this->output.set(place, factor * values.real(index), factor * values.imaginary(index));
  }

  Weighing weighing;
};

template <class Real>
struct WeightedResults : Batch<Real, double> {
  explicit WeightedResults(const RoutineCall& call)
      : Batch<Real, double>(call),
        is_average(static_cast<Reduction>(call.arguments<Weighing>().reduction) ==
                   Reduction::average) {}

  SPECTRAD_HOST_DEVICE void operator()(Count index) const {
    const Numbers<const double>& sums = this->input;
    const Count place = this->in_pairs(index);
    const double weight = sums.real(place + this->elements);
    if (weight == 0) return this->output.set_missing(index);
    const double divisor = is_average ? weight : 1;
    this->output.set(index, sums.real(place) / divisor, sums.imaginary(place) / divisor);
  }

  bool is_average;
};

// The results are among those of a whole task, which may have more channels than this call.
template <class Real>
struct SettleWeights : Batch<Real> {
  explicit SettleWeights(const RoutineCall& call)
      : Batch<Real>(call),
        has_recipe(call.arguments<Weighing>().has_recipe != 0),
        own_values(call.channels * call.elements),
        all_values(call.output_channels * call.elements) {}

  SPECTRAD_HOST_DEVICE void operator()(Count index) const {
    index = index / own_values * all_values + index % own_values;
    Real& weight = this->weights[index];
    weight = this->output.is_missing(index) ? 0 : has_recipe ? weight : 1;
    if (weight == 0) this->output.set_missing(index);
  }

  bool has_recipe;
  Count own_values;
  Count all_values;
};

template <class Real>
struct Copy : Batch<Real> {
  using Batch<Real>::Batch;

  SPECTRAD_HOST_DEVICE void operator()(Count index) const {
    this->output.set(index, this->input.real(index), this->input.imaginary(index));
  }
};

// Blanks some channels of some consecutive frames.
template <class Real>
struct Blank : Batch<Real> {
  Blank(const RoutineCall& call, Range frames, Range channels)
      : Batch<Real>(call),
        first((frames.first * call.channels + channels.first) * call.elements),
        own_values(channels.count * call.elements),
        all_values(call.channels * call.elements) {
    this->count = frames.count * own_values;
  }

  SPECTRAD_HOST_DEVICE void operator()(Count index) const {
    this->output.set_missing(first + index / own_values * all_values + index % own_values);
  }

  Count first;
  Count own_values;
  Count all_values;
};

// `Device::run(kernel, call)` calls a kernel with each of its indices.
template <class Device, class Real>
void blank_frames(const RoutineCall& call) {
  Device::run(Copy<Real>(call), call);
  const auto [span, fan_out] = call.arguments<BlankMissing>();
  const auto frames_before = [&call](SampleIndex sample) {
    const Count later = std::max<Count>(0, sample - call.first_sample);
    return std::min(call.frames, divide_up(later, call.frame_samples));
  };
  for (const auto& [samples, channels] : *call.missing) {
    const Count first = frames_before(samples.first - span + 1);
    const Count end = frames_before(samples.end());
    const Count first_row = std::max<Count>(0, channels.first * fan_out - call.first_channel);
    const Count end_row = std::min(call.channels, channels.end() * fan_out - call.first_channel);
    if (first < end && first_row < end_row)
      Device::run(Blank<Real>(call, {first, end - first}, {first_row, end_row - first_row}), call);
  }
}

template <class Device>
RoutineKernels kernels() {
  return {
      {"blank_missing", by_precision<blank_frames<Device, float>, blank_frames<Device, double>>},
      {"substitute", on_each_index<Device, Substitute>},
      {"weigh_frames", on_each_index<Device, WeighFrames>},
      {"weighted_results", on_each_index<Device, WeightedResults>},
      {"settle_weights", on_each_index<Device, SettleWeights>}};
}

}  // namespace spectrad::weighing
