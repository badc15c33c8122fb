// `spectrad stages` and `spectrad schema`. Both are made from the tables of options by which a
// configuration is read, so they cannot fall behind it.
#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "config/input_settings.hpp"
#include "config/product_settings.hpp"
#include "daemon/cli/commands.hpp"
#include "pipeline/base/text.hpp"
#include "pipeline/stages/catalog.hpp"

namespace spectrad {
namespace {

using Schema = nlohmann::ordered_json;

void print_stage(const StageKind& kind) {
  fmt::print("{}\n  {}\n", kind.name, kind.summary);
  for (const Option& option : kind.options) {
    std::vector<std::string> facts{option.type.description};
    if (option.is_required) facts.emplace_back("required");
    if (!option.default_value.empty())
      facts.push_back(fmt::format("default {}", option.default_value));
    if (option.is_live) facts.emplace_back("live");
    fmt::print("  {}: {}\n      {}\n", option.name, fmt::join(facts, "; "), option.help);
  }
}

Schema schema_for(const OptionTable& table) {
  return Schema::parse(schema_of(table));
}

// The first option of each kind is the key that chooses it.
template <class Kind>
Schema one_kind_of(const std::vector<Kind>& kinds, const OptionTable& shared = {}) {
  Schema choices = Schema::array();
  for (const Kind& kind : kinds) {
    OptionTable table = kind.options + shared;
    if (table.size() == 1 && !table.front().is_required)
      choices.push_back({{"const", table.front().name}});
    table.front().is_required = true;
    choices.push_back(schema_for(table));
  }
  return {{"anyOf", choices}};
}

// A stage is its name alone, or its name with a map of options or with the value of the first.
Schema schema_of_stages() {
  Schema names = Schema::array();
  Schema with_options = Schema::object();
  for (const StageKind& kind : stage_kinds()) {
    if (std::ranges::none_of(kind.options, &Option::is_required)) names.push_back(kind.name);
    Schema forms = Schema::array({schema_for(kind.options)});
    if (!kind.options.empty() &&
        std::ranges::none_of(std::span(kind.options).subspan(1), &Option::is_required)) {
      forms.push_back(
          {{"not", {{"type", "object"}}},
           {"allOf", Schema::array({Schema::parse(kind.options.front().type.schema)})}});
    }
    with_options[std::string(kind.name)] = {{"description", kind.summary}, {"anyOf", forms}};
  }
  const Schema one_key{{"type", "object"},
                       {"minProperties", 1},
                       {"maxProperties", 1},
                       {"additionalProperties", false},
                       {"properties", with_options}};
  return {{"type", "array"},
          {"maxItems", limits::stages},
          {"items", {{"anyOf", Schema::array({{{"enum", names}}, one_key})}}}};
}

}  // namespace

void print_stages(const std::string& name) {
  Words names;
  for (const StageKind& kind : stage_kinds()) {
    names.push_back(kind.name);
    if (kind.name == lower_case(name)) return print_stage(kind);
  }
  if (!name.empty())
    throw Refusal(fmt::format("unknown stage {}{}", in_quotes(name), suggest(name, names)));
  for (const StageKind& kind : stage_kinds()) {
    print_stage(kind);
    fmt::print("\n");
  }
  fmt::print(
      "\"name: value\" sets a stage's first option. `spectrad set` can change those that are "
      "live.\n");
}

void print_schema(const Kinds& kinds) {
  Schema schema{{"$schema", "http://json-schema.org/draft-07/schema#"},
                {"title", "A configuration of spectrad"}};
  schema.update(schema_for(config_options()));
  schema["definitions"] = {{"input", one_kind_of(kinds.inputs, shared_input_options())},
                           {"product", schema_for(product_options())},
                           {"stages", schema_of_stages()},
                           {"output", one_kind_of(kinds.outputs)},
                           {"forward", one_kind_of(kinds.forwards)}};
  fmt::print("{}\n", schema.dump(2));
}

}  // namespace spectrad
