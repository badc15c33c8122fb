// `join`: makes one frequency axis of the subbands, or of a zoom's bands, and of their spectra.
#include <algorithm>
#include <cmath>

#include "pipeline/graph/stage.hpp"

namespace spectrad::stages {
namespace {

// The subbands in the order in which the frequencies of their bins run.
std::vector<Count> in_order_of(const Axis& bins, const Axis& subbands) {
  std::vector<Count> places(subbands.size);
  std::iota(places.begin(), places.end(), 0);
  const double direction =
      bins.value(bins.size - 1) < bins.value(0) || (bins.size == 1 && bins.step < 0) ? -1 : 1;
  std::ranges::stable_sort(places, {},
                           [&](Count place) { return direction * subbands.value(place); });
  return places;
}

// It is even if each subband begins where the last one ends.
Axis joined(const Axis& bins, const Axis& subbands) {
  std::vector<double> values;
  bool is_even = bins.is_even();
  for (Count subband = 0; subband < subbands.size; ++subband) {
    const double expected =
        subbands.value(0) + static_cast<double>(subband * bins.size) * bins.step;
    is_even &= std::abs(subbands.value(subband) - expected) <= 1e-6 * std::abs(bins.step);
    for (Count bin = 0; bin < bins.size; ++bin)
      values.push_back(subbands.value(subband) + bins.value(bin));
  }
  return is_even ? Axis{"frequency", "Hz", std::ssize(values), values.front(), bins.step}
                 : Axis::uneven("frequency", "Hz", std::move(values));
}

class Join final : public Stage {
 public:
  explicit Join(const StageOptions& /*unused*/) {}

  void lower(Lowering& chain) const override {
    Signal& signal = chain.signal();
    std::vector<AxisState>& channel_axes = signal.channel_axes;
    const auto subbands = std::ranges::find_if(channel_axes, [](const AxisState& state) {
      return state.axis.unit == "Hz" && (state.axis.name == "subband" || state.axis.name == "band");
    });
    if (subbands == channel_axes.end())
      throw Refusal(
          "needs an axis named subband and the input's subband_width, or a zoom with a list");
    if (signal.axes.empty() || signal.axes.back().axis.unit != "Hz")
      chain.refuse("a spectrum in Hz along the frame's last axis: put fft before it");
    AxisState& state = signal.axes.back();
    if (state.axis.size > limits::whole_frame_samples / subbands->axis.size)
      chain.refuse("fewer bins in all");
    if (const Count distance = (state.axis.size - state.axis.roll) % state.axis.size;
        distance > 0) {
      chain.add(step::Roll{static_cast<int>(signal.axes.size()) - 1, distance});
      state.roll(distance);
    }

    const std::vector<Count> order = in_order_of(state.axis, subbands->axis);
    Count later = 1;
    for (auto each = subbands + 1; each != channel_axes.end(); ++each) later *= each->axis.size;
    add_copy(chain, order, later);

    // Powers behind it can still be scaled, unless that has to tell the ends of a half spectrum.
    if (state.half()) signal.lose_scaling_of(state, "join");
    state.axis = joined(state.axis, subbands->axis.at(order));
    if (state.spectrum) state.spectrum->half = false;
    state.full = false;
    state.taper = nullptr;
    signal.flat_share.reset();
    signal.channel_names.clear();
    channel_axes.erase(subbands);
    if (channel_axes.empty()) channel_axes.push_back({{"channel", "", 1}});
  }

  bool keeps_plain_noise(const Signal& input) const override {
    return !input.flat_share && !input.axes.empty() && !input.axes.back().half();
  }

 private:
  // From [subbands, later channels, rows, bins] to [later channels, rows, subbands, bins].
  static void add_copy(Lowering& chain, const std::vector<Count>& order, Count later) {
    const Grid grid = chain.signal().grid();
    const Count rows = later * Form{grid.shape}.elements() / grid.shape.back();
    std::vector<double> sources;
    for (Count row = 0; row < rows; ++row) {
      for (const Count subband : order)
        sources.push_back(static_cast<double>(subband * rows + row));
    }
    const ChannelMap map{std::ssize(order) * later, later};
    std::vector<Count> shape = grid.shape;
    shape.back() *= std::ssize(order);
    if (std::ranges::is_sorted(sources)) return chain.add(step::Reshape{shape, map});
    chain.add(gather_rows(grid, map, shape, grid.shape.back(), std::move(sources)));
  }
};

}  // namespace

void add_join(StageKinds& kinds) {
  kinds.push_back({"join",
                   "Makes one frequency axis of the subbands and their spectra.",
                   {},
                   maker_of<Join>()});
}

}  // namespace spectrad::stages
