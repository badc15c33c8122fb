// A stream's live parameters: the values that can change while it runs, with no new worker. They
// are kept apart from the configuration, and laid over it whenever the stream is planned.
#pragma once

#include "config/config.hpp"

namespace spectrad {

// Names one parameter of a stream.
struct ParameterName {
  std::string product;  // Empty for a key of the input.
  std::string stage;    // The name of its kind.
  Count ordinal = 1;    // Among the chain's stages of that kind.
  std::string option;
  std::string member;  // If the option is a map of named values, one of those names.

  std::string target() const;  // As `spectrad set` has it after the stream: "p/multiply#2".
  bool operator==(const ParameterName&) const = default;
};

// A value that `spectrad set` has put in the place of the configuration's.
struct Override {
  ParameterName name;
  std::string value;               // In YAML. If it is empty, the option is left out.
  std::optional<OptionFile> file;  // What the value names, as it was then.
  std::string replaced;            // A digest of the configuration's own value.
  SampleIndex first_sample = 0;
};

struct Parameters {
  std::vector<Override> overrides;  // At most one for each name.
  std::optional<Tuning> tuning;     // If the sender tells it.

  // Takes the override, unless it has one of that name which begins later.
  void add(const Override& newer);
};

// Reads the arguments of `spectrad set`: a target such as "p/kernel" or "input", and one
// "KEY=VALUE". Paths are relative to `folder`. Throws Refusal.
std::vector<Override> read_overrides(const StreamConfig& stream, const std::string& target,
                                     const std::string& assignment,
                                     const std::filesystem::path& folder);

// A digest of what the configuration itself gives. None if it has no such live parameter.
std::optional<std::string> digest_of_written(const StreamConfig& stream, const ParameterName& name);

// A digest of all that the configuration says of a chain's numbers, and of those that it takes.
std::string digest_of_chain(const StreamConfig& stream, const std::string& product);

// Plans the stream's graph with those values. Its rings and tasks have no sizes. It reads no file.
// Throws Refusal.
PlannedStream plan_with(const StreamConfig& stream, const Parameters& parameters);

// The values of those among them that are the source's `radio_keys`.
std::map<std::string, std::string> radio_keys_in(const std::vector<Override>& overrides,
                                                 const InputConfig& input);

}  // namespace spectrad
