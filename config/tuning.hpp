// Plans a configuration for the rate and the frequency that its senders have told.
#pragma once

#include "config/config.hpp"

namespace spectrad {

Tuning tuning_of(const InputSignal& signal);

// Gives an input's signal those parts of `told` that the configuration leaves to the sender.
void tune(InputConfig& input, const Tuning& told);

std::string describe(const Tuning& tuning);  // "2 MS/s at 100 MHz"

bool has_tuning_senders(const Config& config);

// The same configuration, with the named streams planned anew. No file is read, so a table that
// has been edited since stays as it was. Throws Refusal if a product does not fit its new signal.
Config retuned(Config config, const Tunings& tunings);

}  // namespace spectrad
