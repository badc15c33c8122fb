// Options whose value is a list of pairs, such as [[0, 1], [0, 2]].
#pragma once

#include "pipeline/base/options.hpp"

namespace spectrad {

inline ValueType pair_list_type(std::string description) {
  return {std::move(description), R"({"type":"array"})"};
}

// One pair may also stand alone. `what` says what is expected, for a refusal.
inline std::span<const Setting> pairs_in(const Setting& list, std::string_view what) {
  const bool is_one = list.children.empty() || list.children.front().kind != Setting::Kind::list;
  const std::span<const Setting> pairs = is_one ? std::span(&list, 1) : list.items();
  for (const Setting& pair : pairs) {
    if (pair.kind != Setting::Kind::list || pair.children.size() != 2) pair.expected(what);
  }
  return pairs;
}

}  // namespace spectrad
