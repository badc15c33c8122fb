// Stores a product's messages in NATS JetStream.
#pragma once

#include "daemon/io/nats/nats_settings.hpp"
#include "daemon/io/output.hpp"

namespace spectrad {

std::unique_ptr<Output> store_in_broker(const NatsTarget& target, const Description& description,
                                        EventLoop& loop);

}  // namespace spectrad
