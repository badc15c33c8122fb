// Pieces from a pool's queue. Each is acknowledged when the results of all its products are stored.
#pragma once

#include "daemon/io/input.hpp"

namespace spectrad {

std::unique_ptr<Input> take_from_queue(const std::string& stream, const InputConfig& config,
                                       Ring& ring);

}  // namespace spectrad
