// Samples from VITA 49 or DIFI packets over UDP.
#pragma once

#include "daemon/io/input.hpp"

namespace spectrad {

std::unique_ptr<Input> take_from_vita49(const InputContext& context);

}  // namespace spectrad
