// The JSON of a .sigmf-meta, read strictly. All of this throws Refusal.
#pragma once

#include <nlohmann/json.hpp>

#include "daemon/formats/stored_file.hpp"

namespace spectrad::sigmf {

using Json = nlohmann::json;

// The description, without its annotations.
Json parse(const StoredFile& file);

// Null if the key is absent. A key that is only spelt otherwise is refused, not missed in silence.
const Json* find(const Json& object, const std::string& key);

std::optional<double> number(const Json& object, const std::string& key);
std::optional<Count> whole(const Json& object, const std::string& key);
std::string text(const Json& object, const std::string& key);  // Empty if the key is absent.

}  // namespace spectrad::sigmf
