// The line with which a framed sender or a reader gives its token, and the one that refuses a peer.
#pragma once

#include <optional>
#include <string>

namespace spectrad {

std::string hello_line(const std::string& token);
std::optional<std::string> token_in(const std::string& line);
std::string error_line(const std::string& reason);

}  // namespace spectrad
