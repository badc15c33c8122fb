// Reads a stream's `input`. The keys that every input has are read here, and the transport that
// the input names reads its own.
#pragma once

#include "config/config.hpp"
#include "config/signal_settings.hpp"

namespace spectrad {

// The keys that every input has, with those of `signal_options`.
const OptionTable& shared_input_options();

// Keys that only some inputs have, but that mean the same in each. A kind puts them into its table,
// and `read_shared_keys` reads them. For `only_for`, see Option.
Option realtime_option();
Option hole_timeout_option(std::string_view only_for = {});

Timestamp as_timestamp(const Setting& setting);

// The state of reading one `input`, which is passed to `InputKind::read`. All of it throws Refusal.
class InputReader {
 public:
  // Chooses the kind, and checks that the input has no key that is unknown or of another kind.
  // `kinds` has to outlive it.
  InputReader(Setting input, std::filesystem::path folder, const Kinds& kinds);

  const InputKind& kind() const { return kind_; }
  const std::filesystem::path& folder() const { return folder_; }  // Paths are relative to it.

  // These refer to the reader, and last until the next call of `supply`.
  Options keys() const { return {input_, table_}; }
  const Setting& value() const;  // Of the key that chooses the kind, such as the address.

  // Adds a key that the user has left out, and that the source itself knows.
  void supply(Setting setting) { input_.children.push_back(std::move(setting)); }

  // Refuses the key if it is there and `applies` is false, with its option's `only_for`.
  void refuse_unless(bool applies, std::string_view key) const;

  // Reads all but the `source`. Without `usual_format`, the key `format` is required.
  InputConfig read_shared_keys(std::optional<SampleFormat> usual_format = {}) const;

  std::vector<std::string> warnings;

  // Gives a product's `frame`. A source whose samples have a shape replaces it, to supply a default
  // and to refuse a frame that does not fit.
  std::function<Setting(const Keys& product)> frame_of = [](const Keys& product) {
    return product.require("frame");
  };

  // Is called once the products' chains are read, and before they are planned. A source whose
  // layout depends on their frames sets it, and may change both the input and the chains.
  std::function<void(StreamConfig& stream)> fit_to_chains;

 private:
  bool is_tolerated(const Setting& foreign) const;

  Setting input_;
  const std::filesystem::path folder_;
  const Kinds& kinds_;
  const InputKind& kind_;
  const OptionTable table_;
};

}  // namespace spectrad
