#include "daemon/http/guard.hpp"

#include <algorithm>

#include "pipeline/base/text.hpp"

namespace spectrad {
namespace {

bool has_token(const std::string& authorization, const Access& access) {
  constexpr std::string_view scheme = "bearer ";
  const std::size_t start = authorization.find_first_not_of(' ', scheme.size());
  return lower_case(authorization).starts_with(scheme) && start != std::string::npos &&
         access.is_token(std::string_view(authorization).substr(start));
}

// A site can point a name of its own at this address, and the browser then takes the two for one.
// It cannot own an address, or a name without a dot.
bool is_own_name(std::string host, const HttpConfig& config) {
  if (host.starts_with('[')) return parse_ip(host.substr(1, host.find(']') - 1)).has_value();
  host = lower_case(host.substr(0, host.find(':')));
  return host.find('.') == std::string::npos || parse_ip(host) ||
         host == lower_case(config.address.host) || std::ranges::count(config.hosts, host) > 0;
}

}  // namespace

std::optional<HttpReply> refusal_of(const Credentials& credentials, const HttpConfig& config) {
  if (!config.access.token.empty()) {
    if (has_token(credentials.authorization, config.access)) return std::nullopt;
    return HttpReply{
        401, "text/plain",
        "The token is missing or wrong. Send it as \"Authorization: Bearer TOKEN\".\n"};
  }
  if (!is_own_name(credentials.host, config)) {
    return HttpReply{
        403, "text/plain",
        "The daemon does not know itself by this name. Add it to \"hosts\" under \"http\".\n"};
  }
  if (credentials.fetch_site == "cross-site" || credentials.fetch_site == "same-site") {
    return HttpReply{403, "text/plain",
                     "Another site may not ask for this. Type the address into the browser.\n"};
  }
  return std::nullopt;
}

}  // namespace spectrad
