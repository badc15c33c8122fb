// What a transport tells the rest of the program. A transport is a way for samples to come in or
// for results to go out, and lives in a folder of daemon/io.
//
// It offers kinds of input and output, each with a table of options and a function that reads them.
// That function returns the checked settings as an InputSource or an OutputTarget. These never
// change afterwards, so any thread may use them, and all copies of a configuration share them.
#pragma once

#include <algorithm>
#include <filesystem>
#include <functional>
#include <map>
#include <memory>

#include "config/access.hpp"
#include "config/address.hpp"
#include "pipeline/base/options.hpp"
#include "pipeline/graph/description.hpp"

namespace spectrad {

struct InputConfig;
struct InputSignal;
struct StreamConfig;
class InputReader;

// These are defined in daemon/io. The configuration only passes them along.
class Input;
class Output;
struct InputContext;
struct OutputContext;

// An address that the daemon listens on. The configuration refuses one that is used twice.
struct ListeningAddress {
  Address address;
  bool takes_datagrams = false;
};

// What the settings of every input and output can be asked.
class TransportSettings {
 public:
  virtual ~TransportSettings() = default;

  virtual std::vector<ListeningAddress> listens_on() const { return {}; }
  virtual std::vector<std::filesystem::path> local_sockets() const {
    return {};
  }  // The same, by path.

  // Why they cannot be served on this machine, such as a missing secret. Usually empty.
  virtual std::string obstacle() const { return {}; }

  // For the transport's own code, which knows what its settings are.
  template <class Concrete>
  const Concrete& as() const {
    return dynamic_cast<const Concrete&>(*this);
  }

  // It is here so that derived structs can default theirs.
  bool operator==(const TransportSettings& /*other*/) const { return true; }
};

// Where a stream's samples come from. Derive from `Comparable<YourSource, InputSource>`.
class InputSource : public TransportSettings {
 public:
  // Takes its port or opens its file now, and throws Refusal if it cannot. No samples flow yet.
  virtual std::unique_ptr<Input> open(const InputContext& context) const = 0;

  // A reload keeps a running input only if its settings are equal to the new ones.
  virtual bool equals(const InputSource& other) const = 0;

  // The name of the kind, and whatever else must stay the same for a sender's bytes to go on from
  // one input to the next. A restart hands this text to a later release, so it must not change.
  virtual std::string terms() const = 0;

  // True if, at a reload, it takes up the samples where `before` leaves them. Otherwise the old
  // input ends its segment first. It is asked only if both have the same terms.
  virtual bool continues(const InputSource& before) const { return equals(before); }

  // The named pipes that it reads. A reload must not change how a pipe in use is read.
  virtual std::vector<std::filesystem::path> pipes() const { return {}; }

  // True if a sender has the ring mapped, so that a reload cannot lay out that ring differently.
  virtual bool shares_ring() const { return false; }

  // True if it sends the signal's center_frequency to a radio, so that this is more than a label.
  virtual bool tunes_radio() const { return false; }
  // The keys that `spectrad set` can change in its radio, with their values as they are written.
  virtual std::map<std::string, std::string> radio_keys() const { return {}; }
  // True if its samples are pieces from a pool's queue, which come in any order.
  virtual bool is_pooled() const { return false; }

  // Further lines that `spectrad check` prints about the stream.
  virtual std::vector<std::string> remarks(const StreamConfig& /*stream*/) const { return {}; }
};

// Where a product's results go.
class OutputTarget : public TransportSettings {
 public:
  // Takes its port or creates its file now, and throws Refusal if it cannot. A full or hung disk
  // is not refused, but shows as a problem in the output's status.
  virtual std::unique_ptr<Output> open(const OutputContext& context) const = 0;

  // Tells it from the product's other outputs. A reload keeps a running output whose identity
  // stays the same, and passes the new settings to `Output::revise`. A restart hands this text to
  // a later release, so it must not change.
  virtual std::string identity() const = 0;

  // A connected reader is passed on at a restart only if this text is the same before and after.
  virtual std::string terms(const Description& /*description*/) const { return {}; }

  virtual Access admits() const { return {}; }  // Who may connect to the addresses it listens on.

  // How far behind the products it may still read the stream's own samples. See `Ring::Hold`.
  virtual Count held_samples() const { return 0; }

  // Why it cannot serve a stream of such samples. Usually empty.
  virtual std::string refusal_of(const InputSignal& /*samples*/) const { return {}; }

  virtual bool needs_http() const { return false; }

  // What `spectrad check` prints about it, and any warning that it logs.
  virtual std::string summary() const = 0;
  virtual std::string warning() const { return {}; }
};

// Where a stream's samples go in place of any products. Derive from
// `Comparable<YourTarget, ForwardTarget>`.
class ForwardTarget : public TransportSettings {
 public:
  // Returns an input that behaves as `input` does, and also empties its ring.
  virtual std::unique_ptr<Input> open(std::unique_ptr<Input> input,
                                      const InputContext& context) const = 0;

  virtual bool equals(const ForwardTarget& other) const = 0;
  virtual std::string summary() const = 0;  // It follows the words "forwarded to".
};

// Implements `equals` with the operator == of `Concrete`.
template <class Concrete, class Base>
class Comparable : public Base {
 public:
  bool equals(const Base& other) const final {
    const auto* same = dynamic_cast<const Concrete*>(&other);
    return same != nullptr && *same == static_cast<const Concrete&>(*this);
  }
};

// In each of the three kinds, the first option is the key that chooses the kind, as `listen` does
// in `listen: 7100`. The functions throw Refusal.

struct InputKind {
  OptionTable options;  // Without the keys that every input has.

  // Calls `reader.read_shared_keys`, and gives the result its `source`.
  InputConfig (*read)(InputReader& reader) = nullptr;

  // Optional. Is called once the stream's products are read, and may change the stream. `buffer` is
  // the input's key of that name, or null.
  void (*complete_stream)(StreamConfig& stream, const Setting* buffer) = nullptr;

  // Optional. Is shown each of this kind's keys that stands in an input of another kind, and
  // returns true if it may be ignored there.
  bool (*tolerates)(const Setting& setting) = nullptr;
};

struct OutputKind {
  OptionTable options;
  std::shared_ptr<const OutputTarget> (*read)(const Options& keys, const Description& description,
                                              const std::filesystem::path& folder) = nullptr;
};

struct ForwardKind {
  OptionTable options;
  std::shared_ptr<const ForwardTarget> (*read)(const Options& keys,
                                               const std::filesystem::path& folder) = nullptr;
};

// What one transport offers, or all of them together.
struct Kinds {
  std::vector<InputKind> inputs;
  std::vector<OutputKind> outputs;
  std::vector<ForwardKind> forwards;
};

// The keys of all those kinds, each once. Those that choose a kind come first.
template <class Kind>
Words keys_of(const std::vector<Kind>& kinds) {
  Words keys;
  for (const Kind& kind : kinds) keys.push_back(kind.options.front().name);
  for (const Kind& kind : kinds) {
    for (const Option& option : kind.options) {
      if (std::ranges::count(keys, option.name) == 0) keys.push_back(option.name);
    }
  }
  return keys;
}

// The kind that `keys` chooses. Throws Refusal unless it chooses exactly one.
template <class Kind>
const Kind& chosen_kind(const Keys& keys, const std::vector<Kind>& kinds) {
  Words names = keys_of(kinds);
  names.resize(kinds.size());
  return kinds[std::ranges::find(names, keys.one_of(names).key) - names.begin()];
}

}  // namespace spectrad
