// The filter bank's routine on the CPU. It works through a frame in runs that stay in the cache.
#include <algorithm>
#include <array>

#include "pipeline/base/vectors.hpp"
#include "pipeline/cpu/sweep.hpp"
#include "pipeline/device/routine_call.hpp"

namespace spectrad::stages {
namespace {

constexpr Count tap_run = 1024;

template <class Real, int parts>
SPECTRAD_VECTORISED void add_tap(const Real* __restrict values, const Real* __restrict weights,
                                 Count count, Real* __restrict sums) {
  for (Count index = 0; index < count; ++index) {
    for (int part = 0; part < parts; ++part)
      sums[parts * index + part] += values[parts * index + part] * weights[index];
  }
}

template <class Real>
void filter_frames(const RoutineCall& call) {
  const Count size = call.output_elements;
  const Count parts = call.source.format.complex ? 2 : 1;
  const auto add = parts == 2 ? add_tap<Real, 2> : add_tap<Real, 1>;
  std::array<Real, 2 * tap_run> values;
  auto* sums = reinterpret_cast<Real*>(call.output);
  for (Count row = 0; row < call.frames * call.channels; ++row, sums += size * parts) {
    std::fill_n(sums, size * parts, 0);
    for (Count first = 0; first < size; first += tap_run) {
      const Count count = std::min(tap_run, size - first);
      for (Count element = first; element < call.elements; element += size) {
        read_on_cpu(call.source, row / call.channels, row % call.channels, {element, count}, false,
                    values.data());
        add(values.data(), call.table<Real>(0) + element, count, sums + first * parts);
      }
    }
  }
}

}  // namespace

void add_polyphase_cpu(RoutineKernels& kernels) {
  kernels["polyphase"] = by_precision<filter_frames<float>, filter_frames<double>>;
}

}  // namespace spectrad::stages
