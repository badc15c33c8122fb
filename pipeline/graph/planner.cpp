#include "pipeline/graph/planner.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "pipeline/base/text.hpp"
#include "pipeline/graph/number_range.hpp"

namespace spectrad {
namespace {

// A chain that is being planned, and the ring that its frames are read from.
struct Strand {
  Lowering lowering;
  Count ring = 0;
};

std::vector<Axis> plain_axes(const std::vector<AxisState>& states) {
  std::vector<Axis> axes;
  axes.reserve(states.size());
  for (const AxisState& state : states) axes.push_back(state.axis);
  return axes;
}

Edge edge_of(const Lowering& lowering, std::string_view stage, Range steps) {
  const Signal& signal = lowering.signal();
  Edge edge{
      stage, {}, signal.shape(), signal.complex, signal.unit, signal.timing, lowering.plan().name,
      steps};
  for (const AxisState& state : signal.channel_axes)
    edge.channel_axes.push_back({state.axis.name, state.axis.unit, state.axis.size});
  return edge;
}

Description describe(const std::string& stream, const Lowering& lowering) {
  const Signal& signal = lowering.signal();
  const Timing& timing = signal.timing;
  const InputSignal& stream_signal = lowering.stream();
  Description description{
      .stream = stream,
      .product = lowering.plan().name,
      .precision = lowering.precision(),
      .complex = signal.complex,
      .channels = signal.channels(),
      .channel_names = signal.names_of_channels(),
      .axes = plain_axes(signal.axes),
      .unit = signal.unit,
      .sample_rate = timing.sample_rate,
      .hop = timing.hop,
      .noise_bandwidth = signal.noise_bandwidth,
      .has_events = lowering.plan().marks.has_value(),
      .span = timing.span,
      .aligned_seconds = timing.aligned_seconds,
      .channel_axes = plain_axes(signal.channel_axes),
      .has_weights = signal.has_weights,
      .integer_bytes = lowering.integer_bytes(),
      .observation = stream_signal.observation,
      .is_conjugated = stream_signal.lower_sideband || stream_signal.bin_width.value_or(0) < 0};
  if (description.integer_bytes > 0 && std::exchange(description.complex, false))
    description.axes.push_back({.name = "part", .size = 2, .labels = {"real", "imaginary"}});
  if (!timing.aligned_seconds) description.samples_per_result = timing.step();
  description.center_frequency = stream_signal.center_frequency;
  if (const auto& rule = lowering.plan().event_rule; rule && timing.step()) {
    const double wait = 3 * static_cast<double>(*timing.step() + timing.hop) +
                        static_cast<double>(timing.span + rule->shortest_event());
    description.event_delay = static_cast<Count>(std::min(wait, 0x1p56));
  }
  return description;
}

class Planner {
 public:
  explicit Planner(const StreamGraph& graph)
      : graph_(graph),
        planned_{{graph.name, {plan_ring(graph.name, graph.input)}},
                 std::vector<PlannedProduct>(graph.chains.size())},
        strands_(graph.chains.size()),
        is_used_(graph.chains.size()) {
    for (const Chain& chain : graph.chains) {
      if (chain.from) is_used_[source_of(chain)] = true;
    }
  }

  PlannedStream run() && {
    for (std::size_t index = 0; index < graph_.chains.size(); ++index) plan(index);
    return std::move(planned_);
  }

 private:
  std::size_t source_of(const Chain& chain) const {
    const auto found = std::ranges::find(graph_.chains, chain.from->text, &Chain::name);
    if (found != graph_.chains.end()) return found - graph_.chains.begin();
    Words names;
    for (const Chain& other : graph_.chains) names.push_back(other.name);
    chain.from->refuse(fmt::format("from names {}, which is no product of this stream{}",
                                   in_quotes(chain.from->text), suggest(chain.from->text, names)));
  }

