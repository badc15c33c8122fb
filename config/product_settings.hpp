// Reads a stream's `products` into its graph, and plans that.
#pragma once

#include "config/input_settings.hpp"

namespace spectrad {

const OptionTable& product_options();

// `entries` are those of the map `products`. It fills the stream's graph, plan, products and
// warnings, and leaves the size of its ring to the caller. Throws Refusal.
void read_products(std::span<const Setting> entries, const InputReader& input, const Kinds& kinds,
                   bool fuses, StreamConfig& stream);

// Plans the stream's graph for the signal that its input now has. The products keep their outputs,
// and the rings and tasks have no sizes afterwards. It reads no file. Throws Refusal.
void plan_products(StreamConfig& stream);

// By the key `engine`, which may stand at the top or in a product.
bool may_fuse(const Keys& keys, bool by_default);

}  // namespace spectrad
