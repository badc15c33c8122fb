// A value that the user wrote, in a file or a flag, together with where it stands.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "pipeline/base/basics.hpp"

namespace spectrad {

using Words = std::vector<std::string_view>;

struct Setting {
  enum class Kind { empty, text, list, map };

  std::string place;  // "vhf.yaml:12" or "--frame"
  std::string key;    // The items of a list share the list's.
  Kind kind = Kind::empty;
  std::string text;
  std::vector<Setting> children;
  std::string written_key;  // Where that is another, as in the short form of a stage.

  const std::string& subject() const { return written_key.empty() ? key : written_key; }

  [[noreturn]] void refuse(std::string_view message) const;

  // "<key> must be <expected>, not <what it is>"
  [[noreturn]] void expected(std::string_view what) const;

  // A list's items. Anything else is a list of one.
  std::span<const Setting> items() const;
};

// A map whose keys have all been checked against those that it may have.
class Keys {
 public:
  Keys(const Setting& map, const Words& known);

  const Setting* find(std::string_view key) const;
  const Setting& require(std::string_view key) const;

  // Exactly one of `keys` has to be there.
  const Setting& one_of(const Words& keys) const;

  template <class Read, class... More>
  auto read(std::string_view key, Read reader, More... more) const {
    const Setting* setting = find(key);
    return setting != nullptr ? std::optional(reader(*setting, more...)) : std::nullopt;
  }

 private:
  const Setting& map_;
};

// `; did you mean "overlap"?` for a near miss, and otherwise the list of what is known.
std::string suggest(std::string_view word, const Words& known);

}  // namespace spectrad
