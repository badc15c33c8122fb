// `spectrad init`: a commented configuration to begin with. It is read back before it is printed,
// so the user never gets one that would be refused.
#include <fmt/format.h>

#include <sstream>

#include "config/input_settings.hpp"
#include "config/yaml.hpp"
#include "daemon/cli/commands.hpp"
#include "daemon/cli/starters.hpp"
#include "daemon/cli/summary.hpp"
#include "daemon/io/transports.hpp"
#include "daemon/log/log.hpp"
#include "pipeline/base/text.hpp"
#include "pipeline/base/values.hpp"
#include "pipeline/link/child_process.hpp"

namespace spectrad {
namespace {

// Indents a starter's lines, and puts their comments into a column.
std::string laid_out(std::string_view text, std::size_t indent) {
  constexpr std::size_t comment_column = 36;
  std::istringstream lines{std::string(text)};
  std::string result;
  for (std::string line; std::getline(lines, line);) {
    line.insert(0, indent, ' ');
    const std::size_t tab = line.find('\t');
    result += tab == std::string::npos ? line
                                       : fmt::format("{:<{}}  # {}", line.substr(0, tab),
                                                     comment_column - 2, line.substr(tab + 1));
    result += '\n';
  }
  return result;
}

// Each flag replaces the value of its key, or adds that key.
std::string with_flags(std::string input, const Flags& flags) {
  input.insert(0, "\n");
  for (const Setting& setting : flags.map("input", input_flag_keys()).children) {
    const std::string line = fmt::format("\n{}: {}", setting.key, to_yaml(setting));
    if (const std::size_t start = input.find("\n" + setting.key + ":");
        start != std::string::npos) {
      input.replace(start, input.find('\n', start + 1) - start, line);
    } else {
      input.insert(input.size() - 1, line);
    }
  }
  return input.substr(1);
}

// Paths in a configuration are relative to it, and nobody knows where this one will be saved.
std::string recording_keys(std::vector<std::string> names) {
  for (std::string& name : names) {
    if (name == "-") throw Refusal("a daemon cannot read the standard input; name a file");
    name = std::filesystem::absolute(name).lexically_normal();
  }
  const Setting files = files_setting(names);
  return fmt::format("file: {}\n", to_yaml(names.size() > 1 ? files : files.children.front()));
}

// `input` has the keys where the user has written them, so that a refusal names the flag.
StarterSamples samples_of(const Setting& input, const Flags& flags) {
  InputReader reader(input, {}, all_kinds());
  StarterSamples samples{reader.kind().read(reader).signal};
  if (!flags.has("frame") && reader.keys().find("file") == nullptr) return samples;
  const Setting product = flags.map("the product", {"frame"});
  const Setting frame = reader.frame_of(Keys(product, {"frame"}));
  for (const Setting& size : shape_sizes(frame))
    samples.frame.push_back(as_integer(size, 1, limits::whole_frame_samples));
  if (!flags.has("frame") && samples.frame.size() == 1) samples.frame.clear();
  return samples;
}

Starter starter_for(const Flags& flags, const StarterSamples& samples = {}) {
  const Setting usual = text_setting("", "", samples.frame.size() > 1 ? "images" : "spectrum");
  return starters()[as_choice(flags.has("job") ? flags.get("job") : usual, starter_names())];
}

struct Beginning {
  Starter starter;
  StarterSamples samples;
  std::string input;
};

Beginning from_recordings(const std::vector<std::string>& names, const Flags& flags) {
  std::string input = recording_keys(names);
  const StarterSamples samples =
      samples_of(flags.map("input", input_flag_keys(), {files_setting(names)}), flags);
  const Starter starter = starter_for(flags, samples);
  if (starter.name == "survey") throw Refusal("a survey tunes a radio; give --soapy or --rtl-tcp");
  input =
      fmt::format("# It is read as {}.\n{}", summarise(samples.signal), with_flags(input, flags));
  if (samples.signal.sample_rate.is_known()) {
    input += "realtime: true\tplays it at its own rate. Without this, it goes flat out\n";
  } else if (samples.frame.size() < 2) {
    log::warning(
        "the recording does not tell its rate; without --sample-rate, frequencies are in cycles a "
        "sample");
    input += "# sample_rate: 1MS/s\tthe file does not tell it\n";
  }
  return {starter, samples, input + "# repeat: true\tplays it again and again\n"};
}

Beginning from_live_source(const Flags& flags) {
  const Starter starter = starter_for(flags);
  std::string input(starter.usual_input);
  for (const char* radio : {"soapy", "rtl_tcp"}) {
    if (!flags.has(radio)) continue;
    if (starter.radio_keys.empty())
      throw Refusal(fmt::format("the job {} is not for a radio", starter.name));
    input = fmt::format("{}: {}\n{}", radio, to_yaml(flags.get(radio)), starter.radio_keys);
  }
  // The test signal's tone has to stay within a band that the flags may move.
  if (input.starts_with("generator") && (flags.has("sample_rate") || flags.has("center_frequency")))
    input = "listen: 127.0.0.1:7100\tbare samples over TCP\n" + input.substr(input.find("format:"));
  input = with_flags(input, flags);
  return {starter,
          samples_of(read_yaml_text(laid_out(input, 0), "the command line", "input"), flags),
          input};
}

}  // namespace

void init(const std::vector<std::string>& recordings, const Flags& flags) {
  if (int{!recordings.empty()} + int{flags.has("soapy")} + int{flags.has("rtl_tcp")} > 1)
    throw Refusal("give only one of a recording, --soapy and --rtl-tcp");
  const auto [starter, samples, input] =
      recordings.empty() ? from_live_source(flags) : from_recordings(recordings, flags);
  const auto schema = program_beside_this_one("../share/spectrad/schema.json").lexically_normal();
  const std::string text = fmt::format(
      "# yaml-language-server: $schema={}\n"
      "# {}. Save this as my.yaml, and then:\n"
      "#   spectrad check my.yaml    says what it will give\n"
      "#   spectrad serve my.yaml    runs it, until Ctrl-C\n"
      "{}"
      "streams:\n"
      "  main:\n"
      "    input:\n{}"
      "    products:\n{}",
      printable(schema.native()), starter.summary,
      laid_out("http: 127.0.0.1:9470\tthe live page, /healthz and /metrics", 0), laid_out(input, 6),
      laid_out(starter.products(samples), 6));
  const Config config = read_config(
      read_yaml_text(text, fmt::format("the job {}", starter.name), "the configuration"), {},
      all_kinds());
  for (const std::string& warning : config.warnings) log::warning("{}", warning);
  fmt::print("{}", text);
}

}  // namespace spectrad
