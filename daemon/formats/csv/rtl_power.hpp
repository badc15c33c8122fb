// The CSV that rtl_power writes, and that heatmap.py and its like read.
#pragma once

#include "daemon/formats/output_format.hpp"

namespace spectrad {

std::unique_ptr<Encoding> rtl_power_encoding(const Description& description);
std::optional<std::string> rtl_power_lacks(const Description& description);

}  // namespace spectrad
