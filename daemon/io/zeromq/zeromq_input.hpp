// Samples from a ZeroMQ socket that pushes or publishes, such as those of GNU Radio's sinks.
#pragma once

#include "daemon/io/input.hpp"
#include "daemon/io/zeromq/zeromq_settings.hpp"

namespace spectrad {

std::unique_ptr<Input> take_from_zeromq(const std::string& stream, const InputConfig& config,
                                        Ring& ring, const ZeroMqSource& source);

}  // namespace spectrad
