// Prints rows of text in aligned columns.
#pragma once

#include <string>
#include <vector>

namespace spectrad {

using Table = std::vector<std::vector<std::string>>;

void print_table(const Table& rows, const std::string& indent = "");

}  // namespace spectrad
