// Reads a product's `stages`, by the tables of options that the stages have.
#pragma once

#include "pipeline/graph/stage.hpp"

namespace spectrad {

std::vector<StageUse> read_stages(const Setting& list, const std::filesystem::path& folder);

// If the option's value names a file that is read with the configuration, reads it into `files`.
void read_file_of(const Option& option, const Setting& value, const std::filesystem::path& folder,
                  OptionFiles& files);

}  // namespace spectrad
