// Checks a chain of stages for shapes and units, without any device, and plans it.
#pragma once

#include <string>
#include <vector>

#include "pipeline/graph/description.hpp"
#include "pipeline/graph/input_signal.hpp"
#include "pipeline/graph/plan.hpp"
#include "pipeline/graph/stage.hpp"

namespace spectrad {

struct Chain {
  std::string name;
  std::vector<Count> frame;
  Count overlap = 0;
  Precision precision = Precision::single;
  std::vector<Stage> stages;
  bool may_fuse = true;
};

// A stage does not fit what comes before it. The message continues the stage's name.
class StageRefusal : public Refusal {
 public:
  StageRefusal(std::size_t index, const std::string& message) : Refusal(message), stage(index) {}
  std::size_t stage;
};

struct PlannedProduct {
  ProductPlan plan;
  Description description;
  std::vector<std::string> warnings;  // What is allowed, but seldom meant.
};

// A plan for the stream, as yet without products or sizes.
RingPlan plan_stream(const std::string& name, const InputSignal& signal);

PlannedProduct plan_product(const std::string& stream, const InputSignal& signal,
                            const Chain& chain);

}  // namespace spectrad
