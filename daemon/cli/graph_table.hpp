// What `check` prints of a stream's graph: each edge's shape, unit and rate, and how the work of
// each stage is run.
#pragma once

#include "daemon/cli/table.hpp"
#include "daemon/engine/devices.hpp"
#include "pipeline/graph/pass_graph.hpp"
#include "pipeline/graph/planner.hpp"

namespace spectrad {

class GraphTables {
 public:
  // `fitted` is the graph's plan, with its tasks sized for the devices.
  GraphTables(const StreamGraph& graph, const StreamPlan& fitted,
              const std::vector<DeviceSpec>& devices);

  // A row for what one of the graph's chains is given, and one for each of its stages.
  Table of_chain(std::size_t chain) const;

 private:
  ProductPlace place_of(std::size_t chain, const Edge& edge) const;
  std::string how_it_runs(ProductPlace place, const Edge& edge, bool reduces) const;
  std::string fusing_of(const PlannedPass& pass, bool is_last_stage) const;

  const StreamGraph& graph_;
  const StreamPlan& fitted_;
  PlannedStream planned_;
  std::vector<PassGraph> passes_;  // By ring.
  std::vector<DeviceKind> kinds_;
};

}  // namespace spectrad
