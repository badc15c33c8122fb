#include "config/stage_settings.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cstring>
#include <fstream>
#include <utility>

#include "config/npy_table.hpp"
#include "pipeline/base/text.hpp"
#include "pipeline/base/values.hpp"
#include "pipeline/stages/catalog.hpp"

namespace spectrad {
namespace {

// It stops a little past the limit, so that the stage can tell that the file is too long.
OptionFile read_text_file(const Setting& setting, const std::filesystem::path& folder) {
  OptionFile read{as_path(setting, folder)};
  std::ifstream file(read.path, std::ios::binary);
  for (std::string more(64 * KiB, '\0'); file && std::ssize(read.text) <= limits::text_file_bytes;)
    read.text.append(more, 0, file.read(more.data(), std::ssize(more)).gcount());
  if (!file.is_open() || file.bad())
    setting.refuse(fmt::format("cannot read {}: {}", read.path.string(), std::strerror(errno)));
  if (constexpr std::string_view mark = "\uFEFF"; read.text.starts_with(mark))
    read.text.erase(0, mark.size());
  return read;
}

OptionFile read_array_file(const Setting& setting, const ValueType& type,
                           const std::filesystem::path& folder) {
  if (setting.kind != Setting::Kind::text ||
      setting.text.find_first_not_of("0123456789+-.eE") == std::string::npos) {
    setting.expected(type.description);
  }
  const std::filesystem::path path = as_path(setting, folder);
  try {
    return {path, read_npy_table(path)};
  } catch (const Refusal& refusal) {
    setting.refuse(fmt::format("cannot use {}: {}", path.string(), refusal.what()));
  }
}

std::string stage_name(const Setting& item) {
  return item.kind == Setting::Kind::map ? item.children.front().key : item.text;
}

const StageKind* find_kind(std::string_view name) {
  const auto found = std::ranges::find(stage_kinds(), lower_case(name), &StageKind::name);
  return found != stage_kinds().end() ? &*found : nullptr;
}

// `name` stands where a stage should, after `previous`.
[[noreturn]] void refuse_unknown(const Setting& where, const std::string& name,
                                 const StageKind* previous) {
  if (previous != nullptr && std::ranges::count(previous->options, name, &Option::name) > 0) {
    const std::string_view first = previous->options.front().name;
    where.refuse(fmt::format("\"{0}\" is an option of {1}, not a stage; write {1}: {{{2}{0}: ...}}",
                             name, previous->name,
                             first == name ? "" : fmt::format("{}: ..., ", first)));
  }
  // YAML has cut the stage's text at a comma, as in pow(x, 2).
  if (previous != nullptr && name.find(')') != std::string::npos)
    where.refuse(fmt::format("a {} that has a comma needs quotes around it", previous->name));
  Words names;
  for (const StageKind& kind : stage_kinds()) names.push_back(kind.name);
  where.refuse(fmt::format("unknown stage {}{}", in_quotes(name), suggest(name, names)));
}

// The item's options as a map, whichever way they were written.
Setting options_of(const Setting& item, const StageKind& kind) {
  const std::string name(kind.name);
  Setting options = item.kind == Setting::Kind::map ? item.children.front() : Setting{item.place};
  options.key = name;
  if (options.kind == Setting::Kind::empty) options.kind = Setting::Kind::map;
  if (kind.options.empty() && (options.kind != Setting::Kind::map || !options.children.empty()))
    options.refuse(fmt::format("{0} takes no options; write plain \"{0}\"", name));
  if (options.kind != Setting::Kind::map) {
    Setting value = std::exchange(options, {item.place, name, Setting::Kind::map});
    value.written_key = std::exchange(value.key, kind.options.front().name);
    options.children.push_back(std::move(value));
  }
  return options;
}

StageUse read_stage(const Setting& item, const StageKind& kind,
                    const std::filesystem::path& folder) {
  StageUse use{&kind, options_of(item, kind), {}, folder};
  use.options.place = item.place;
  const Options options(use.options, kind.options);
  for (const Option& option : kind.options) {
    if (const Setting* given = options.find(option.name))
      read_file_of(option, *given, folder, use.files);
  }
  use.make();
  return use;
}

}  // namespace

void read_file_of(const Option& option, const Setting& value, const std::filesystem::path& folder,
                  OptionFiles& files) {
  using enum ValueType::File;
  ValueType::File kind = option.type.file;
  if (kind == table) {
    const std::string extension =
        lower_case(std::filesystem::path(value.text).extension().native());
    const bool is_name =
        extension.size() > 1 && std::isalpha(static_cast<unsigned char>(extension[1])) != 0;
    kind = !is_name ? not_read : extension == ".npy" ? array : text;
  }
  if (kind == not_read) return;
  files[std::string(option.name)] =
      kind == text ? read_text_file(value, folder) : read_array_file(value, option.type, folder);
}

std::vector<StageUse> read_stages(const Setting& list, const std::filesystem::path& folder) {
  if (list.kind != Setting::Kind::list) list.expected("a list such as [window: hann, fft, power]");
  if (list.children.size() > limits::stages) {
    list.refuse(fmt::format("a chain can have at most {} stages", limits::stages));
  }
  std::vector<StageUse> stages;
  const StageKind* previous = nullptr;
  for (const Setting& item : list.children) {
    if (item.kind != Setting::Kind::text &&
        (item.kind != Setting::Kind::map || item.children.empty())) {
      item.expected("names, alone or with a value, such as fft or window: hann");
    }
    const StageKind* kind = find_kind(stage_name(item));
    if (kind == nullptr) refuse_unknown(item, stage_name(item), previous);
    if (item.children.size() > 1) {
      const Setting& second = item.children[1];
      if (find_kind(second.key) == nullptr) refuse_unknown(second, second.key, kind);
      second.refuse(
          fmt::format("{} is a stage of its own, and needs its own place in the list", second.key));
    }
    stages.push_back(read_stage(item, *kind, folder));
    previous = kind;
  }
  return stages;
}

}  // namespace spectrad
