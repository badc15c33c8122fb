// The kinds of job for which `spectrad init` writes a configuration.
//
// Their text is YAML without its outer indentation. A tab parts a line from its comment.
#pragma once

#include <span>

#include "pipeline/base/setting.hpp"
#include "pipeline/graph/input_signal.hpp"

namespace spectrad {

struct StarterSamples {
  InputSignal signal;
  std::vector<Count> frame;  // The user's, or the shape of a file's images. May be empty.
};

struct Starter {
  std::string_view name;
  std::string_view summary;
  std::string_view usual_input;  // For when the user names no recording and no radio.
  std::string_view radio_keys;   // Beside a radio that the user names. Empty if none suits the job.
  std::string (*products)(const StarterSamples&);  // Throws Refusal if they lack something.
};

std::span<const Starter> starters();
Words starter_names();

}  // namespace spectrad
