// Reads one of a product's `outputs`, by passing it to the transport that it names.
#pragma once

#include "config/config.hpp"

namespace spectrad {

// Throws Refusal. Paths are relative to `folder`.
OutputConfig read_output(const Setting& setting, const Description& description,
                         const std::filesystem::path& folder, const Kinds& kinds);

// The keys that several kinds of output have, and their readers.
Option protocol_option();
Option when_slow_option();
bool sends_raw(const Options& keys);
bool waits_when_slow(const Options& keys);

}  // namespace spectrad
