#include "pipeline/plan/program_builder.hpp"

#include <algorithm>
#include <functional>
#include <numeric>

namespace spectrad {

Count Transform::points() const {
  return std::accumulate(sizes.begin(), sizes.end(), Count{1}, std::multiplies{});
}

Count Transform::bins() const {
  return real ? points() / sizes.back() * (sizes.back() / 2 + 1) : points();
}

ProgramBuilder::ProgramBuilder(const std::vector<Count>& shape, bool complex)
    : view_(shape.size()), complex_(complex) {
  open_sweep(shape, natural_order());
}

std::vector<Count> ProgramBuilder::shape() const {
  std::vector<Count> sizes(view_.size());
  std::ranges::transform(view_, sizes.begin(), &ViewAxis::size);
  return sizes;
}

void ProgramBuilder::detrend() {
  if (!steps_.empty()) next_sweep();
  detrend_ = true;
}

void ProgramBuilder::weigh(int axis, std::vector<double> weights) {
  add({{.kind = Operation::Kind::weigh, .axis = axis}, std::move(weights)});
}

void ProgramBuilder::apply(Operation operation) {
  add({operation, {}});
  if (operation.kind == Operation::Kind::magnitude || operation.kind == Operation::Kind::power) {
    complex_ = false;
  }
}

void ProgramBuilder::roll(int axis, Count distance) {
  ViewAxis& along = view_[axis];
  const Count new_first = (along.size - distance) % along.size;
  along.start = along.source_index(new_first);
  for (auto& [operation, weights] : steps_) {
    if (!weights.empty() && operation.axis == axis) {
      std::rotate(weights.begin(), weights.begin() + new_first, weights.end());
    }
  }
}

void ProgramBuilder::slice(int axis, Range kept) {
  // A sweep takes the mean of what its view shows, and that has to be the whole frame.
  if (detrend_) next_sweep();
  view_[axis].start = view_[axis].source_index(kept.first);
  view_[axis].size = kept.count;
  for (auto& [operation, weights] : steps_) {
    if (!weights.empty() && operation.axis == axis) {
      weights = {weights.begin() + kept.first, weights.begin() + kept.end()};
    }
  }
}

// The sweep before a transform moves its axes to the end, where FFT libraries are fastest and
// need only one stride for the batch. The sweep after it moves them back.
void ProgramBuilder::transform(const std::vector<int>& axes, bool real) {
  std::vector<int> order = natural_order();
  std::erase_if(order, [&](int axis) { return std::ranges::count(axes, axis) > 0; });
  order.insert(order.end(), axes.begin(), axes.end());

  std::vector<Count> sizes = shape();
  // For an odd length, cuFFT runs two real arrays as one complex one, and the rounding errors of a
  // loud channel drown its quiet neighbour. So those are transformed as complex, and halved by
  // view.
  const Count length = sizes[axes.back()];
  complex_ = !real || length % 2 == 1;
  close_sweep(order);
  Transform& planned = program_.back().transform;
  planned.real = !complex_;
  for (const int axis : axes) planned.sizes.push_back(sizes[axis]);

  if (planned.real) sizes[axes.back()] = length / 2 + 1;
  complex_ = true;
  open_sweep(sizes, order);
  if (real) slice(axes.back(), {0, length / 2 + 1});
}

Program ProgramBuilder::finish() {
  close_sweep(natural_order());
  return std::move(program_);
}

void ProgramBuilder::add(Step step) {
  if (steps_.size() == Sweep::most_operations) next_sweep();
  steps_.push_back(std::move(step));
}

std::vector<int> ProgramBuilder::natural_order() const {
  std::vector<int> order(view_.size());
  std::iota(order.begin(), order.end(), 0);
  return order;
}

// `order` lists the frame's axes as they lie in memory, slowest first.
void ProgramBuilder::open_sweep(const std::vector<Count>& shape, const std::vector<int>& order) {
  Count stride = 1;
  for (auto axis = order.rbegin(); axis != order.rend(); ++axis) {
    view_[*axis] = {.size = shape[*axis], .stride = stride, .period = shape[*axis]};
    stride *= shape[*axis];
  }
  steps_.clear();
  detrend_ = false;
}

void ProgramBuilder::close_sweep(const std::vector<int>& order) {
  Pass& pass = program_.emplace_back();
  Sweep& sweep = pass.sweep;
  sweep.rank = static_cast<int>(order.size());
  for (int place = 0; place < sweep.rank; ++place) sweep.axes[place] = view_[order[place]];
  sweep.detrend = detrend_;
  sweep.complex_output = complex_;
  for (auto& [operation, weights] : steps_) {
    operation.axis = static_cast<int>(std::ranges::find(order, operation.axis) - order.begin());
    operation.weights = std::ssize(pass.weights);
    pass.weights.insert(pass.weights.end(), weights.begin(), weights.end());
    sweep.operations[sweep.operation_count++] = operation;
  }
}

void ProgramBuilder::next_sweep() {
  close_sweep(natural_order());
  open_sweep(shape(), natural_order());
}

}  // namespace spectrad
