// What follows for a stream from its being fed to a pool, or computed in one.
#pragma once

#include "config/config.hpp"

namespace spectrad {

// For one with a nats input, once its products are read. Throws Refusal unless they can be shared.
void join_pool(StreamConfig& stream, const Setting* buffer);

// The secrets and files of its brokers that are not at hand.
std::vector<std::string> broker_obstacles(const StreamConfig& stream);

}  // namespace spectrad
