#include "daemon/service/deployment.hpp"

#include <algorithm>

#include "config/parameters.hpp"
#include "daemon/service/fit.hpp"

namespace spectrad {
namespace {

using Stream = Deployment::Stream;

Count share_of_cores(Count divisor) {
  return std::max<Count>(2, std::thread::hardware_concurrency() / divisor);
}

void take_input(Stream& stream, const Stream* kept, const Revision& head, Means& means) {
  const StreamConfig& wanted = *stream.config;
  if (kept != nullptr) {
    stream.ring = kept->ring;
    stream.input = kept->input;
    return;
  }
  stream.ring = means.engine.make_ring(wanted.plan.input());
  Ring& ring = stream.ring->ring;
  ring.date_from(wanted.input.start_time);
  const InputContext context{
      stream.name(),
      wanted.input,
      ring,
      means.ingest_threads,
      means.ports,
      [&means, name = stream.name()](const Tuning& tuning) { return means.retune(name, tuning); },
      radio_keys_in(head.parameters->overrides, wanted.input)};
  std::unique_ptr<Input> input = at(wanted.input.place, [&] {
    return means.input_maker ? means.input_maker(stream.name(), wanted.input, ring)
                             : wanted.input.source->open(context);
  });
  stream.input = wanted.input.forward ? wanted.input.forward->open(std::move(input), context)
                                      : std::move(input);
}

// What is new is opened with the description that the next samples will have.
void take_product(Stream& stream, Count product, const Revision& head, const Stream* before,
                  Means& means, SharedByOutputs& shared) {
  const ProductConfig& wanted = stream.config->products[product];
  const std::string& name = wanted.description.product;
  const std::optional<Count> same = before != nullptr ? before->config->find(name) : std::nullopt;
  const std::shared_ptr<const Description>& description = head.product(wanted.place).description;
  stream.views.push_back(same ? before->views[*same]
                              : std::make_shared<View>(*description, means.view_thread.next()));

  std::map<std::string, int> uses;
  for (const OutputConfig& target : wanted.outputs) {
    Deployment::NamedOutput named{product, target.target->identity(), &target};
    if (const int use = ++uses[named.name]; use > 1) named.name += fmt::format(" #{}", use);
    const bool may_go_on =
        same && (target.target->held_samples() == 0 || before->ring == stream.ring);
    for (std::size_t index = 0; may_go_on && index < before->outputs.size(); ++index) {
      const Deployment::NamedOutput& other = before->outputs[index];
      if (other.product == same && other.name == named.name) named.output = other.output;
    }
    if (!named.output) {
      named.opened_with = description;
      named.output = at(target.place, [&] {
        return target.target->open({stream.owner(named),
                                    *description,
                                    means.output_threads,
                                    means.ports,
                                    shared,
                                    stream.config->input.signal,
                                    {stream.ring, &stream.ring->ring}});
      });
    }
    stream.outputs.push_back(std::move(named));
  }
}

template <class Destination>
Receiver receiver_for(Destination& destination) {
  return {[&destination](const DeliveryPointer& delivery) { destination.deliver(delivery); },
          nullptr,
          [&destination](const Description& description, SampleIndex first) {
            destination.switch_to(description, first);
          }};
}

}  // namespace

Means::Means()
    : ingest_threads("ingest", share_of_cores(2)), output_threads("output", share_of_cores(4)) {}

bool Deployment::Stream::has(const NamedOutput& output) const {
  return std::ranges::count(outputs, output.output, &NamedOutput::output) > 0;
}

Deployment::Deployment(Config its_config, const Succession& succession, Means& means,
                       const Deployment* previous)
    : config(std::move(its_config)), hardware(succession.hardware) {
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
    const StreamSuccession& taken = succession.streams[streams.size()];
    Stream& stream = streams.emplace_back(Stream{.config = &wanted, .kept = taken.kept});
    take_input(stream, taken.keeps_ring ? before : nullptr, taken.versions.head(), means);
    for (Count product = 0; product < std::ssize(wanted.products); ++product)
      take_product(stream, product, taken.versions.head(), before, means, shared);
  }
  Count products = 0;
  for (const Stream& stream : streams) products += http ? std::ssize(stream.views) : 0;
  for (const Stream& stream : streams) {
    for (const std::shared_ptr<View>& view : stream.views)
      view->share_with(products, config.http && config.http->keeps_history);
  }
}

const Stream* Deployment::find(const std::string& stream) const {
  const auto found = std::ranges::find(streams, stream, &Stream::name);
  return found != streams.end() ? &*found : nullptr;
}

std::vector<StreamSetup> Deployment::setups(const Succession& succession) const {
  std::vector<StreamSetup> all;
  for (const Stream& stream : streams) {
    const StreamVersions& versions = succession.streams[all.size()].versions;
    StreamSetup& setup =
        all.emplace_back(StreamSetup{versions.revisions, stream.ring, {}, stream.kept});
    for (const RingPlan& ring : setup.plan().rings)
      setup.receivers.emplace_back(ring.products.size());
    const auto receivers_of = [&](Count product) -> StreamSetup::Receivers& {
      const ProductPlace place = stream.config->products[product].place;
      return setup.receivers[place.ring][place.product];
    };
    for (Count product = 0; product < std::ssize(stream.views); ++product)
      receivers_of(product).push_back(receiver_for(*stream.views[product]));
    for (const NamedOutput& named : stream.outputs) {
      Receiver& receiver = receivers_of(named.product).emplace_back(receiver_for(*named.output));
      receiver.forewarn = [&output = *named.output] { output.expect_results(); };
      receiver.opened_with = named.opened_with;
    }
  }
  return all;
}

}  // namespace spectrad
