// Results on a ZeroMQ socket: published to whoever subscribes, or pushed to a reader that is waited
// for.
#pragma once

#include "daemon/io/output.hpp"
#include "daemon/io/zeromq/zeromq_settings.hpp"

namespace spectrad {

std::unique_ptr<Output> serve_zeromq(const ZeroMqTarget& target, const Description& description,
                                     std::shared_ptr<const Port> port);

}  // namespace spectrad
