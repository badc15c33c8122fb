// The interface of a stage. The stages themselves are in pipeline/stages, and
// docs/how-to/new-stage.md builds one. They are made and used on the daemon's main thread, and
// never reach a worker.
#pragma once

#include <algorithm>
#include <filesystem>
#include <functional>
#include <map>

#include "pipeline/base/options.hpp"
#include "pipeline/graph/lowering.hpp"

namespace spectrad {

// A stage with its options read. It does not change: a new value of an option makes a new stage.
class Stage {
 public:
  virtual ~Stage() = default;

  // Checks that the stage can take `chain.signal()`, adds the steps that do its work, and changes
  // that signal to describe what it gives. It throws Refusal, with a message that continues the
  // stage's name. It is called again whenever a parameter of its stream changes.
  virtual void lower(Lowering& chain) const = 0;

  // True if `lower` calls `chain.reduce`.
  virtual bool reduces() const { return false; }

  // True if `lower` calls `chain.begin_series` for that input.
  virtual bool reads_series(const Signal& /*input*/) const { return false; }

  // True if `Signal::plain_noise` still holds behind the stage.
  virtual bool keeps_plain_noise(const Signal& /*input*/) const { return false; }
};

using StagePointer = std::shared_ptr<const Stage>;

// The file that an option names, as it was when the option was given.
struct OptionFile {
  std::filesystem::path path;
  Array array;       // For `ValueType::File::array`.
  std::string text;  // For `ValueType::File::text`.

  bool operator==(const OptionFile&) const = default;
};

using OptionFiles = std::map<std::string, OptionFile, std::less<>>;  // By option.

struct StageOptions : Options {
  const OptionFiles& files;
  const std::filesystem::path& folder;  // That relative paths start from.
  const Stage* written;  // If a parameter has been set: the stage as the configuration has it.

  const OptionFile& file(std::string_view option) const { return files.find(option)->second; }
};

struct StageKind {
  std::string_view name;
  std::string_view summary;                               // One sentence.
  OptionTable options;                                    // `name: value` sets the first.
  std::function<StagePointer(const StageOptions&)> make;  // Throws Refusal at the option's place.

  bool has_live_options() const { return std::ranges::any_of(options, &Option::is_live); }
};

using StageKinds = std::vector<StageKind>;

// A `make` for a stage whose constructor reads its options, and then takes `more`.
template <class Kind, class... More>
auto maker_of(More... more) {
  return [more...](const StageOptions& options) {
    return std::make_shared<const Kind>(options, more...);
  };
}

// One item of a product's `stages`.
struct StageUse {
  const StageKind* kind = nullptr;
  Setting options;  // A map.
  OptionFiles files;
  std::filesystem::path folder;
  StagePointer stage;

  StagePointer written;  // The first `stage` that was made.

  // Makes `stage` from the rest.
  void make() {
    stage = kind->make({{options, kind->options}, files, folder, written.get()});
    if (!written) written = stage;
  }
};

// Keeps what a stage has worked out for its last input, such as a window of some size. Planning is
// then quick when only a parameter has changed.
template <class Key, class Value>
class Memo {
 public:
  template <class Make>
  const Value& get(const Key& key, Make make) const {
    if (!kept_ || kept_->first != key) kept_.emplace(key, make());
    return kept_->second;
  }

 private:
  mutable std::optional<std::pair<Key, Value>> kept_;
};

}  // namespace spectrad
