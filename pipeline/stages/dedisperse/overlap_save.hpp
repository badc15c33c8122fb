// The routine that takes the dispersion out of samples, for all devices. It cuts each channel's run
// into blocks that overlap by the filter's length, and multiplies their spectra.
//
// Beside `rows` (tree_sums.hpp), a device brings `read(blocks, call, values)`, which fills the
// blocks with complex values, and with zeros past the end of the run.
#pragma once

#include <algorithm>

#include "pipeline/device/backend.hpp"
#include "pipeline/stages/dedisperse/arguments.hpp"

namespace spectrad::stages {

// Some of a call's blocks. They are numbered through one channel after the other.
struct SampleBlocks {
  Count size;
  Count step;
  Count per_channel;
  Count run;  // The samples of one channel.
  Range numbers;

  SPECTRAD_HOST_DEVICE Count channel(Count block) const {
    return (numbers.first + block) / per_channel;
  }
  SPECTRAD_HOST_DEVICE Count start(Count block) const {
    return (numbers.first + block) % per_channel * step;
  }
};

template <class Real>
struct ApplyChirps {
  SampleBlocks blocks;
  const Real* chirps;
  const std::uint32_t* choices;  // From the call's first channel on.
  Real* spectra;

  SPECTRAD_HOST_DEVICE void operator()(Count block, Count first, Count end, Count step) const {
    const Real* __restrict chirp = chirps + 2 * blocks.size * choices[blocks.channel(block)];
    Real* __restrict values = spectra + 2 * blocks.size * block;
    for (Count bin = 2 * first; bin < 2 * end; bin += 2 * step) {
      const Real real = values[bin];
      values[bin] = real * chirp[bin] - values[bin + 1] * chirp[bin + 1];
      values[bin + 1] = real * chirp[bin + 1] + values[bin + 1] * chirp[bin];
    }
  }
};

template <class Real>
struct KeepValid {
  SampleBlocks blocks;
  const Real* values;  // From the first valid one of the first block on.
  Real* output;
  Count length;
  Count parts;

  SPECTRAD_HOST_DEVICE void operator()(Count block, Count first, Count end, Count step) const {
    const Count start = blocks.start(block);
    Real* row = output + (blocks.channel(block) * length + start) * parts;
    for (Count time = first; time < end && start + time < length; time += step) {
      for (Count part = 0; part < parts; ++part)
        row[time * parts + part] = values[2 * (block * blocks.size + time) + part];
    }
  }
};

template <class Real, class Device>
void overlap_save(const RoutineCall& call) {
  const auto [size, at_once] = call.routine->transforms;
  const Count overlap = call.routine->filter.length - 1;
  SampleBlocks blocks{size, size - overlap, divide_up(call.output_elements, size - overlap),
                      call.output_elements + overlap};
  auto* values = reinterpret_cast<Real*>(call.scratch);
  Real* spectra = values + 2 * size * at_once;
  const Count all = call.channels * blocks.per_channel;
  for (Count first = 0; first < all; first += at_once) {
    const Count count = std::min(at_once, all - first);
    blocks.numbers = {first, count};
    Device::read(blocks, call, values);
    call.forward->run(count, call.scratch, reinterpret_cast<std::byte*>(spectra));
    Device::rows(ApplyChirps<Real>{blocks, call.table<Real>(0),
                                   call.table<std::uint32_t>(1) + call.first_channel, spectra},
                 count, size, call);
    call.inverse->run(count, reinterpret_cast<std::byte*>(spectra), call.scratch);
    Device::rows(KeepValid<Real>{blocks, values + 2 * call.arguments<Chirps>().before,
                                 reinterpret_cast<Real*>(call.output), call.output_elements,
                                 call.source.format.complex ? 2 : 1},
                 count, blocks.step, call);
  }
}

}  // namespace spectrad::stages
