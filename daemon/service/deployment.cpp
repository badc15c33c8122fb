#include "daemon/service/deployment.hpp"

#include <algorithm>

#include "daemon/service/fit.hpp"

namespace spectrad {
namespace {

using Stream = Deployment::Stream;

Count share_of_cores(Count divisor) {
  return std::max<Count>(2, std::thread::hardware_concurrency() / divisor);
}

bool is_unchanged(const StreamConfig& wanted, Count product, const StreamConfig& before,
                  Count same) {
  return wanted.plan.input().offset == before.plan.input().offset &&
         wanted.plan.input().gains == before.plan.input().gains &&
         wanted.plan.product(wanted.products[product].place) ==
             before.plan.product(before.products[same].place) &&
         wanted.products[product].description == before.products[same].description;
}

// Pieces come in any order, so there is no sample at which a product could change among them.
bool changes_pool(const StreamConfig& wanted, const StreamConfig& before) {
  if (!wanted.input.source->is_pooled()) return false;
  for (Count product = 0; product < std::ssize(wanted.products); ++product) {
    if (!is_unchanged(wanted, product, before, product) ||
        wanted.products[product].outputs.front().target->identity() !=
            before.products[product].outputs.front().target->identity()) {
      return true;
    }
  }
  return false;
}

bool keeps_ring(const StreamConfig& wanted, const Stream* before) {
  return before != nullptr && wanted.input.takes_samples_as(before->config->input) &&
         wanted.plan.input().ring_bytes == before->config->plan.input().ring_bytes &&
         !changes_pool(wanted, *before->config) &&
         (!wanted.input.source->shares_ring() || before->ring->ring.can_serve(wanted.plan.input()));
}

// A stream that names no buffer keeps its ring while that is large enough, since another would
// end its segment. Returns the bytes of the rings that stay.
Count keep_rings(Config& config, const Deployment& previous) {
  Count bytes = 0;
  for (StreamConfig& wanted : config.streams) {
    const Stream* before = previous.find(wanted.plan.name);
    if (before == nullptr || !wanted.input.takes_samples_as(before->config->input)) continue;
    const Count had = before->config->plan.input().ring_bytes;
    if (!wanted.names_buffer && !before->config->names_buffer &&
        had >=
            std::min(wanted.plan.input().ring_bytes, 3 * least_ring_bytes(wanted.plan.input()))) {
      wanted.plan.input().ring_bytes = had;
    }
    if (keeps_ring(wanted, before)) bytes += had;
  }
  return bytes;
}

bool keeps_workers(const Config& config, const Hardware& hardware, const Deployment& previous) {
  const auto is_same = [](const StreamConfig& wanted, const Stream& before) {
    if (wanted.plan != before.config->plan) return false;
    for (Count product = 0; product < std::ssize(wanted.products); ++product) {
      if (!is_unchanged(wanted, product, *before.config, product)) return false;
    }
    return keeps_ring(wanted, &before);
  };
  return hardware == previous.hardware &&
         std::ranges::equal(config.streams, previous.streams, is_same);
}

void take_input(Stream& stream, const Stream* before, Means& means) {
  const StreamConfig& wanted = *stream.config;
  if (keeps_ring(wanted, before)) {
    stream.ring = before->ring;
    stream.input = before->input;
    return;
  }
  stream.ring = means.engine.make_ring(wanted.plan.input());
  Ring& ring = stream.ring->ring;
  ring.date_from(wanted.input.start_time);
  const InputContext context{stream.name(), wanted.input, ring, means.ingest_threads, means.ports};
  std::unique_ptr<Input> input = at(wanted.input.place, [&] {
    return means.input_maker ? means.input_maker(stream.name(), wanted.input, ring)
                             : wanted.input.source->open(context);
  });
  stream.input = wanted.input.forward ? wanted.input.forward->open(std::move(input), context)
                                      : std::move(input);
}

void take_product(Stream& stream, Count product, const Stream* before, Means& means,
                  SharedByOutputs& shared) {
  const ProductConfig& wanted = stream.config->products[product];
  const std::string& name = wanted.description.product;
  const std::optional<Count> same = before != nullptr ? before->config->find(name) : std::nullopt;
  if (same && is_unchanged(*stream.config, product, *before->config, *same))
    stream.kept.insert(name);
  stream.views.push_back(
      same ? before->views[*same]
           : std::make_shared<View>(wanted.description, means.view_thread.next()));

  std::map<std::string, int> uses;
  for (const OutputConfig& target : wanted.outputs) {
    Deployment::NamedOutput named{product, target.target->identity(), &target};
    if (const int use = ++uses[named.name]; use > 1) named.name += fmt::format(" #{}", use);
    for (std::size_t index = 0; same && index < before->outputs.size(); ++index) {
      const Deployment::NamedOutput& other = before->outputs[index];
      if (other.product == same && other.name == named.name) named.output = other.output;
    }
    if (!named.output) {
      named.output = at(target.place, [&] {
        return target.target->open(
            {stream.owner(named), wanted.description, means.output_threads, means.ports, shared});
      });
    }
    stream.outputs.push_back(std::move(named));
  }
}

template <class Destination>
Receiver receiver_for(Destination& destination, const Description& description) {
  return {[&destination](const DeliveryPointer& delivery) { destination.deliver(delivery); },
          nullptr,
          [&destination, description](SampleIndex first) {
            destination.switch_to(description, first);
          }};
}

}  // namespace

Means::Means()
    : ingest_threads("ingest", share_of_cores(2)), output_threads("output", share_of_cores(4)) {}

bool Deployment::Stream::has(const NamedOutput& output) const {
  return std::ranges::count(outputs, output.output, &NamedOutput::output) > 0;
}

Deployment::Deployment(Config its_config, Hardware its_hardware, Means& means,
                       const Deployment* previous)
    : config(std::move(its_config)), hardware(std::move(its_hardware)) {
  if (!config.obstacles.empty()) throw Refusal(config.obstacles.front());
  if (config.http && previous != nullptr && previous->config.http &&
      previous->config.http->address == config.http->address) {
    http = previous->http;
  } else if (config.http) {
    const auto port =
        at(config.http->place, [&] { return means.ports.open(config.http->address, "/"); });
    http = make_http_server(*config.http, port, means.routes, means.http_thread.next());
  }
  SharedByOutputs shared;
  for (const StreamConfig& wanted : config.streams) {
    const Stream* before = previous != nullptr ? previous->find(wanted.plan.name) : nullptr;
    Stream& stream = streams.emplace_back(Stream{&wanted});
    take_input(stream, before, means);
    for (Count product = 0; product < std::ssize(wanted.products); ++product)
      take_product(stream, product, before, means, shared);
  }
}

const Stream* Deployment::find(const std::string& stream) const {
  const auto found = std::ranges::find(streams, stream, &Stream::name);
  return found != streams.end() ? &*found : nullptr;
}

bool Deployment::can_use_workers_of(const Deployment& previous) const {
  return keeps_workers(config, hardware, previous);
}

std::vector<StreamSetup> Deployment::setups() const {
  std::vector<StreamSetup> all;
  for (const Stream& stream : streams) {
    StreamSetup& setup =
        all.emplace_back(StreamSetup{stream.config->plan.input(), stream.ring, {}, stream.kept});
    for (std::size_t product = 0; product < stream.views.size(); ++product) {
      setup.receivers.push_back(
          {receiver_for(*stream.views[product], stream.config->products[product].description)});
    }
    for (const NamedOutput& named : stream.outputs) {
      setup.receivers[named.product]
          .emplace_back(receiver_for(*named.output, stream.description(named)))
          .forewarn = [&output = *named.output] { output.expect_results(); };
    }
  }
  return all;
}

Hardware fit_beside(Config& config, const Deployment& previous) {
  const Count kept_bytes = keep_rings(config, previous);
  Hardware hardware = fit_to_devices(config);
  if (!keeps_workers(config, hardware, previous)) check_host_memory(config, hardware, kept_bytes);
  return hardware;
}

}  // namespace spectrad
