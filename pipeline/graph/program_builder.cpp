#include "pipeline/graph/program_builder.hpp"

#include <algorithm>
#include <numeric>

namespace spectrad {
namespace {

class ProgramBuilder {
 public:
  ProgramBuilder(Form form, const ProgramPlace& place)
      : form_(std::move(form)), cut_axis_(place.cut_axis), has_dense_input_(place.has_dense_input) {
    open_sweep(natural_order());
  }

  void take(const Step& step) {
    std::visit(*this, step);
    ++steps_taken_;
  }

  void operator()(const step::Detrend& /*unused*/) {
    if (!pending_.empty() || pairs_) next_sweep();
    detrend_ = true;
  }

  void operator()(const step::Apply& apply) {
    if (pending_.size() == Sweep::most_operations) next_sweep();
    pending_.push_back(apply);
    advance(apply);
  }

  void operator()(const UserKernel& kernel) {
    close_sweep(natural_order()).kernel = kernel;
    advance(kernel);
    end_pass(natural_order());
  }

  void operator()(const Routine& routine) {
    // The first pass of a program may be given samples or sums, and a filter's values are not
    // dense.
    const bool is_dense = source_.hop == 0 && (!program_.empty() || has_dense_input_);
    if (!swept().is_copy() || (!is_dense && !routine.reads_any_source)) next_sweep();
    program_.push_back({.source = source_, .steps = {first_step_}, .routine = routine});
    advance(routine);
    end_pass(natural_order());
  }

  void operator()(const step::Pairs& pairs) {
    if (!pending_.empty() || detrend_ || pairs_) next_sweep();
    pairs_ = pairs.pairs;
    advance(pairs);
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
    advance(slice);
  }

  // Values can move between the channels and the frame only while they lie in a dense array.
  void operator()(const step::Reshape& reshape) {
    const bool moves_channels = reshape.channels != ChannelMap{};
    const bool is_dense = source_.hop == 0 && (!program_.empty() || has_dense_input_);
    if (moves_channels ? !is_dense || !swept().is_copy() : !is_plain()) next_sweep();
    advance(reshape);
    if (moves_channels) source_ = form_;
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

    advance(step::Transform{axes, real});
    end_pass(order);
    if (transform.real) (*this)(step::Slice{axes.back(), {0, length / 2 + 1}});
  }

  Program finish() {
    const bool has_folded =
        !program_.empty() && program_.back().routine && program_.back().routine->folds;
    if (!has_folded) close_sweep(natural_order());
    return std::move(program_);
  }

 private:
  void advance(const Step& step) { form_ = form_after(std::move(form_), step); }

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
    source_ = form_;
    pending_.clear();
    pairs_ = {};
    detrend_ = false;
  }

  // The pass that the open sweep would make, if it wrote the axes in that order.
  Pass swept(const std::vector<int>& order) const {
    Pass pass{source_, form_, {first_step_, steps_taken_ - first_step_}};
    pass.output.hop = 0;
    Sweep& sweep = pass.sweep;
    sweep.rank = static_cast<int>(order.size());
    for (int place = 0; place < sweep.rank; ++place) sweep.axes[place] = view_[order[place]];
    // A frame of no axes has one value.
    if (order.empty()) std::tie(sweep.rank, sweep.axes[0].stride) = std::pair(1, 1);
    sweep.detrend = detrend_;
    sweep.crosses = static_cast<bool>(pairs_);
    pass.pairs = pairs_;
    sweep.complex_output = form_.complex;
    for (const auto& [operation, values, live_stage] : pending_) {
      TableView& table = (sweep.operations[sweep.operation_count++] = operation).table;
      for (std::size_t place = 0; place < order.size(); ++place) {
        table.strides[place] = operation.table.strides[order[place]];
      }
      if (cut_axis_) table.plane_stride = operation.table.strides[*cut_axis_];
      pass.tables.push_back(values);
    }
    return pass;
  }

  Pass swept() const { return swept(natural_order()); }

  Pass& close_sweep(const std::vector<int>& order) {
    Pass& pass = program_.emplace_back(swept(order));
    form_.hop = 0;
    first_step_ = steps_taken_;
    return pass;
  }

  // The step in hand has completed the last pass, which has written the axes in that order.
  void end_pass(const std::vector<int>& order) {
    Pass& pass = program_.back();
    pass.output = form_;
    first_step_ = steps_taken_ + 1;
    pass.steps.count = first_step_ - pass.steps.first;
    open_sweep(order);
  }

  void next_sweep() {
    close_sweep(natural_order());
    open_sweep(natural_order());
  }

  Form form_;
  const std::optional<int> cut_axis_;
  const bool has_dense_input_;
  Program program_;
  Count steps_taken_ = 0;

  // The sweep that is open, to which steps are added for as long as it can take them.
  Form source_;
  Count first_step_ = 0;
  std::vector<ViewAxis> view_;
  std::vector<step::Apply> pending_;
  DeviceTable pairs_;
  bool detrend_ = false;
};

}  // namespace

Program build_program(const Recipe& recipe, const ProgramPlace& place) {
  ProgramBuilder builder(recipe.input, place);
  for (const Step& step : recipe.steps) builder.take(step);
  return builder.finish();
}

}  // namespace spectrad
