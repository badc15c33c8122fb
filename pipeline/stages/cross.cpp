// `cross`: the products of pairs of channels, or the Stokes parameters of two polarisations.
#include <fmt/core.h>

#include <algorithm>

#include "pipeline/base/text.hpp"
#include "pipeline/base/values.hpp"
#include "pipeline/stages/common/pair_lists.hpp"
#include "pipeline/stages/common/squaring.hpp"

namespace spectrad::stages {
namespace {

constexpr const char* pairs_expected = "stokes, all, or pairs of channels such as [[0, 1]]";

void append(std::vector<double>& pairs, Count first, Count second, Pair::Kind kind) {
  pairs.insert(pairs.end(), {static_cast<double>(first), static_cast<double>(second),
                             static_cast<double>(kind)});
}

class Cross final : public Stage {
 public:
  explicit Cross(const StageOptions& options) : scaling_(read_scaling(options)) {
    const Setting& pairs = options.require("pairs");
    const std::string word = lower_case(pairs.text);
    choice_ = word == "stokes" ? Choice::stokes : word == "all" ? Choice::all : Choice::listed;
    if (choice_ != Choice::listed) return;
    for (const Setting& pair : pairs_in(pairs, pairs_expected)) {
      listed_.emplace_back(as_integer(pair.children[0], 0, limits::channels - 1),
                           as_integer(pair.children[1], 0, limits::channels - 1));
    }
  }

  void lower(Lowering& chain) const override {
    if (std::ranges::count(chain.earlier_stages(), "cross") > 0)
      throw Refusal("is the second, and a chain can have only one");
    Signal& signal = chain.signal();
    const std::vector<AxisState> channel_axes = signal.channel_axes;
    const step::Pairs pairs = choice_ == Choice::stokes ? make_stokes(signal) : make_pairs(signal);
    check_squaring(chain, scaling_);
    chain.add(pairs);
    signal.channel_names.clear();
    finish_squaring(chain, scaling_, channel_axes);
    signal.may_be_negative = true;
  }

 private:
  enum class Choice { listed, all, stokes };

  // The four parameters take the place of the two polarisations. Other axes stay as they are.
  static step::Pairs make_stokes(Signal& signal) {
    std::vector<AxisState>& axes = signal.channel_axes;
    auto found = std::ranges::find_if(axes, [](const AxisState& state) {
      return state.axis.name == "polarization" || state.axis.name == "polarisation";
    });
    if (found == axes.end()) {
      found = std::ranges::find(axes, "channel", [](const auto& state) { return state.axis.name; });
    }
    if (found == axes.end())
      throw Refusal("needs a channel axis named polarization, as in channels: [polarization: 2]");
    if (found->axis.size != 2) {
      throw Refusal(fmt::format("needs two polarisations as 2 channels, and the stream has {}",
                                found->axis.size));
    }
    Count later = 1;
    for (auto state = found + 1; state != axes.end(); ++state) later *= state->axis.size;
    std::vector<double> pairs;
    using Kind = Pair::Kind;
    for (const Kind kind : {Kind::stokes_i, Kind::stokes_q, Kind::stokes_u, Kind::stokes_v}) {
      for (Count place = 0; place < later; ++place) append(pairs, place, later + place, kind);
    }
    *found = {{.name = "stokes", .size = 4, .labels = {"I", "Q", "U", "V"}}};
    return {{2 * later, 4 * later}, {share(std::move(pairs)), DeviceTable::Storage::uint32}, false};
  }

  // The pairs take the place of all the channel axes.
  step::Pairs make_pairs(Signal& signal) const {
    const Count channels = signal.channels();
    const Count count =
        choice_ == Choice::all ? channels * (channels + 1) / 2 : std::ssize(listed_);
    if (count > limits::channels)
      throw Refusal(fmt::format("has {} pairs, and the limit is {}", count, limits::channels));
    const Values& pairs = pairs_.get(channels, [&] { return list_pairs(channels); });
    const std::vector<std::string> names = signal.names_of_channels();
    const auto name_of = [&](Count at) {
      const auto channel = static_cast<Count>((*pairs)[at]);
      return names.empty() ? std::to_string(channel) : names[channel];
    };
    Axis axis{"pair", "", count};
    for (Count pair = 0; pair < count && count <= limits::named_channels; ++pair)
      axis.labels.push_back(fmt::format("{}*{}", name_of(3 * pair), name_of(3 * pair + 1)));
    for (const AxisState& state : signal.channel_axes) {
      if (choice_ == Choice::all) axis.paired.push_back(state.axis);
    }
    signal.channel_axes = {{axis}};
    return {{channels, count},
            {pairs, DeviceTable::Storage::uint32},
            true,
            choice_ == Choice::all,
            signal.integer_bits > 0 && signal.integer_bits <= 8};
  }

  Values list_pairs(Count channels) const {
    std::vector<double> pairs;
    for (Count first = 0; choice_ == Choice::all && first < channels; ++first) {
      for (Count second = first; second < channels; ++second)
        append(pairs, first, second, Pair::Kind::product);
    }
    for (const auto& [first, second] : listed_) {
      if (std::max(first, second) >= channels) {
        throw Refusal(fmt::format("names channel {}, but the stream has {}, counted from 0",
                                  std::max(first, second), plural(channels, "channel")));
      }
      append(pairs, first, second, Pair::Kind::product);
    }
    return share(std::move(pairs));
  }

  Scaling scaling_;
  Choice choice_;
  std::vector<std::pair<Count, Count>> listed_;
  Memo<Count, Values> pairs_;  // By the number of channels.
};

}  // namespace

void add_cross(StageKinds& kinds) {
  kinds.push_back(
      {"cross",
       "Cross-spectra of pairs of channels, or Stokes parameters, in the place of power.",
       {{.name = "pairs",
         .type = value_type::any_of({value_type::choice({"stokes", "all"}), pair_list_type("")},
                                    pairs_expected),
         .help = "Which channels to multiply, with the first of each pair conjugated.",
         .is_required = true},
        scaling_option()},
       maker_of<Cross>()});
}

}  // namespace spectrad::stages
