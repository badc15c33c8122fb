// The versions of one ring's plan that a worker knows. They differ only in live parameters, and
// each job names the one that it uses. The worker's main thread adds them, and any thread may read
// them.
#pragma once

#include <map>
#include <memory>
#include <mutex>

#include "pipeline/graph/pass_graph.hpp"

namespace spectrad {

class PlanVersions {
 public:
  PlanVersions(Count version, RingPlan plan) { add(version, std::move(plan)); }

  void add(Count version, RingPlan plan) {
    auto graph = std::make_shared<const PassGraph>(std::move(plan));
    const std::scoped_lock lock(mutex_);
    newest_ = graphs_[version] = std::move(graph);
  }

  void forget(Count version) {
    const std::scoped_lock lock(mutex_);
    graphs_.erase(version);
  }

  std::shared_ptr<const PassGraph> at(Count version) const {
    const std::scoped_lock lock(mutex_);
    return graphs_.at(version);
  }

  // The one that was added last.
  std::shared_ptr<const PassGraph> newest() const {
    const std::scoped_lock lock(mutex_);
    return newest_;
  }

 private:
  mutable std::mutex mutex_;
  std::map<Count, std::shared_ptr<const PassGraph>> graphs_;
  std::shared_ptr<const PassGraph> newest_;
};

}  // namespace spectrad
