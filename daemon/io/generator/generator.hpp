// A test signal of tones, chirps and seeded noise, in any sample format and layout.
#pragma once

#include <memory>

#include "daemon/formats/recording.hpp"
#include "pipeline/graph/sample_format.hpp"

namespace spectrad {

// Frequencies are offsets from the centre, in cycles a sample. Amplitudes are of full scale.
struct TestSignal {
  struct Tone {
    double frequency = 0;
    double amplitude = 0;

    bool operator==(const Tone&) const = default;
  };
  struct Chirp {
    double from = 0;
    double to = 0;
    Count period = 1;  // In samples.
    double amplitude = 0;

    bool operator==(const Chirp&) const = default;
  };

  std::vector<Tone> tones;
  std::vector<Chirp> chirps;
  double noise = 0;  // Root mean square.
  std::uint64_t seed = 0;
  std::optional<Count> samples;  // None for no end.
  std::vector<double> levels;    // The input's. If there are any, each value gets the nearest.

  bool operator==(const TestSignal&) const = default;
};

// Every channel has the same tones and chirps, and noise of its own.
std::shared_ptr<Recording> make_generator(const TestSignal& signal, const SampleLayout& layout);

}  // namespace spectrad
