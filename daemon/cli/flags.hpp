// Flags as settings, so that the command line and the configuration are read by the same code.
#pragma once

#include <map>
#include <string>

#include "daemon/io/nats/broker_settings.hpp"

namespace spectrad {

class Flags {
 public:
  // Sets `--sample-rate` under its key, `sample_rate`.
  void set(const std::string& key, const std::string& text) { values_[key] = text; }
  void set_default(const std::string& key, const std::string& text) {
    values_.try_emplace(key, text);
  }
  bool has(const std::string& key) const { return values_.contains(key); }
  const std::map<std::string, std::string>& all() const { return values_; }

  Setting get(const std::string& key) const;
  std::optional<std::string> path(const std::string& key) const {
    return has(key) ? std::optional(values_.at(key)) : std::nullopt;
  }

  std::string token() const;  // From --token-file. Empty without it.

  // For an address with so many names, with --nats. None unless it is a broker's.
  std::optional<BrokerAddress> broker(const std::string& address, Count names) const;

  // A map named `name` of those of `keys` that are set, and then `more`.
  Setting map(const std::string& name, const Words& keys, std::vector<Setting> more = {}) const;

  // A whole configuration with one stream of one product. `source` are the input's keys that are
  // not flags.
  Setting configuration(const std::string& stream, std::vector<Setting> source,
                        const std::string& product, std::vector<Setting> outputs) const;

 private:
  std::map<std::string, std::string> values_;
};

// The keys of `input` that have flags.
const Words& input_flag_keys();

std::string flag_name(std::string_view key);
// The key `file` of an input, from a command's arguments.
Setting files_setting(const std::vector<std::string>& names);

Setting text_setting(const std::string& place, const std::string& key, const std::string& text);

}  // namespace spectrad
