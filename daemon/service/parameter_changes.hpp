// Changes the live parameters of a running stream: for `spectrad set`, and for a sender that tells
// of another frequency. No worker starts, and no sample is lost. `Service` calls these, for one
// thread at a time.
#pragma once

#include "daemon/service/deployment.hpp"

namespace spectrad {

// The arguments of `spectrad set`.
struct SetRequest {
  std::string target;                    // "STREAM/PRODUCT/STAGE" or "STREAM/input"
  std::vector<std::string> assignments;  // Each is "KEY=VALUE".
  std::string at;                        // A sample or a time. If it is empty, the next sample.
  std::filesystem::path folder;          // That relative paths start from.
};

// Returns the sample from which the change holds. If it throws Refusal, nothing has changed.
SampleIndex set_parameters(const SetRequest& request, const Deployment& deployment, Engine& engine);

// For the stream's input, while it stores no samples.
Retuning retune_live(const Deployment::Stream& stream, const Tuning& tuning,
                     const Hardware& hardware, Engine& engine);

}  // namespace spectrad
