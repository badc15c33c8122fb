// `rebin`: the mean of each so many neighbours along the frame's last axis.
#include <fmt/core.h>

#include "pipeline/graph/stage.hpp"

namespace spectrad::stages {
namespace {

// Each new place lies at the mean of the old ones that it is made of.
Axis rebinned(const Axis& axis, Count factor) {
  const Count size = axis.size / factor;
  const auto terms = static_cast<double>(factor);
  if (axis.is_even() && (axis.roll == 0 || (axis.roll % factor == 0 && axis.size % factor == 0)))
    return {axis.name,         axis.unit,         size, axis.start + axis.step * (terms - 1) / 2,
            axis.step * terms, axis.roll / factor};
  std::vector<double> means(size);
  for (Count place = 0; place < size * factor; ++place)
    means[place / factor] += axis.value(place) / terms;
  return Axis::uneven(axis.name, axis.unit, std::move(means));
}

class Rebin final : public Stage {
 public:
  explicit Rebin(const StageOptions& options) : factor_(options.integer("factor")) {}

  void lower(Lowering& chain) const override {
    Signal& signal = chain.signal();
    if (signal.axes.empty() || signal.axes.back().axis.size < factor_)
      chain.refuse(fmt::format("a last axis of at least {} values", factor_));
    if (factor_ == 1) return;
    AxisState& state = signal.axes.back();
    if (state.axis.roll % factor_ != 0) {
      chain.remarks().warnings.emplace_back(
          "rebin mixes the highest frequencies with the lowest; put shift before it");
    }
    Grid grid = signal.grid();
    const int last = static_cast<int>(grid.shape.size()) - 1;
    const Count remainder = grid.shape.back() % factor_;
    if (remainder > 0) chain.add(step::Slice{last, {0, grid.shape.back() -= remainder}});
    chain.add(sum_along(grid, grid.channel_sizes.size() + last, factor_, true));

    signal.lose_scaling_of(state, "rebin");
    state.axis = rebinned(state.axis, factor_);
    state.taper = nullptr;
    state.full = state.full && remainder == 0;
  }

 private:
  Count factor_;
};

}  // namespace

void add_rebin(StageKinds& kinds) {
  kinds.push_back({"rebin",
                   "The mean of each so many neighbours along the last axis.",
                   {{.name = "factor",
                     .type = value_type::integer(1, limits::whole_frame_samples),
                     .help = "How many values make one; a remainder at the end is left out.",
                     .is_required = true}},
                   maker_of<Rebin>()});
}

}  // namespace spectrad::stages
