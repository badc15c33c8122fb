// Packs element-wise steps and views into as few passes over memory as they allow.
#pragma once

#include <vector>

#include "pipeline/plan/program.hpp"

namespace spectrad {

class ProgramBuilder {
 public:
  ProgramBuilder(const std::vector<Count>& shape, bool complex);

  bool complex() const { return complex_; }
  std::vector<Count> shape() const;

  void detrend();
  void weigh(int axis, std::vector<double> weights);
  void apply(Operation operation);
  void roll(int axis, Count distance);
  void slice(int axis, Range kept);
  void transform(const std::vector<int>& axes, bool real);

  Program finish();

 private:
  struct Step {
    Operation operation;
    std::vector<double> weights;
  };

  void add(Step step);
  std::vector<int> natural_order() const;
  void open_sweep(const std::vector<Count>& shape, const std::vector<int>& order);
  void close_sweep(const std::vector<int>& order);
  void next_sweep();

  Program program_;
  std::vector<ViewAxis> view_;
  std::vector<Step> steps_;
  bool detrend_ = false;
  bool complex_;
};

}  // namespace spectrad
