// Keys and their values in text, as headers, side files and XML attributes have them.
#pragma once

#include <map>
#include <optional>
#include <string>

#include "pipeline/base/basics.hpp"

namespace spectrad {

// Keys match in any letter case. A value that is not what is asked for throws Refusal.
class KeyValues {
 public:
  // Lines of "key=value". Other lines are passed over, and so are spaces around a key or a value.
  static KeyValues assignments(std::string_view lines);

  // Lines of "KEY value", as DADA has them. Further words, and comments after "#", are passed over.
  static KeyValues words(std::string_view lines);

  // The first value of a key stays.
  void add(std::string_view key, std::string_view value);

  std::string text(const std::string& key) const;  // Empty if it is absent, or is "unset".
  std::optional<double> number(const std::string& key) const;
  Count whole(const std::string& key, std::optional<Count> by_default, Count least,
              Count most) const;

 private:
  std::map<std::string, std::string> values_;
};

}  // namespace spectrad
