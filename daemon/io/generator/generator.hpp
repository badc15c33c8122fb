// A test signal of tones, chirps and seeded noise, in any sample format and layout.
#pragma once

#include <memory>

#include "config/config.hpp"
#include "daemon/formats/recording.hpp"

namespace spectrad {

// Every channel has the same tones and chirps, and noise of its own.
std::shared_ptr<Recording> make_generator(const TestSignal& signal, const SampleLayout& layout);

}  // namespace spectrad
