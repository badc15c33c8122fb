#include "daemon/io/tcp/tcp_settings.hpp"

#include <fmt/core.h>

#include "config/input_settings.hpp"
#include "config/output_settings.hpp"
#include "daemon/io/tcp/framed_input.hpp"
#include "daemon/io/tcp/tcp_input.hpp"
#include "daemon/io/tcp/tcp_output.hpp"
#include "daemon/io/wire.hpp"
#include "pipeline/base/text.hpp"
#include "pipeline/base/values.hpp"

namespace spectrad {
namespace {

Option input_protocol_option() {
  return {"protocol", value_type::choice({"raw", "framed"}), "raw",
          "With framed, samples come in numbered messages that are acknowledged."};
}

bool is_framed(const Setting& protocol) {
  return as_choice(protocol, input_protocol_option().type.choices) == 1;
}

// An input of any kind may say `protocol: raw`.
bool tolerates_raw_protocol(const Setting& setting) {
  if (setting.key != "protocol") return false;
  if (is_framed(setting))
    setting.refuse("the framed protocol is only for listen and connect inputs");
  return true;
}

InputConfig read_tcp_input(InputReader& reader) {
  const auto source = std::make_shared<TcpSource>();
  source->connects = reader.value().key == "connect";
  source->framed = is_framed(reader.keys().value("protocol"));
  reader.refuse_unless(source->framed, "hole_timeout");
  reader.refuse_unless(source->framed, "token");
  InputConfig input = reader.read_shared_keys();
  source->address =
      source->connects ? as_remote_address(reader.value()) : as_address(reader.value());
  input.source = source;
  return input;
}

std::shared_ptr<const OutputTarget> read_tcp_output(const Options& keys,
                                                    const Description& /*description*/,
                                                    const std::filesystem::path& folder) {
  const auto target = std::make_shared<TcpTarget>();
  target->connects = keys.find("connect") != nullptr;
  target->address = target->connects ? as_remote_address(keys.require("connect"))
                                     : as_address(keys.require("listen"));
  target->raw = sends_raw(keys);
  target->wait_when_slow = waits_when_slow(keys);
  target->access = read_access(keys, folder);
  if (const Setting* keep = keys.find("keep")) {
    if (target->raw)
      keep->refuse(
          "keep needs protocol: framed, since bare payloads have no sample to resume from");
    target->keep_bytes = as_bytes(*keep);
  }
  return target;
}

}  // namespace

std::unique_ptr<Input> TcpSource::open(const InputContext& context) const {
  const std::shared_ptr<const Port> port =
      connects ? nullptr : context.ports.open(address, context.stream);
  if (framed) return take_framed_samples(context, port);
  return connects ? connect_for_samples(context, address) : listen_for_samples(context, port);
}

// A listener's senders stay connected when only its host changes.
std::string TcpSource::terms() const {
  const char* protocol = framed ? "framed" : "raw";
  return connects ? fmt::format("connect {} {}", address.text(), protocol)
                  : fmt::format("listen {} {}", address.port, protocol);
}

std::vector<ListeningAddress> TcpSource::listens_on() const {
  if (connects) return {};
  return {{address}};
}

std::unique_ptr<Output> TcpTarget::open(const OutputContext& context) const {
  return serve_readers(*this, context.description,
                       connects ? nullptr : context.ports.open(address, context.owner),
                       context.threads.next());
}

std::string TcpTarget::terms(const Description& description) const {
  return fmt::format("{} {}", digest_of(access.token),
                     raw ? wire::raw_form(description) : "framed");
}

std::vector<ListeningAddress> TcpTarget::listens_on() const {
  if (connects) return {};
  return {{address}};
}

Kinds tcp_transport() {
  const Option hole_timeout = hole_timeout_option("inputs with protocol: framed");
  const OptionTable listening_input{
      address_option("listen", "The address at which senders of samples connect."),
      input_protocol_option(), hole_timeout, allow_option("listen inputs"),
      token_option(
          "listen inputs with protocol: framed, since bare samples have no place for one")};
  const OptionTable connecting_input{
      address_option("connect", "The address of a server that sends samples."),
      input_protocol_option(), hole_timeout};
  const OptionTable listening_output{
      address_option("listen", "The address at which readers of the results connect."),
      protocol_option(),
      when_slow_option(),
      allow_option(),
      token_option(),
      {"keep", value_type::size(), "",
       "Keeps so much of the latest results for readers that resume after a break."}};
  const OptionTable connecting_output{
      address_option("connect", "The address of a reader that listens for the results."),
      protocol_option(), when_slow_option()};
  return {.inputs = {{.options = listening_input,
                      .read = read_tcp_input,
                      .tolerates = tolerates_raw_protocol},
                     {.options = connecting_input, .read = read_tcp_input}},
          .outputs = {{listening_output, read_tcp_output}, {connecting_output, read_tcp_output}}};
}

}  // namespace spectrad
