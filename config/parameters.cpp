#include "config/parameters.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "config/signal_settings.hpp"
#include "config/stage_settings.hpp"
#include "config/yaml.hpp"
#include "pipeline/base/text.hpp"
#include "pipeline/base/values.hpp"

namespace spectrad {
namespace {

// These two take a graph or a map that may be const, and return null if they find nothing.
template <class Graph>
auto* find_stage(Graph& graph, const ParameterName& name) {
  decltype(graph.chains.data()->stages.data()) found = nullptr;
  const auto chain = std::ranges::find(graph.chains, name.product, &Chain::name);
  if (chain == graph.chains.end()) return found;
  Count ordinal = 0;
  for (auto& use : chain->stages) {
    if (use.kind->name == name.stage && ++ordinal == name.ordinal) found = &use;
  }
  return found;
}

template <class Map>
Map* find_child(Map& map, const std::string& key) {
  const auto found = std::ranges::find(map.children, key, &Setting::key);
  return found != map.children.end() ? &*found : nullptr;
}

// Without its places, which change whenever a line is added above it.
std::string flat_text(const Setting& setting) {
  std::string text = fmt::format("{}={}(", setting.key, setting.text);
  for (const Setting& child : setting.children) text += flat_text(child);
  return text + ")";
}

std::string digest_of_file(const OptionFile& file) {
  const DeviceTable& table = file.array.table;
  if (!table) return digest_of(file.text);
  return format_shape(file.array.shape) +
         digest_of({reinterpret_cast<const char*>(table.values->data()),
                    table.values->size() * sizeof(double)});
}

Words live_names(const OptionTable& table) {
  Words names;
  for (const Option& option : table) {
    if (option.is_live) names.push_back(option.name);
  }
  return names;
}

// The place of a refusal that concerns a value from `spectrad set`.
std::string place_of(const StreamConfig& stream, const ParameterName& name) {
  return printable(fmt::format("set {}/{}", stream.graph.name, name.target()));
}

// "PRODUCT/STAGE", where the stage may end in "#2".
ParameterName read_stage_target(const StreamConfig& stream, const std::string& target) {
  const std::size_t slash = target.find('/');
  if (slash == std::string::npos)
    throw Refusal("the target must be STREAM/PRODUCT/STAGE, or STREAM/input");
  const std::size_t mark = target.find('#', slash);
  ParameterName name{target.substr(0, slash),
                     lower_case(target.substr(slash + 1, mark - slash - 1))};
  if (mark != std::string::npos) {
    name.ordinal =
        as_integer({"set", "the number after #", Setting::Kind::text, target.substr(mark + 1)}, 1,
                   limits::stages);
  }
  if (find_stage(stream.graph, name) != nullptr) return name;

  const auto chain = std::ranges::find(stream.graph.chains, name.product, &Chain::name);
  Words known;
  if (chain == stream.graph.chains.end()) {
    for (const Chain& other : stream.graph.chains) known.push_back(other.name);
    throw Refusal(fmt::format("{} has no product {}{}", stream.graph.name, in_quotes(name.product),
                              suggest(name.product, known)));
  }
  for (const StageUse& use : chain->stages) known.push_back(use.kind->name);
  throw Refusal(fmt::format("{} has no stage {}; its stages are {}", name.product,
                            in_quotes(target.substr(slash + 1)), join_words(known, "and")));
}

// A key is a live option, or else a name in one that is a map, as a kernel's `gain` is in `params`.
void find_key(const StageUse& use, const std::string& key, ParameterName& name) {
  Words known;
  for (const std::string_view option : live_names(use.kind->options)) {
    name.option = option;
    if (lower_case(key) == option) return;
    known.push_back(option);
    const Setting* map = find_child(use.options, name.option);
    if (map == nullptr || map->kind != Setting::Kind::map) continue;
    for (const Setting& member : map->children) known.push_back(member.key);
    if (find_child(*map, key) == nullptr) continue;
    name.member = key;
    return;
  }
  if (known.empty() || std::ranges::count(use.kind->options, lower_case(key), &Option::name) > 0) {
    throw Refusal(fmt::format("{} of {} cannot be set; change it in the configuration, and reload",
                              in_quotes(key), name.stage));
  }
  throw Refusal(
      fmt::format("{} has no parameter {}{}", name.stage, in_quotes(key), suggest(key, known)));
}

void check_input_key(const InputConfig& input, const std::string& key) {
  const auto radio_keys = input.source->radio_keys();
  if (radio_keys.contains(key)) return;
  Words known = live_names(signal_options());
  if (radio_keys.contains("gain")) known.emplace_back("gain");
  if (std::ranges::count(known, key) == 0) {
    throw Refusal(fmt::format("{} of the input cannot be set, but {} can", in_quotes(key),
                              join_words(known, "and")));
  }
  if (key != "center_frequency") return;
  if (input.sender_tunes && input.sender_tunes->center_frequency)
    throw Refusal("the sender tells the center_frequency, since the configuration gives none");
  if (input.source->tunes_radio()) {
    throw Refusal(
        "this input tunes its radio when it connects; change center_frequency in the "
        "configuration, and reload");
  }
}

void put(Setting& map, Setting value) {
  Setting* old = find_child(map, value.key);
  if (value.kind == Setting::Kind::empty) {
    std::erase_if(map.children, [&value](const Setting& child) { return child.key == value.key; });
  } else {
    (old != nullptr ? *old : map.children.emplace_back()) = std::move(value);
  }
}

void apply(const Override& given, const std::string& place, StreamGraph& graph) {
  const ParameterName& name = given.name;
  Setting value =
      read_yaml_text(given.value, place, name.member.empty() ? name.option : name.member);
  if (name.product.empty()) {
    if (name.option != "gain") read_live_signal_key(value, graph.input);
    return;
  }
  StageUse& use = *find_stage(graph, name);
  use.options.place = place;
  use.stage = nullptr;
  use.files.erase(name.option);
  if (given.file) use.files[name.option] = *given.file;
  put(name.member.empty() ? use.options : *find_child(use.options, name.option), std::move(value));
}

}  // namespace

std::string ParameterName::target() const {
  if (product.empty()) return "input";
  return fmt::format("{}/{}{}", product, stage, ordinal > 1 ? fmt::format("#{}", ordinal) : "");
}

void Parameters::add(const Override& newer) {
  const auto old = std::ranges::find(overrides, newer.name, &Override::name);
  if (old == overrides.end()) return overrides.push_back(newer);
  if (old->first_sample <= newer.first_sample) *old = newer;
}

std::vector<Override> read_overrides(const StreamConfig& stream, const std::string& target,
                                     const std::string& assignment,
                                     const std::filesystem::path& folder) {
  const std::size_t equals = assignment.find('=');
  if (equals == std::string::npos)
    throw Refusal(fmt::format("{} must be KEY=VALUE, such as scale=2", in_quotes(assignment)));
  const std::string key = assignment.substr(0, equals);
  Override read{.value = assignment.substr(equals + 1)};
  if (lower_case(target) == "input") {
    check_input_key(stream.input, read.name.option = lower_case(key));
    read.replaced = digest_of_written(stream, read.name).value();
    return {read};
  }

  read.name = read_stage_target(stream, target);
  const StageUse& use = *find_stage(stream.graph, read.name);
  find_key(use, key, read.name);
  const Setting value = read_yaml_text(read.value, place_of(stream, read.name), key);
  if (!read.name.member.empty() && value.kind != Setting::Kind::text) value.expected("one value");
  if (value.kind == Setting::Kind::map) {
    // Each name is a parameter of its own, so those that are not given keep their values.
    std::vector<Override> members;
    for (const Setting& member : value.children) {
      if (member.kind != Setting::Kind::text) member.expected("one value");
      const auto one = read_overrides(stream, target, member.key + "=" + member.text, folder);
      members.insert(members.end(), one.begin(), one.end());
    }
    return members;
  }
  OptionFiles files;
  read_file_of(*std::ranges::find(use.kind->options, read.name.option, &Option::name), value,
               folder, files);
  if (!files.empty()) read.file = files.begin()->second;
  read.replaced = digest_of_written(stream, read.name).value();
  return {read};
}

std::map<std::string, std::string> radio_keys_in(const std::vector<Override>& overrides,
                                                 const InputConfig& input) {
  const auto known = input.source->radio_keys();
  std::map<std::string, std::string> keys;
  for (const Override& each : overrides) {
    if (each.name.product.empty() && known.contains(each.name.option))
      keys[each.name.option] = each.value;
  }
  return keys;
}

std::optional<std::string> digest_of_written(const StreamConfig& stream,
                                             const ParameterName& name) {
  const InputSignal& signal = stream.input.signal;
  if (name.product.empty() && name.option == "scale")
    return digest_of(fmt::format("{}", fmt::join(signal.scale, " ")));
  if (name.product.empty()) {
    const auto radio_keys = stream.input.source->radio_keys();
    if (const auto key = radio_keys.find(name.option); key != radio_keys.end())
      return digest_of(key->second);
    if (name.option != "center_frequency") return std::nullopt;
    const bool is_told = stream.input.sender_tunes && stream.input.sender_tunes->center_frequency;
    if (is_told || stream.input.source->tunes_radio()) return std::nullopt;
    return digest_of(fmt::format("{}", signal.center_frequency));
  }
  const StageUse* use = find_stage(stream.graph, name);
  if (use == nullptr) return std::nullopt;
  const Setting* value = find_child(use->options, name.option);
  if (!name.member.empty()) {
    value = value != nullptr ? find_child(*value, name.member) : nullptr;
    if (value == nullptr) return std::nullopt;
  }
  const auto file = use->files.find(name.option);
  return digest_of(value != nullptr ? flat_text(*value) : "") +
         (file != use->files.end() ? digest_of_file(file->second) : "");
}

std::string digest_of_chain(const StreamConfig& stream, const std::string& product) {
  const Chain& chain = *std::ranges::find(stream.graph.chains, product, &Chain::name);
  std::string text = fmt::format("{} {} {} ", format_shape(chain.frame), chain.overlap,
                                 chain.precision ? real_bytes(*chain.precision) : 0);
  for (const StageUse& use : chain.stages) {
    text += flat_text(use.options);
    for (const auto& [option, file] : use.files) text += digest_of_file(file);
  }
  if (chain.from) return digest_of(text + digest_of_chain(stream, chain.from->text));

  // A sender's frequency is a live parameter, which passes on by itself.
  const InputSignal& signal = stream.input.signal;
  const SenderTunes told = stream.input.sender_tunes.value_or(SenderTunes{});
  if (signal.flags_missing) text += "flag ";
  for (const Axis& axis : signal.channel_axes) text += fmt::format("{}:{} ", axis.name, axis.size);
  return digest_of(fmt::format("{} {} {} {} {} {} {}", text, fmt::join(signal.scale, " "),
                               fmt::join(signal.levels, " "), signal.counts,
                               signal.sample_rate.value(),
                               told.center_frequency ? 0 : signal.center_frequency,
                               !told.sideband && signal.lower_sideband));
}

PlannedStream plan_with(const StreamConfig& stream, const Parameters& parameters) {
  StreamGraph graph = stream.graph;
  if (const std::optional<SenderTunes>& told = stream.input.sender_tunes;
      told && parameters.tuning) {
    if (told->center_frequency) graph.input.center_frequency = parameters.tuning->center_frequency;
    if (told->sideband) graph.input.lower_sideband = parameters.tuning->lower_sideband;
  }
  for (const Override& each : parameters.overrides) apply(each, place_of(stream, each.name), graph);
  for (Chain& chain : graph.chains) {
    for (StageUse& use : chain.stages) {
      if (!use.stage) use.make();
    }
  }
  return plan_stream(graph);
}

}  // namespace spectrad
