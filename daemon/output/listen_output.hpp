// Serves a product's results to the readers that connect to a port.
#pragma once

#include "daemon/output/output.hpp"

namespace spectrad {

std::unique_ptr<Output> listen_for_readers(const ListenTarget& target,
                                           const Description& description,
                                           std::shared_ptr<const Port> port, EventLoop& loop);

}  // namespace spectrad
