#include "daemon/cli/graph_table.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "pipeline/base/text.hpp"

namespace spectrad {
namespace {

bool overlap(Range one, Range other) {
  return std::max(one.first, other.first) < std::min(one.end(), other.end());
}

std::string shape_text(const Edge& edge) {
  std::vector<std::string> sizes;
  for (const Axis& axis : edge.channel_axes) {
    sizes.push_back(axis.name == "channel"
                        ? std::to_string(axis.size)
                        : fmt::format("{}: {}", printable(axis.name), axis.size));
  }
  if (sizes.empty()) sizes.emplace_back("1");
  for (const Count size : edge.shape) sizes.push_back(std::to_string(size));
  return fmt::format("[{}] {}", fmt::join(sizes, ", "), edge.complex ? "complex" : "real");
}

std::string rate_text(const Timing& timing) {
  const std::optional<Count> step = timing.step();
  if (!step) return "1 a segment";
  if (!timing.sample_rate.is_known()) return "1 in " + plural(*step, "sample");
  return fmt::format("{:.4g}/s", timing.aligned_seconds
                                     ? 1 / *timing.aligned_seconds
                                     : timing.sample_rate / static_cast<double>(*step));
}

// The branches that a product's frames go through, from its root on.
std::vector<const Branch*> path_of(const PassGraph& graph, Count product) {
  std::vector<const Branch*> path{&graph.roots[graph.root_of[product]]};
  while (path.back()->is_shared()) {
    path.push_back(&*std::ranges::find_if(path.back()->branches, [product](const Branch& branch) {
      return std::ranges::count(branch.products, product) > 0;
    }));
  }
  return path;
}

}  // namespace

GraphTables::GraphTables(const StreamGraph& graph, const StreamPlan& fitted,
                         const std::vector<DeviceSpec>& devices)
    : graph_(graph),
      fitted_(fitted),
      planned_(plan_stream(graph)),
      passes_(fitted.rings.begin(), fitted.rings.end()) {
  for (const DeviceSpec& device : devices) {
    if (std::ranges::count(kinds_, device.kind) == 0) kinds_.push_back(device.kind);
  }
}

Table GraphTables::of_chain(std::size_t chain) const {
  const Chain& written = graph_.chains[chain];
  Table rows{{"STAGE", "GIVES", "UNIT", "RATE", "RUNS"}};
  std::optional<ProductPlace> before;
  for (const Edge& edge : planned_.products[chain].edges) {
    const ProductPlace place = place_of(chain, edge);
    std::string stage(edge.stage);
    std::string runs;
    if (before) {
      const bool reduces = written.stages[rows.size() - 2].stage->reduces();
      runs = place != before ? "behind a derived ring" : how_it_runs(place, edge, reduces);
    } else if (written.from) {
      stage = "from " + written.from->text;
      const std::optional<ProductPlace>& feed = fitted_.rings[place.ring].feed;
      const bool crosses_ring = feed && fitted_.product(*feed).name == written.from->text;
      runs = crosses_ring ? "through a derived ring" : "in the same task";
    } else {
      stage = "frames";
    }
    rows.push_back({stage, shape_text(edge), printable(edge.unit), rate_text(edge.timing), runs});
    before = place;
  }
  return rows;
}

// A product with no place of its own runs as the beginning of those that come from it.
ProductPlace GraphTables::place_of(std::size_t chain, const Edge& edge) const {
  if (const std::optional<ProductPlace> place = fitted_.find(edge.plan)) return *place;
  const auto consumer = std::ranges::find_if(graph_.chains, [&](const Chain& other) {
    return other.from && other.from->text == graph_.chains[chain].name;
  });
  const std::size_t index = consumer - graph_.chains.begin();
  return place_of(index, planned_.products[index].edges.front());
}

std::string GraphTables::how_it_runs(ProductPlace place, const Edge& edge, bool reduces) const {
  const PassGraph& graph = passes_[place.ring];
  const ProductPlan& plan = graph.plan.products[place.product];
  if (plan.in_slabs()) return "in slabs, which are not fused";
  const std::vector<const Branch*> path = path_of(graph, place.product);
  if (reduces) {
    const Passes& last = path.back()->passes;
    const PlannedPass* fused = last.size() > 1 ? &last[last.size() - 2] : nullptr;
    if (plan.weights) return "with weights";
    if (path.back()->only_folds) return "in one pass with the reductions beside it";
    return fused != nullptr && fused->fusion && fused->fusion->ends_program
               ? fusing_of(*fused, false)
               : "";
  }
  if (edge.steps.first >= std::ssize(plan.per_frame.steps))
    return plan.reduces() ? "on each result" : "";

  std::vector<std::string> notes;
  const auto branch = std::ranges::find_if(path, [&edge](const Branch* each) {
    return overlap(each->steps, {edge.steps.first, 1});
  });
  if ((*branch)->products.size() > 1)
    notes.push_back("once for " + plural(std::ssize((*branch)->products), "product"));
  const Range steps{edge.steps.first - (*branch)->steps.first, edge.steps.count};
  for (const PlannedPass& pass : (*branch)->passes) {
    if (!pass.fusion && pass.why_not_fused.empty()) continue;
    const bool ends_program = pass.transforms() && pass.fusion && pass.fusion->ends_program;
    const Count end = ends_program ? (*branch)->steps.count : pass.steps.end();
    if (!overlap(steps, {pass.steps.first, end - pass.steps.first})) continue;
    notes.push_back(fusing_of(pass, overlap(steps, {pass.steps.end() - 1, 1})));
    break;
  }
  std::erase(notes, "");
  return fmt::format("{}", fmt::join(notes, "; "));
}

// The reason why a pass is not fused stands beside its last stage, such as `fft`.
std::string GraphTables::fusing_of(const PlannedPass& pass, bool is_last_stage) const {
  if (!pass.fusion) return is_last_stage ? fmt::format("not fused: {}", pass.why_not_fused) : "";
  std::vector<std::string> notes;
  for (const DeviceKind kind : kinds_) {
    const char* where = kinds_.size() == 1        ? ""
                        : kind == DeviceKind::cpu ? " on a CPU"
                                                  : " on a GPU";
    const std::string_view why_not = why_not_fused(*pass.fusion, kind);
    if (why_not.empty()) notes.push_back(fmt::format("fused{}", where));
    if (!why_not.empty() && is_last_stage)
      notes.push_back(fmt::format("not fused{}: {}", where, why_not));
  }
  return fmt::format("{}", fmt::join(notes, "; "));
}

}  // namespace spectrad
