// The rows of a table in a text file that a stage is given, as people and other programs write
// them.
#pragma once

#include "pipeline/graph/stage.hpp"

namespace spectrad {

// Each field is a setting whose place is its file and line, so the usual readers can refuse it.
// Fields are parted by spaces, tabs, commas or semicolons. Empty rows and comments are left out.
// Within a row, a comment's # needs a space behind it, since spreadsheets write errors as #N/A.
// Throws Refusal for a row that has commas beside another separator, since those may be decimal.
// With `has_words`, a space may stand before a unit, and within a heading; and between
// semicolons or tabs a comma is decimal.
std::vector<std::vector<Setting>> text_rows(const OptionFile& file, bool has_words = false);

}  // namespace spectrad
