// Reads one of a product's `outputs`.
#pragma once

#include "config/config.hpp"

namespace spectrad {

OutputConfig read_output(const Setting& setting, const Description& description,
                         const std::filesystem::path& folder);

}  // namespace spectrad
