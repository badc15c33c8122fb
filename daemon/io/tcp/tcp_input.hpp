// The inputs for bare samples over TCP. They take one connection at a time, and read it straight
// into the ring.
#pragma once

#include "daemon/io/input.hpp"

namespace spectrad {

class Handshake;

std::unique_ptr<Input> listen_for_samples(const InputContext& context,
                                          std::shared_ptr<const Port> port);

// It tries to connect for ever, and again whenever the connection ends. If there is a `handshake`,
// each new connection goes through that before its samples are read.
std::unique_ptr<Input> connect_for_samples(const InputContext& context, const Address& address,
                                           std::shared_ptr<Handshake> handshake = nullptr);

}  // namespace spectrad
