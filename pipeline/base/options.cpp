#include "pipeline/base/options.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>

#include "pipeline/base/values.hpp"

namespace spectrad {
namespace {

constexpr const char* number_or_text = R"({"type":["number","string"]})";
constexpr const char* any_scalar = R"({"type":["string","number","boolean"]})";

// The tables are written in this program, and have no control characters.
std::string json_string(std::string_view text) {
  std::string quoted = "\"";
  for (const char letter : text) {
    if (letter == '"' || letter == '\\') quoted += '\\';
    quoted += letter;
  }
  return quoted + '"';
}

// JSON Schema's patterns have no flag for letter case.
std::string in_any_case(std::string_view word) {
  std::string pattern;
  for (const unsigned char letter : word) {
    pattern += std::isalpha(letter) != 0
                   ? fmt::format("[{:c}{:c}]", std::tolower(letter), std::toupper(letter))
                   : fmt::format("[{:c}]", letter);
  }
  return pattern;
}

}  // namespace

namespace value_type {

ValueType flag() {
  return {"true or false", R"({"type":["boolean","string","integer"]})"};
}

ValueType integer(Count least, Count most) {
  return {.description = fmt::format("a whole number from {} to {}", least, most),
          .schema = fmt::format(R"({{"type":["integer","string"],"minimum":{},"maximum":{}}})",
                                least, most),
          .least = least,
          .most = most};
}

ValueType number() {
  return {"a number", number_or_text};
}

ValueType frequency() {
  return {"a frequency", number_or_text};
}

ValueType duration() {
  return {"a duration", number_or_text};
}

ValueType size() {
  return {"a size in bytes", number_or_text};
}

ValueType text() {
  return {"a text", any_scalar};
}

// Editors offer the words of "enum", and the pattern lets their other spellings pass.
ValueType choice(const Words& words) {
  std::vector<std::string> quoted;
  std::vector<std::string> patterns;
  for (const std::string_view word : words) {
    quoted.push_back(json_string(word));
    patterns.push_back(in_any_case(word));
  }
  return {fmt::format("one of {}", fmt::join(words, ", ")),
          fmt::format(R"({{"anyOf":[{{"enum":[{}]}},{{"type":"string","pattern":"^({})$"}}]}})",
                      fmt::join(quoted, ","), fmt::join(patterns, "|")),
          words};
}

ValueType path() {
  return {"a path", any_scalar};
}

ValueType array_file() {
  return {.description = "a .npy file", .schema = any_scalar, .file = ValueType::File::array};
}

ValueType text_file() {
  return {.description = "a text file", .schema = any_scalar, .file = ValueType::File::text};
}

ValueType list_of(const ValueType& item, std::string description) {
  return {std::move(description),
          fmt::format(R"({{"anyOf":[{0},{{"type":"array","items":{0}}}]}})", item.schema)};
}

ValueType map_of(const OptionTable& keys, std::string description) {
  return {std::move(description), schema_of(keys)};
}

ValueType any_of(const std::vector<ValueType>& types, std::string description) {
  std::vector<std::string> schemas;
  schemas.reserve(types.size());
  for (const ValueType& type : types) schemas.push_back(type.schema);
  return {std::move(description), fmt::format(R"({{"anyOf":[{}]}})", fmt::join(schemas, ","))};
}

ValueType named(const ValueType& item, std::string description) {
  return {std::move(description),
          fmt::format(R"({{"type":"object","minProperties":1,"additionalProperties":{}}})",
                      item.schema)};
}

ValueType defined(std::string_view definition, std::string description) {
  return {std::move(description), fmt::format(R"({{"$ref":"#/definitions/{}"}})", definition)};
}

}  // namespace value_type

std::string schema_of(const OptionTable& table) {
  std::vector<std::string> properties;
  std::vector<std::string> required;
  for (const Option& option : table) {
    const std::string fallback = option.default_value.empty()
                                     ? ""
                                     : R"("default":)" + json_string(option.default_value) + ",";
    properties.push_back(fmt::format(R"({}:{{"description":{},{}"allOf":[{}]}})",
                                     json_string(option.name), json_string(option.help), fallback,
                                     option.type.schema));
    if (option.is_required) required.push_back(json_string(option.name));
  }
  // A key with nothing after it is read as an empty map.
  const char* type = required.empty() ? R"(["object","null"])" : R"("object")";
  return fmt::format(
      R"({{"type":{},"additionalProperties":false,"required":[{}],"properties":{{{}}}}})", type,
      fmt::join(required, ","), fmt::join(properties, ","));
}

Words names_of(const OptionTable& table) {
  Words names;
  for (const Option& option : table) names.push_back(option.name);
  return names;
}

OptionTable operator+(OptionTable first, const OptionTable& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

Options::Options(const Setting& map, const OptionTable& table)
    : Keys(map, names_of(table)), place_(map.place), table_(table) {
  for (const Option& each : table) {
    if (each.is_required) require(each.name);
  }
}

Setting Options::value(std::string_view name) const {
  const std::string_view fallback = option(name).default_value;
  if (find(name) != nullptr || fallback.empty()) return require(name);
  return {place_, std::string(name), Setting::Kind::text, std::string(fallback)};
}

bool Options::flag(std::string_view name) const {
  return as_flag(value(name));
}

Count Options::integer(std::string_view name) const {
  return as_integer(value(name), option(name).type.least, option(name).type.most);
}

std::size_t Options::choice(std::string_view name) const {
  return as_choice(value(name), option(name).type.choices);
}

const Option& Options::option(std::string_view name) const {
  const auto found = std::ranges::find(table_, name, &Option::name);
  if (found == table_.end()) throw std::logic_error(fmt::format("{} is in no table", name));
  return *found;
}

}  // namespace spectrad
