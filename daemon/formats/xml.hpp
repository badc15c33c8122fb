// The XML that some files carry in their headers, as a flat list of elements.
#pragma once

#include <vector>

#include "daemon/formats/key_values.hpp"

namespace spectrad {

struct XmlElement {
  std::string name;  // Without the prefix of its namespace.
  KeyValues attributes;
  std::string text;  // Up to its first child.
};

bool begins_as_xml(std::string_view bytes);

// The elements in the order in which they open. Whatever follows the root is passed over. `bytes`
// are UTF-16LE or any extension of ASCII; only ASCII comes out unchanged. Throws Refusal.
std::vector<XmlElement> read_xml(std::string_view bytes);

}  // namespace spectrad