  void plan(std::size_t index) {
    if (strands_[index]) return;
    const Chain& chain = graph_.chains[index];
    if (const auto first = std::ranges::find(path_, chain.name); first != path_.end()) {
      chain.from->refuse(fmt::format("from makes a cycle: {} takes {}",
                                     fmt::join(first, path_.end(), " takes "), chain.name));
    }
    path_.push_back(chain.name);
    Strand strand = chain.from ? begin_from_product(chain) : begin_from_samples(chain);
    path_.pop_back();

    PlannedProduct& product = planned_.products[index];
    const Count taken = std::ssize(strand.lowering.plan().per_frame.steps);
    product.edges.push_back(edge_of(strand.lowering, "", {0, taken}));
    for (std::size_t stage = 0; stage < chain.stages.size(); ++stage)
      take_stage(chain, stage, strand, product);
    product.description = describe(graph_.name, strand.lowering);
    product.remarks = strand.lowering.remarks();
    if (!chain.from) {
      if (const auto warning = warn_of_scale(graph_.input, strand.lowering.precision()))
        product.remarks.warnings.push_back(*warning);
    }
    if (chain.has_outputs || !is_used_[index] || strand.lowering.plan().marks)
      product.place = place(strand.ring, finished(strand.lowering, chain));
    strands_[index] = std::move(strand);
  }

  static ProductPlan finished(const Lowering& lowering, const Chain& chain) try {
    return lowering.finished_plan();
  } catch (const Refusal& refusal) {
    throw Refusal(fmt::format("{}: {}{} {}", chain.place,
                              lowering.signal().has_weights ? "with weights, " : "", chain.name,
                              refusal.what()));
  }

  Strand begin_from_spectra(const Chain& chain) const {
    const Count count = Form{chain.frame}.elements();
    const Footprint footprint{count, count - chain.overlap, count * graph_.input.layout.bins};
    Signal spectra = as_spectra(graph_.input);
    if (!chain.frame.empty()) spectra = stacked(std::move(spectra), count, footprint.hop);
    return {{graph_.input,
             std::move(spectra),
             {chain.name, footprint, chain.precision.value_or(Precision::single), chain.may_fuse}}};
  }

  Strand begin_from_samples(const Chain& chain) const {
    if (graph_.input.bin_width) return begin_from_spectra(chain);
    const Count span = Form{chain.frame}.elements();
    const Footprint footprint{span, span - chain.overlap, span};
    return {{graph_.input,
             framed(graph_.input, chain.frame, footprint.hop),
             {chain.name, footprint, chain.precision.value_or(Precision::single), chain.may_fuse}}};
  }

  // The new stages simply go on from the source's frames, within the same task, unless the source
  // has reduced those, or they need several of them or another precision.
  Strand begin_from_product(const Chain& chain) {
    const std::size_t index = source_of(chain);
    plan(index);
    Strand source = *strands_[index];
    const Precision precision = chain.precision.value_or(source.lowering.precision());
    if (source.lowering.earlier_stages().size() + chain.stages.size() > limits::path_stages) {
      chain.from->refuse(fmt::format("there can be at most {} stages from the input to a product",
                                     limits::path_stages));
    }
    if (chain.frame.empty() && !source.lowering.plan().reduces() &&
        precision == source.lowering.precision()) {
      source.lowering.branch(chain.name, chain.may_fuse);
      return source;
    }
    std::optional<ProductPlace>& feed = planned_.products[index].place;
    if (!feed) feed = place(source.ring, finished(source.lowering, graph_.chains[index]));
    try {
      return behind_ring(source.lowering, *feed, chain, precision, chain.frame);
    } catch (const Refusal& refusal) {
      chain.from->refuse(fmt::format("from {}", refusal.what()));
    }
  }

  Strand behind_ring(const Lowering& source, ProductPlace feed, const Chain& chain,
                     Precision precision, const std::vector<Count>& frame) {
    const Timing& timing = source.signal().timing;
    if (timing.frames == all_frames) {
      throw Refusal(
          "would get no results: a reduction of all gives only a segment's last, which is not "
          "passed on; give it a number of frames or a duration");
    }
    Signal frames = as_frames(source.signal());
    const Count values = source.plan().result.elements();
    Footprint footprint{values, values, values};
    if (!frame.empty()) {
      if (timing.aligned_seconds)
        throw Refusal("with a frame needs evenly spaced results, and these are aligned to UTC");
      if (std::ssize(frames.axes) == limits::frame_axes)
        throw Refusal(fmt::format("with a frame would give more than {} axes", limits::frame_axes));
      const Count count = frame.front();
      if (count > limits::frame_samples / values) {
        throw Refusal(
            fmt::format("with that frame is past the limit of {} values", limits::frame_samples));
      }
      frames = stacked(std::move(frames), count, count - chain.overlap);
      footprint = {count * values, (count - chain.overlap) * values, count * values};
    }
    return {
        source.behind_ring(std::move(frames), {chain.name, footprint, precision, chain.may_fuse}),
        ring_fed_by(feed)};
  }

