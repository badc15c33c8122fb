// What follows for a stream from being computed by a pool of daemons.
#pragma once

#include "config/config.hpp"

namespace spectrad {

// Completes a stream with a `nats` input, once its products are read: it chooses how the stream is
// cut into pieces, and sizes the ring for those. Throws Refusal if a pool cannot share the
// products.
void join_pool(StreamConfig& stream, const Setting* buffer);

}  // namespace spectrad
