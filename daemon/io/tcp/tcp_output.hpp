// Serves a product's results over TCP: to the readers that connect to a port, or to one that
// listens.
#pragma once

#include "daemon/io/output.hpp"
#include "daemon/io/tcp/tcp_settings.hpp"

namespace spectrad {

// Without a port, it connects to its reader.
std::unique_ptr<Output> serve_readers(const TcpTarget& target, const Description& description,
                                      std::shared_ptr<const Port> port, EventLoop& loop);

}  // namespace spectrad
