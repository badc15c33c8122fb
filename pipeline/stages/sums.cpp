// `sum` and `mean`: NumPy's, along axes of the frame or of the channels.
#include <algorithm>

#include "pipeline/stages/common/axes_option.hpp"

namespace spectrad::stages {
namespace {

class SumOverAxes final : public Stage {
 public:
  SumOverAxes(const StageOptions& options, bool is_mean)
      : axes_(read_axes(options)), is_mean_(is_mean) {}

  void lower(Lowering& chain) const override {
    Signal& signal = chain.signal();
    if (signal.quantity == Quantity::decibels)
      chain.remarks().warnings.emplace_back(
          "adding up decibels does not add up powers; put db after sum and mean");
    // The last axis goes first, so that removing it leaves the indices of the others as they are.
    std::vector<AxisPlace> places = chain.find_axes(axes_);
    std::ranges::sort(places, std::greater{}, [](AxisPlace place) {
      return std::pair(!place.is_of_channels, place.index);
    });
    for (const AxisPlace& place : places) {
      std::vector<AxisState>& axes = place.is_of_channels ? signal.channel_axes : signal.axes;
      const AxisState& state = axes[place.index];
      const Count terms = state.axis.size;
      Routine sum = sum_along(signal.grid(),
                              place.index + (place.is_of_channels ? 0 : signal.channel_axes.size()),
                              terms, is_mean_);
      signal.lose_scaling_of(state, is_mean_ ? "mean" : "sum");
      if (state.spectrum) signal.noise_bandwidth.reset();
      if (place.is_of_channels) signal.channel_names.clear();
      axes.erase(axes.begin() + place.index);
      sum.shape = signal.shape();
      chain.add(std::move(sum));
    }
    if (signal.channel_axes.empty()) signal.channel_axes.push_back({{"channel", "", 1}});
  }

 private:
  AxisNames axes_;
  bool is_mean_;
};

}  // namespace

void add_sums(StageKinds& kinds) {
  const OptionTable options{axes_option("The axes to remove; by default all of the frame's.")};
  kinds.push_back(
      {"sum", "The sum along some axes, as numpy.sum.", options, maker_of<SumOverAxes>(false)});
  kinds.push_back(
      {"mean", "The mean along some axes, as numpy.mean.", options, maker_of<SumOverAxes>(true)});
}

}  // namespace spectrad::stages
