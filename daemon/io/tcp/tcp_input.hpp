// Bare samples over one TCP connection at a time, read straight into the ring.
#pragma once

#include "daemon/io/input.hpp"

namespace spectrad {

std::unique_ptr<Input> listen_for_samples(const std::string& stream, const InputConfig& config,
                                          Ring& ring, std::shared_ptr<const Port> port,
                                          EventLoop& loop);

// Tries for ever, and again whenever the connection ends.
std::unique_ptr<Input> connect_for_samples(const std::string& stream, const InputConfig& config,
                                           Ring& ring, const Address& address, EventLoop& loop);

std::unique_ptr<Input> connect_to_rtl_tcp(const std::string& stream, const InputConfig& config,
                                          Ring& ring, const RtlTcpSource& source, EventLoop& loop);

}  // namespace spectrad
