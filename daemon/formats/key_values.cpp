#include "daemon/formats/key_values.hpp"

#include <fmt/core.h>

#include <charconv>
#include <cmath>
#include <sstream>
#include <vector>

#include "pipeline/base/text.hpp"

namespace spectrad {
namespace {

std::string_view trimmed(std::string_view text) {
  text.remove_prefix(std::min(text.size(), text.find_first_not_of(" \t")));
  return text.substr(0, text.find_last_not_of(" \t") + 1);
}

std::vector<std::string_view> lines_of(std::string_view text) {
  if (text.starts_with("\xef\xbb\xbf")) text.remove_prefix(3);
  std::vector<std::string_view> lines;
  for (text = text.substr(0, text.find('\0')); !text.empty();) {
    lines.push_back(text.substr(0, text.find_first_of("\r\n")));
    text.remove_prefix(std::min(text.size(), lines.back().size() + 1));
  }
  return lines;
}

}  // namespace

KeyValues KeyValues::assignments(std::string_view lines) {
  KeyValues all;
  for (const std::string_view line : lines_of(lines)) {
    if (const std::size_t equals = line.find('='); equals != std::string_view::npos)
      all.add(trimmed(line.substr(0, equals)), trimmed(line.substr(equals + 1)));
  }
  return all;
}

KeyValues KeyValues::words(std::string_view lines) {
  KeyValues all;
  for (const std::string_view line : lines_of(lines)) {
    std::istringstream words(std::string(line.substr(0, line.find('#'))));
    if (std::string key, value; words >> key >> value) all.add(key, value);
  }
  return all;
}

void KeyValues::add(std::string_view key, std::string_view value) {
  values_.try_emplace(lower_case(key), value);
}

std::string KeyValues::text(const std::string& key) const {
  const auto found = values_.find(lower_case(key));
  return found != values_.end() && found->second != "unset" ? found->second : "";
}

std::optional<double> KeyValues::number(const std::string& key) const {
  const std::string value = text(key);
  if (value.empty()) return std::nullopt;
  double result = 0;
  const char* end = value.data() + value.size();
  const auto [rest, error] =
      std::from_chars(value.data() + (value.front() == '+' ? 1 : 0), end, result);
  if (error != std::errc() || rest != end || !std::isfinite(result))
    throw Refusal(fmt::format("its {} is {}, which is no number", key, in_quotes(value)));
  return result;
}

Count KeyValues::whole(const std::string& key, std::optional<Count> by_default, Count least,
                       Count most) const {
  const std::optional<double> value = number(key);
  if (!value && by_default) return *by_default;
  if (!value) throw Refusal("its header has no " + key);
  if (*value != std::floor(*value) || *value < static_cast<double>(least) ||
      *value > static_cast<double>(most)) {
    throw Refusal(fmt::format("its {} is {}, and must be a whole number from {} to {}", key, *value,
                              least, most));
  }
  return static_cast<Count>(*value);
}

}  // namespace spectrad
