#include "pipeline/graph/program_builder.hpp"

#include <algorithm>
#include <numeric>

namespace spectrad {
namespace {

class ProgramBuilder {
 public:
  ProgramBuilder(Form form, std::optional<int> cut_axis)
      : form_(std::move(form)), cut_axis_(cut_axis) {
    open_sweep(natural_order());
  }

  void operator()(const step::Detrend& /*unused*/) {
    if (!pending_.empty() || !pairs_.empty()) next_sweep();
    detrend_ = true;
  }

  void operator()(const step::Apply& apply) {
    if (pending_.size() == Sweep::most_operations) next_sweep();
    pending_.push_back(apply);
    form_.take(apply);
  }

  void operator()(const step::Polyphase& polyphase) {
    pending_.push_back(polyphase.weights);
    close_sweep(natural_order()).sweep.taps = polyphase.taps;
    open_sweep(natural_order());
  }

  void operator()(const step::Kernel& kernel) {
    close_sweep(natural_order()).kernel = kernel.code;
    form_.take(kernel);
    open_sweep(natural_order());
  }

  void operator()(const step::Cross& cross) {
    if (!pending_.empty() || detrend_) next_sweep();
    pairs_ = cross.pairs;
    form_.take(cross);
  }

  void operator()(const step::Roll& roll) {
    if (has_table_along(roll.axis) || view_[roll.axis].size != view_[roll.axis].period)
      next_sweep();
    ViewAxis& along = view_[roll.axis];
    along.start = along.source_index((along.size - roll.distance) % along.size);
  }

  void operator()(const step::Slice& slice) {
    // A sweep takes the mean of what its view shows, and a table has no numbers for padding.
    const bool pads = slice.kept.end() > form_.shape[slice.axis];
    if (detrend_ || (pads && has_table_along(slice.axis))) next_sweep();
    ViewAxis& along = view_[slice.axis];
    along.start = along.source_index(slice.kept.first);
    along.size = slice.kept.count;
    for (step::Apply& apply : pending_) {
      TableView& table = apply.operation.table;
      table.first += slice.kept.first * table.strides[slice.axis];
    }
    form_.take(slice);
  }

  void operator()(const step::Reshape& reshape) {
    if (!is_plain()) next_sweep();
    form_.take(reshape);
    lay_out(natural_order());
  }

  // The sweep before a transform moves its axes to the end, where FFT libraries are fastest and
  // need only one stride for the batch. The sweep after it moves them back.
  void operator()(const step::Transform& transform) {
    const std::vector<int>& axes = transform.axes;
    std::vector<int> order = natural_order();
    std::erase_if(order, [&](int axis) { return std::ranges::count(axes, axis) > 0; });
    order.insert(order.end(), axes.begin(), axes.end());

    // For an odd length, cuFFT runs two real arrays as one complex one, and the rounding errors of
    // a loud channel drown its quiet neighbour. So those are transformed as complex, and halved by
    // view.
    const Count length = form_.shape[axes.back()];
    const bool real = transform.real && length % 2 == 0;
    form_.complex = !real;
    Transform& planned = close_sweep(order).transform = {{}, real, transform.inverse};
    for (const int axis : axes) planned.sizes.push_back(form_.shape[axis]);

    form_.take(step::Transform{axes, real});
    open_sweep(order);
    if (transform.real) (*this)(step::Slice{axes.back(), {0, length / 2 + 1}});
  }

  Program finish() {
    close_sweep(natural_order());
    return std::move(program_);
  }

 private:
  std::vector<int> natural_order() const {
    std::vector<int> order(form_.shape.size());
    std::iota(order.begin(), order.end(), 0);
    return order;
  }

  bool has_table_along(int axis) const {
    return std::ranges::any_of(pending_, [axis](const step::Apply& apply) {
      return apply.operation.table.strides[axis] != 0;
    });
  }

  // The sweep so far reads its source straight through, and cares for no element's position.
  bool is_plain() const {
    Count stride = 1;
    for (auto axis = static_cast<int>(view_.size()); axis-- > 0; stride *= view_[axis].size) {
      const ViewAxis& view = view_[axis];
      if (view.start != 0 || view.size > view.period || view.stride != stride ||
          has_table_along(axis)) {
        return false;
      }
    }
    return true;
  }

  // `order` lists the frame's axes as they lie in memory, slowest first.
  void lay_out(const std::vector<int>& order) {
    view_.resize(order.size());
    Count stride = 1;
    for (auto axis = order.rbegin(); axis != order.rend(); ++axis) {
      view_[*axis] = {.size = form_.shape[*axis], .stride = stride, .period = form_.shape[*axis]};
      stride *= form_.shape[*axis];
    }
  }

  void open_sweep(const std::vector<int>& order) {
    lay_out(order);
    pending_.clear();
    pairs_.clear();
    detrend_ = false;
  }

  Pass& close_sweep(const std::vector<int>& order) {
    Pass& pass = program_.emplace_back();
    Sweep& sweep = pass.sweep;
    sweep.rank = static_cast<int>(order.size());
    for (int place = 0; place < sweep.rank; ++place) sweep.axes[place] = view_[order[place]];
    sweep.detrend = detrend_;
    sweep.crosses = !pairs_.empty();
    pass.pairs = pairs_;
    sweep.complex_output = form_.complex;
    for (const auto& [operation, values] : pending_) {
      TableView& table = (sweep.operations[sweep.operation_count++] = operation).table;
      for (int place = 0; place < sweep.rank; ++place) {
        table.strides[place] = operation.table.strides[order[place]];
      }
      if (cut_axis_) table.plane_stride = operation.table.strides[*cut_axis_];
      pass.tables.push_back(values);
    }
    return pass;
  }

  void next_sweep() {
    close_sweep(natural_order());
    open_sweep(natural_order());
  }

  Form form_;
  const std::optional<int> cut_axis_;
  Program program_;
  std::vector<ViewAxis> view_;
  std::vector<step::Apply> pending_;
  std::vector<Pair> pairs_;
  bool detrend_ = false;
};

}  // namespace

Program build_program(const Recipe& recipe, std::optional<int> cut_axis) {
  ProgramBuilder builder(recipe.input, cut_axis);
  for (const Step& step : recipe.steps) std::visit(builder, step);
  return builder.finish();
}

}  // namespace spectrad
