// The live page's files, which are built into the program, and what it shows beside the results.
#pragma once

#include "daemon/http/http.hpp"

namespace spectrad {

HttpRoutes page_routes();

// `health` is JSON, and so is this.
std::string page_state(const std::string& health, const std::vector<std::string>& products);

}  // namespace spectrad
