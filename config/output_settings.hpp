// Reads one of a product's `outputs`.
#pragma once

#include "config/config.hpp"

namespace spectrad {

OutputConfig read_output(const Setting& setting, const std::string& stream,
                         const std::string& product, const std::filesystem::path& folder);

}  // namespace spectrad
