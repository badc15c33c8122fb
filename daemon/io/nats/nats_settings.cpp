#include "daemon/io/nats/nats_settings.hpp"

#include <fmt/core.h>

#include "config/input_settings.hpp"
#include "config/output_settings.hpp"
#include "daemon/io/nats/forwarder.hpp"
#include "daemon/io/nats/nats_input.hpp"
#include "daemon/io/nats/nats_output.hpp"
#include "daemon/io/nats/pool_settings.hpp"
#include "pipeline/base/text.hpp"
#include "pipeline/base/values.hpp"

namespace spectrad {
namespace {

InputConfig read_nats_input(InputReader& reader) {
  InputConfig input = reader.read_shared_keys();
  const Options keys = reader.keys();
  for (const std::string key : {"start_time", "when_full"}) {
    if (const Setting* setting = keys.find(key))
      setting->refuse(key + " is only for whoever feeds the pool");
  }
  reader.refuse_unless(keys.find("sample_rate") != nullptr, "piece");
  const auto source = std::make_shared<NatsSource>();
  source->store = read_broker(reader.value(), reader.folder());
  source->piece_seconds = as_duration(keys.value("piece")).count();
  input.source = source;
  return input;
}

std::shared_ptr<const ForwardTarget> read_nats_forward(const Options& keys,
                                                       const std::filesystem::path& folder) {
  const BrokerStore store = read_broker(keys.require("nats"), folder);
  if (store.bytes || store.replicas)
    keys.require("nats").refuse("the queue's size and replicas are set by the pool's input");
  const auto forward = std::make_shared<NatsForward>();
  forward->broker = store.broker;
  return forward;
}

std::shared_ptr<const OutputTarget> read_nats_output(const Options& keys,
                                                     const Description& /*description*/,
                                                     const std::filesystem::path& folder) {
  const auto target = std::make_shared<NatsTarget>();
  target->store = read_broker(keys.require("nats"), folder);
  target->waits = waits_when_slow(keys);
  return target;
}

Option nats_option(std::string_view help) {
  return {.name = "nats", .type = broker_type(), .help = help, .is_required = true};
}

}  // namespace

std::unique_ptr<Input> NatsSource::open(const InputContext& context) const {
  return take_from_queue(context.stream, context.config, context.ring);
}

std::vector<std::string> NatsSource::remarks(const StreamConfig& stream) const {
  return {fmt::format("pieces: {} and {} of overhang, {}", plural(cutting.own, "sample"),
                      cutting.overhang,
                      format_bytes(stream.plan.input().layout.bytes_of(cutting.samples())))};
}

std::unique_ptr<Input> NatsForward::open(std::unique_ptr<Input> input,
                                         const InputContext& context) const {
  return forwarding(std::move(input), context.stream, context.config, broker, context.ring);
}

std::unique_ptr<Output> NatsTarget::open(const OutputContext& context) const {
  return store_in_broker(*this, context.description, context.threads.next());
}

Kinds nats_transport() {
  const OptionTable input{
      nats_option("The broker whose queue this daemon shares with the others of a pool."),
      {.name = "piece",
       .type = value_type::duration(),
       .default_value = "250ms",
       .help = "About how long each piece of the stream in the queue is.",
       .only_for = "nats inputs with a sample_rate"}};
  const OptionTable output{nats_option("The broker that stores the results."), when_slow_option()};
  const OptionTable forward{nats_option("The broker of the pool that computes the products.")};
  return {.inputs = {{.options = input, .read = read_nats_input, .complete_stream = join_pool}},
          .outputs = {{output, read_nats_output}},
          .forwards = {{forward, read_nats_forward}}};
}

}  // namespace spectrad
