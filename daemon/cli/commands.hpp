// The commands. Each throws Refusal for bad usage or input, and anything else for a failure.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "config/config.hpp"
#include "daemon/cli/flags.hpp"
#include "daemon/cli/wire_reader.hpp"

namespace spectrad {

class Service;

struct ServeHooks {
  std::function<void(const Service&)> on_ready;
  std::function<bool()> should_stop;
  std::function<Config(const Tunings&)>
      read_again;  // With it, the configuration has the say over the log too.
};

void serve(Config config, const ServeHooks& hooks = {});
void check(Config config);
void init(const std::vector<std::string>& recordings, const Flags& flags);
bool doctor();  // True if spectrad can run here.

void print_stages(const std::string& name);  // Empty for all.
void list_radios();
void print_schema(const Kinds& kinds);
void process(const std::vector<std::string>& inputs, const std::string& output, const Flags& flags,
             bool quiet);

struct SendOptions {
  std::vector<std::string> inputs;
  std::string address;
  bool flat_out = false;
  bool repeat = false;
};
void send(const SendOptions& options, const Flags& flags);

struct TailOptions {
  Count channel = 0;
  Count count = 0;  // Results to show, or 0 for no end.
  std::vector<std::string> footer;
};
void tail(WireReader&& reader, const TailOptions& options);

// True if the daemon is serving.
bool status(const Address& address, const std::string& token, bool as_json);

void demo(const Flags& flags);
void bench(const Flags& flags);

}  // namespace spectrad
