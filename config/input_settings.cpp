#include "config/input_settings.hpp"

#include <fmt/format.h>

#include "config/tuning.hpp"
#include "pipeline/base/text.hpp"
#include "pipeline/base/values.hpp"

namespace spectrad {
namespace {

const InputKind& kind_of_input(const Setting& input, const Kinds& kinds) {
  Words known = keys_of(kinds.inputs);
  const Words shared = names_of(shared_input_options());
  known.insert(known.begin() + std::ssize(kinds.inputs), shared.begin(), shared.end());
  return chosen_kind(Keys(input, known), kinds.inputs);
}

// Names the inputs that have that key, as in "file and generator inputs".
std::string inputs_that_take(std::string_view key, const Kinds& kinds) {
  Words phrases;
  Words names;
  for (const InputKind& kind : kinds.inputs) {
    const auto option = std::ranges::find(kind.options, key, &Option::name);
    if (option == kind.options.end()) continue;
    if (option->only_for.empty()) {
      names.push_back(kind.options.front().name);
    } else if (std::ranges::count(phrases, option->only_for) == 0) {
      phrases.push_back(option->only_for);
    }
  }
  if (phrases.empty()) return join_words(names, "and") + " inputs";
  return fmt::format("{}{}{}", fmt::join(phrases, ", and "), names.empty() ? "" : ", and ",
                     join_words(names, "and"));
}

}  // namespace

Timestamp as_timestamp(const Setting& setting) {
  const std::optional<Timestamp> time = Timestamp::parse(setting.text);
  if (!time) setting.expected("a date and time with its zone, such as 2026-12-25T11:00:00Z");
  return *time;
}

const OptionTable& shared_input_options() {
  using namespace value_type;
  static const OptionTable table =
      signal_options() +
      OptionTable{
          {"start_time", text(), "", "The time of sample 0, such as 2026-12-25T11:00:00Z."},
          {"buffer", size(), "", "The size of the ring, in which samples wait for the devices."},
          {"when_full", choice({"wait", "drop"}), "",
           "Whether a full ring makes the sender wait, or has samples dropped as a gap."},
          {"idle_timeout", duration(), "", "Silence for this long degrades the daemon's health."}};
  return table;
}

Option realtime_option() {
  return {"realtime", value_type::flag(), "",
          "Plays the samples at their sample_rate, and not as fast as possible."};
}

Option hole_timeout_option(std::string_view only_for) {
  return {.name = "hole_timeout",
          .type = value_type::duration(),
          .default_value = "5s",
          .help = "How long the input waits for missing samples before it ends the segment.",
          .only_for = only_for};
}

InputReader::InputReader(Setting input, std::filesystem::path folder, const Kinds& kinds)
    : input_(std::move(input)),
      folder_(std::move(folder)),
      kinds_(kinds),
      kind_(kind_of_input(input_, kinds)),
      table_(kind_.options + shared_input_options()) {
  std::erase_if(input_.children, [this](const Setting& child) {
    if (std::ranges::count(table_, child.key, &Option::name) > 0) return false;
    if (is_tolerated(child)) return true;
    child.refuse(fmt::format("{} is only for {}", child.key, inputs_that_take(child.key, kinds_)));
  });
}

bool InputReader::is_tolerated(const Setting& foreign) const {
  return std::ranges::any_of(kinds_.inputs, [&foreign](const InputKind& other) {
    return other.tolerates != nullptr &&
           std::ranges::count(other.options, foreign.key, &Option::name) > 0 &&
           other.tolerates(foreign);
  });
}

const Setting& InputReader::value() const {
  return keys().require(kind_.options.front().name);
}

void InputReader::refuse_unless(bool applies, std::string_view key) const {
  if (const Setting* setting = keys().find(key); setting != nullptr && !applies)
    setting->refuse(fmt::format("{} is only for {}", key, inputs_that_take(key, kinds_)));
}

InputConfig InputReader::read_shared_keys(std::optional<SampleFormat> usual_format) const {
  const Options given = keys();
  InputConfig input{value().place, value().key};
  input.signal = read_signal(given, usual_format && given.find("format") == nullptr
                                        ? *usual_format
                                        : as_format(given.require("format")));
  input.start_time = given.read("start_time", as_timestamp);
  input.drop_when_full = given.find("when_full") != nullptr && given.choice("when_full") == 1;
  input.idle_timeout = given.read("idle_timeout", as_duration);
  input.realtime = given.read("realtime", as_flag).value_or(false);
  if (std::ranges::count(table_, "hole_timeout", &Option::name) > 0)
    input.hole_timeout = as_duration(given.value("hole_timeout"));
  input.access = read_access(given, folder_);
  return input;
}

bool InputConfig::takes_samples_as(const InputConfig& other) const {
  const auto manner = [](const InputConfig& input) {
    return std::tie(input.signal.layout, input.signal.sample_rate, input.signal.flags_missing,
                    input.sender_tunes, input.realtime, input.start_time, input.hole_timeout,
                    input.drop_when_full);
  };
  if (!source->equals(*other.source) || manner(*this) != manner(other)) return false;
  if (!forward || !other.forward) return forward == other.forward;
  return forward->equals(*other.forward) && tuning_of(signal) == tuning_of(other.signal);
}

std::string InputConfig::terms() const {
  const SampleLayout& layout = signal.layout;
  return fmt::format("{} {} {} {}{}", source->terms(), layout.format.full_name(), layout.channels,
                     layout.planar, layout.bins > 1 ? fmt::format(" {}", layout.bins) : "");
}

}  // namespace spectrad
