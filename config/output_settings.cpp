#include "config/output_settings.hpp"

#include <fmt/core.h>

namespace spectrad {
namespace {

// In `[listen: 7101, when_slow: wait]`, YAML makes the option an output of its own.
void refuse_stray_option(const Setting& setting, const OutputKind& kind) {
  if (setting.children.size() != 1) return;
  const std::string& key = setting.children[0].key;
  if (std::ranges::count(std::span(kind.options).subspan(1), key, &Option::name) > 0) {
    setting.refuse(
        fmt::format(R"("{0}" is an option of {1}, not an output; write {{{1}: ..., {0}: ...}})",
                    key, kind.options.front().name));
  }
}

}  // namespace

OutputConfig read_output(const Setting& setting, const Description& description,
                         const std::filesystem::path& folder, const Kinds& kinds) {
  // An output that needs no value may be its name alone.
  if (setting.kind == Setting::Kind::text &&
      std::ranges::any_of(kinds.outputs, [&](const OutputKind& kind) {
        return kind.options.front().name == setting.text && !kind.options.front().is_required;
      })) {
    const Setting key{setting.place, setting.text, Setting::Kind::text, "true"};
    return read_output({setting.place, setting.key, Setting::Kind::map, "", {key}}, description,
                       folder, kinds);
  }
  for (const OutputKind& kind : kinds.outputs) refuse_stray_option(setting, kind);
  const OutputKind& kind = chosen_kind(Keys(setting, keys_of(kinds.outputs)), kinds.outputs);
  const Options keys(setting, kind.options);
  return {keys.require(kind.options.front().name).place, kind.read(keys, description, folder)};
}

Option protocol_option() {
  return {"protocol", value_type::choice({"framed", "raw"}), "framed",
          "With raw, readers get only the results' bytes, and no lines of JSON."};
}

Option when_slow_option() {
  return {"when_slow", value_type::choice({"drop", "wait"}), "drop",
          "Whether a slow reader gets a gap, or makes the stream wait."};
}

bool sends_raw(const Options& keys) {
  return keys.choice("protocol") == 1;
}

bool waits_when_slow(const Options& keys) {
  return keys.choice("when_slow") == 1;
}

}  // namespace spectrad
