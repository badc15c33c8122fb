// Decides whether a request is answered: by its token, and by where a browser says it comes from.
#pragma once

#include "daemon/http/http.hpp"

namespace spectrad {

// The headers of those names. Empty where there is none.
struct Credentials {
  std::string authorization;
  std::string host;
  std::string fetch_site;
};

// None if it is.
std::optional<HttpReply> refusal_of(const Credentials& credentials, const HttpConfig& config);

}  // namespace spectrad
