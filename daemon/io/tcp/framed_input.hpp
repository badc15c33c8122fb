// The input for `protocol: framed`. Samples come in numbered messages over any number of TCP
// connections, and are acknowledged.
#pragma once

#include "daemon/io/input.hpp"

namespace spectrad {

// If `port` is null, it connects to its sender, at the address of the configuration's TcpSource.
std::unique_ptr<Input> take_framed_samples(const InputContext& context,
                                           std::shared_ptr<const Port> port);

}  // namespace spectrad
