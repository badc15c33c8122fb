// `select`: keeps some of the channels.
#include <fmt/core.h>

#include <algorithm>

#include "pipeline/base/text.hpp"
#include "pipeline/base/values.hpp"
#include "pipeline/graph/stage.hpp"

namespace spectrad::stages {
namespace {

// One axis that has a place for each of the signal's channels, with its name and its frequency.
AxisState flattened_channels(const Signal& signal) {
  const std::vector<double> frequencies = signal.channel_frequencies();
  Axis axis = frequencies.empty() ? Axis{"channel", "", signal.channels()}
                                  : Axis::uneven("channel", "Hz", frequencies);
  axis.labels = signal.names_of_channels();
  return {axis};
}

class Select final : public Stage {
 public:
  explicit Select(const StageOptions& options) : axis_(options.read("axis", as_text)) {
    const Setting& channels = options.require("channels");
    if (channels.items().empty()) channels.expected("one channel or more");
    for (const Setting& channel : channels.items()) wanted_.push_back(as_text(channel));
  }

  void lower(Lowering& chain) const override {
    Signal& signal = chain.signal();
    const Grid grid = signal.grid();
    std::vector<AxisState>& axes = signal.channel_axes;
    if (!axis_ && axes.size() > 1) {
      for (const AxisState& state : axes) signal.lose_scaling_of(state, "select");
      axes = {flattened_channels(signal)};
      signal.channel_names.clear();
    }
    const AxisPlace place = axis_ ? chain.find_axes({*axis_}).front() : AxisPlace{true};
    if (!place.is_of_channels) chain.refuse("a channel axis; slice keeps a part of the frame's");
    AxisState& state = axes[place.index];

    // Each place along the axis stands for this many consecutive channels.
    Count later = 1;
    for (const AxisState& each : std::span(axes).subspan(place.index + 1)) later *= each.axis.size;
    const std::vector<Count> places = places_in(state.axis);
    if (std::ssize(places) > limits::channels / later)
      chain.refuse(fmt::format("a choice of at most {} channels", limits::channels));
    std::vector<double> rows;
    for (const Count each : places) {
      for (Count channel = each * later; channel < (each + 1) * later; ++channel)
        rows.push_back(static_cast<double>(channel));
    }
    const ChannelMap map{state.axis.size * later, std::ssize(rows)};

    const std::vector<std::string> names = std::exchange(signal.channel_names, {});
    for (Count group = 0; group < std::ssize(names); group += map.inputs) {
      for (const double row : rows)
        signal.channel_names.push_back(names[group + static_cast<Count>(row)]);
    }
    signal.lose_scaling_of(state, "select");
    state = {state.axis.at(places)};
    chain.add(gather_rows(grid, map, grid.shape, Form{grid.shape}.elements(), std::move(rows)));
  }

  bool keeps_plain_noise(const Signal& /*input*/) const override { return true; }

 private:
  std::vector<Count> places_in(const Axis& axis) const {
    const std::vector<std::string>& labels = axis.labels;
    std::vector<Count> places;
    for (const std::string& wanted : wanted_) {
      const Count named = std::ranges::find(labels, wanted) - labels.begin();
      const Count names = std::ranges::count(labels, wanted);
      const bool is_number = !wanted.empty() && wanted.size() < 10 &&
                             wanted.find_first_not_of("0123456789") == std::string::npos;
      const Count number = is_number ? std::stoll(wanted) : axis.size;
      if (names > 1 || (names == 1 && number < axis.size && number != named))
        throw Refusal(fmt::format("could take {} for more than one channel; give them other names",
                                  in_quotes(wanted)));
      if (names == 0 && number >= axis.size) {
        throw Refusal(fmt::format(
            "has no {} along {}, which has {}, counted from 0{}", in_quotes(wanted), axis.name,
            axis.size, labels.empty() ? "" : suggest(wanted, Words(labels.begin(), labels.end()))));
      }
      places.push_back(names == 1 ? named : number);
    }
    return places;
  }

  std::vector<std::string> wanted_;
  std::optional<std::string> axis_;
};

}  // namespace

void add_select(StageKinds& kinds) {
  kinds.push_back(
      {"select",
       "Keeps some of the channels, in the order in which they are given.",
       {{.name = "channels",
         .type = value_type::list_of(value_type::text(), "channels, by number or by name"),
         .help = "The channels to keep, or with axis, the places along that axis.",
         .is_required = true},
        {"axis", value_type::text(), "", "The name of a channel axis; the others are kept whole."}},
       maker_of<Select>()});
}

}  // namespace spectrad::stages
