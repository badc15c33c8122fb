// Samples in numbered pieces over any number of TCP connections, with acknowledgements.
#pragma once

#include "daemon/io/input.hpp"

namespace spectrad {

// The source is one to listen on or to connect to.
// Without a port, it connects to its sender.
std::unique_ptr<Input> take_framed_samples(const std::string& stream, const InputConfig& config,
                                           Ring& ring, std::shared_ptr<const Port> port,
                                           IoThreads& threads);

}  // namespace spectrad
