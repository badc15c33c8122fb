// The part of a restart's handover that cannot be made again from samples: the results in derived
// rings, the sums that feed them, and the live parameters. It is saved as a map in CBOR, which a
// later release has to understand.
#pragma once

#include <nlohmann/json_fwd.hpp>

#include "config/config.hpp"
#include "daemon/engine/block_cutter.hpp"
#include "daemon/engine/graph_remainder.hpp"

namespace spectrad {

nlohmann::json save_tuning(const Tuning& tuning);
Tuning load_tuning(const nlohmann::json& saved);

struct SavedGraph {
  SavedGraph() = default;
  SavedGraph(const StreamConfig& stream, GraphRemainder its_remainder, StreamVersions its_versions);

  static SavedGraph load(std::span<const std::byte> bytes);  // Throws if it cannot be read.
  std::vector<std::uint8_t> save() const;

  // The products of that configuration whose sums and results mean what the saved ones do.
  Kept same_in(const StreamConfig& stream) const;

  GraphRemainder remainder;
  StreamVersions versions;  // Once they are loaded, its revisions have parameters and no plans.
  std::map<std::string, std::string> digests;  // By product.
};

}  // namespace spectrad
