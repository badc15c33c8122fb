// The options of a stage, an input or an output, described as a table. Reading, refusals, help text
// and the JSON Schema all come from that table, so each option is declared once.
#pragma once

#include <string>
#include <vector>

#include "pipeline/base/setting.hpp"

namespace spectrad {

struct Option;
using OptionTable = std::vector<Option>;

// What an option's value may be. The functions in `value_type` make the usual ones.
struct ValueType {
  // For a path: how the file is read, together with the configuration.
  // A `table` is read as an array or a text by its extension, unless it is written in place.
  enum class File { not_read, array, text, table };

  std::string description;  // For help text, such as "a whole number from 1 to 1024".
  std::string schema;       // The same in JSON Schema.
  Words choices;            // For `choice`.
  Count least = 0;          // For `integer`.
  Count most = 0;           // For `integer`.
  File file = File::not_read;
};

struct Option {
  std::string_view name;
  ValueType type;
  std::string_view default_value;  // As a user would write it. Empty if there is none.
  std::string_view help;           // One sentence.
  bool is_required = false;
  bool is_live = false;  // True if `spectrad set` can change it while the stream runs.

  // For a key that only some inputs take: what the refusal calls those, if the name of the kind
  // does not say it all. An example is "inputs with protocol: framed".
  std::string_view only_for;
};

// The schemas accept what the readers in values.hpp accept, so a number may also be a text such as
// "2.4M", and a word may be in any letter case.
namespace value_type {

ValueType flag();
ValueType integer(Count least, Count most);
ValueType number();
ValueType frequency();
ValueType duration();
ValueType size();  // In bytes.
ValueType text();
ValueType choice(const Words& words);
ValueType path();
ValueType array_file();  // The path of a .npy file.
ValueType text_file();
ValueType list_of(const ValueType& item, std::string description);  // One item can stand alone.
ValueType map_of(const OptionTable& keys, std::string description);
ValueType any_of(const std::vector<ValueType>& types, std::string description);
ValueType named(const ValueType& item, std::string description);  // A map from the user's names.

// A type whose schema is one of the `definitions` of the whole configuration's schema.
ValueType defined(std::string_view definition, std::string description);

}  // namespace value_type

// The JSON Schema of a map with those keys and no others.
std::string schema_of(const OptionTable& table);

// A map of options that has been checked against its table: it has no unknown key, and every
// required one. It refers to the map and the table, so both have to outlive it.
class Options : public Keys {
 public:
  Options(const Setting& map, const OptionTable& table);

  // What the user wrote for the option, or else its default. Throws Refusal if there is neither.
  Setting value(std::string_view name) const;

  // These read `value(name)` as the table describes it, and throw Refusal if it does not fit.
  bool flag(std::string_view name) const;
  Count integer(std::string_view name) const;
  std::size_t choice(std::string_view name) const;  // Its index among the choices.

 private:
  const Option& option(std::string_view name) const;

  const std::string& place_;
  const OptionTable& table_;
};

Words names_of(const OptionTable& table);
OptionTable operator+(OptionTable first, const OptionTable& second);

}  // namespace spectrad
