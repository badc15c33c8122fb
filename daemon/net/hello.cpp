#include "daemon/net/hello.hpp"

#include <nlohmann/json.hpp>

namespace spectrad {
namespace {

std::string line_of(const char* type, const char* key, const std::string& text) {
  const nlohmann::ordered_json message{{"type", type}, {key, text}};
  return message.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace) + "\n";
}

}  // namespace

std::string hello_line(const std::string& token) {
  return line_of("hello", "token", token);
}

std::optional<std::string> token_in(const std::string& line) {
  auto message = nlohmann::ordered_json::parse(line, nullptr, false);
  if (!message.is_object() || message["type"] != "hello" || !message["token"].is_string())
    return std::nullopt;
  return message["token"].get<std::string>();
}

std::string error_line(const std::string& reason) {
  return line_of("error", "reason", reason);
}

}  // namespace spectrad
