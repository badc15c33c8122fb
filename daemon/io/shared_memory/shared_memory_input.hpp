// A producer on this machine that writes into the ring itself, through spectrad.h.
#pragma once

#include "daemon/io/input.hpp"

namespace spectrad {

std::unique_ptr<Input> share_ring(const std::string& stream, const InputConfig& config, Ring& ring,
                                  const std::filesystem::path& socket, Ports& ports);

}  // namespace spectrad
