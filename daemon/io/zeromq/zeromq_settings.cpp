#include "daemon/io/zeromq/zeromq_settings.hpp"

#include <fmt/format.h>

#include "config/input_settings.hpp"
#include "config/output_settings.hpp"
#include "daemon/io/zeromq/zeromq_input.hpp"
#include "daemon/io/zeromq/zeromq_output.hpp"
#include "pipeline/base/text.hpp"
#include "pipeline/base/values.hpp"

namespace spectrad {
namespace {

// An address may be written as ZeroMQ does: "tcp://host:5555", with * for every interface.
Address as_zeromq_address(Setting setting) {
  if (setting.text.starts_with("tcp://")) setting.text.erase(0, 6);
  if (setting.text.starts_with("*:")) setting.text.replace(0, 1, "0.0.0.0");
  return as_address(setting);
}

std::string as_endpoint(const Setting& setting) {
  if (setting.text.starts_with("ipc://")) return as_text(setting);
  const Address address = as_zeromq_address(setting);
  if (address.port == 0 || address.host == "0.0.0.0")
    setting.expected("the sender's address, such as tcp://127.0.0.1:5555");
  return "tcp://" + address.text();
}

InputConfig read_zeromq_input(InputReader& reader) {
  InputConfig input = reader.read_shared_keys();
  const auto source = std::make_shared<ZeroMqSource>();
  source->endpoint = as_endpoint(reader.value());
  source->topic = reader.keys().read("topic", as_text).value_or("");
  input.source = source;
  return input;
}

std::shared_ptr<const OutputTarget> read_zeromq_output(const Options& keys,
                                                       const Description& /*description*/,
                                                       const std::filesystem::path& folder) {
  const auto target = std::make_shared<ZeroMqTarget>();
  target->address = as_zeromq_address(keys.require("zeromq"));
  target->pushes = waits_when_slow(keys);
  target->raw = sends_raw(keys);
  target->tags = keys.flag("tags");
  if (target->tags && !target->raw) keys.require("tags").refuse("tags are only for protocol: raw");
  target->access = read_access(keys, folder);
  if (const Setting* allow = keys.find("allow")) {
    for (const Setting& network : allow->items()) target->allow.push_back(network.text);
  }
  return target;
}

}  // namespace

std::unique_ptr<Input> ZeroMqSource::open(const InputContext& context) const {
  return take_from_zeromq(context.stream, context.config, context.ring, *this);
}

std::unique_ptr<Output> ZeroMqTarget::open(const OutputContext& context) const {
  return serve_zeromq(*this, context.description, context.ports.open(address, context.owner));
}

std::string ZeroMqTarget::identity() const {
  return fmt::format("zeromq {} {}{}{}{}{}", address.text(), pushes ? "push" : "pub",
                     raw ? " raw" : "", tags ? " tags" : "", allow.empty() ? "" : " ",
                     fmt::join(allow, " "));
}

std::string ZeroMqTarget::summary() const {
  return fmt::format("zeromq tcp://{}, which {}", address.text(), pushes ? "pushes" : "publishes");
}

Kinds zeromq_transport() {
  const OptionTable input{
      address_option("zeromq", "The address of a ZeroMQ socket that pushes or publishes samples."),
      {"topic", value_type::text(), "",
       "The topic to subscribe to, if the sender publishes under one."}};
  const OptionTable output{
      address_option("zeromq", "The address at which a ZeroMQ socket offers the results."),
      protocol_option(),
      when_slow_option(),
      allow_option(),
      {"tags", value_type::flag(), "false",
       "Begins each raw message with the header that GNU Radio's Pass Tags expects."}};
  return {.inputs = {{input, read_zeromq_input}}, .outputs = {{output, read_zeromq_output}}};
}

}  // namespace spectrad