  // A granule of a derived ring is one result, in pairs if it has weights.
  Count ring_fed_by(ProductPlace feed) {
    if (const std::optional<Count> found = planned_.plan.ring_fed_by(feed)) return *found;
    std::vector<RingPlan>& rings = planned_.plan.rings;
    const ProductPlan& source = planned_.plan.product(feed);
    if (source.integer_bytes > 0 && source.weights)
      throw Refusal("cannot take integers with weights; put quantize in the last product");
    const Scalar scalar = source.integer_bytes > 0
                              ? find_integer(8 * source.integer_bytes, true).value()
                          : source.precision == Precision::single ? Scalar::f32
                                                                  : Scalar::f64;
    const Form result = source.result;
    InputSignal results{
        {{scalar, result.complex}, result.channels * (source.weights ? 2 : 1), result.elements()}};
    results.counts = true;
    results.sample_rate = graph_.input.sample_rate;
    rings.emplace_back(plan_ring(graph_.name, results)).feed = feed;
    return std::ssize(rings) - 1;
  }

  ProductPlace place(Count ring, ProductPlan plan) {
    std::vector<ProductPlan>& products = planned_.plan.rings[ring].products;
    products.push_back(std::move(plan));
    return {ring, std::ssize(products) - 1};
  }

  void take_stage(const Chain& chain, std::size_t index, Strand& strand, PlannedProduct& product) {
    const StageUse& use = chain.stages[index];
    try {
      if ((use.stage->reduces() && strand.lowering.plan().reduces()) ||
          (use.stage->reads_series(strand.lowering.signal()) && !strand.lowering.can_give_series()))
        strand = split(chain, strand, product);
      Lowering& lowering = strand.lowering;
      const Count first_step = std::ssize(lowering.plan().per_frame.steps);
      const bool keeps_noise = use.stage->keeps_plain_noise(lowering.signal());
      lowering.begin_stage(
          use.kind->has_live_options() ? fmt::format("{}/{}", chain.name, index) : "",
          index + 1 < chain.stages.size() ? chain.stages[index + 1].kind->name : "");
      use.stage->lower(lowering);
      lowering.end_stage(use.kind->name);
      if (!keeps_noise) lowering.signal().plain_noise.reset();
      const Count added = std::ssize(lowering.plan().per_frame.steps) - first_step;
      product.edges.push_back(
          edge_of(lowering, use.kind->name, {first_step, std::max<Count>(0, added)}));
    } catch (const Refusal& refusal) {
      use.options.refuse(
          fmt::format("stage {}, {}, {}", index + 1, use.kind->name, refusal.what()));
    }
  }

  // The chain so far becomes an internal product, and the rest of it reads that product's results.
  Strand split(const Chain& chain, const Strand& strand, PlannedProduct& product) {
    ProductPlan first = strand.lowering.plan();
    for (Count number = 1; first.name == chain.name || planned_.plan.find(first.name); ++number)
      first.name = fmt::format("{}#{}", chain.name, number);
    for (Edge& edge : product.edges) {
      if (edge.plan == chain.name) edge.plan = first.name;
    }
    Strand rest = behind_ring(strand.lowering, place(strand.ring, std::move(first)), chain,
                              strand.lowering.precision(), {});
    rest.lowering.remarks() = strand.lowering.remarks();
    return rest;
  }

  const StreamGraph& graph_;
  PlannedStream planned_;
  std::vector<std::optional<Strand>> strands_;  // Of each chain that has been planned.
  std::vector<bool> is_used_;                   // Whether another chain comes from it.
  std::vector<std::string> path_;               // The chains that are waiting for their sources.
};

}  // namespace

RingPlan plan_ring(const std::string& stream, const InputSignal& samples) {
  RingPlan plan{stream, samples.layout, samples.sample_rate, samples.offset()};
  plan.levels = samples.levels;
  plan.flags_missing = samples.flags_missing;
  for (Count channel = 0; channel < samples.layout.channels; ++channel)
    plan.gains.push_back(samples.gain(channel));
  return plan;
}

PlannedStream plan_stream(const StreamGraph& graph) {
  PlannedStream planned = Planner(graph).run();
  std::optional<StreamGraph> finer;
  for (std::size_t index = 0; index < graph.chains.size(); ++index) {
    if (graph.chains[index].precision || !planned.products[index].remarks.prefers_double) continue;
    if (!finer) finer = graph;
    finer->chains[index].precision = Precision::dual;
  }
  return finer ? Planner(*finer).run() : std::move(planned);
}

}  // namespace spectrad
