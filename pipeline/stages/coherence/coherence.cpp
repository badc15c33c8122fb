// `coherence` and `transfer`: how much of one channel follows from another, and by what factor.
// Both average each pair's two powers and its cross-power, and then divide.
#include <fmt/core.h>

#include "pipeline/base/text.hpp"
#include "pipeline/base/values.hpp"
#include "pipeline/stages/common/levels.hpp"
#include "pipeline/stages/common/pair_lists.hpp"
#include "pipeline/stages/common/reduction_options.hpp"

namespace spectrad::stages {
namespace {

constexpr const char* ratio_pairs_expected = "pairs of channels such as [[0, 1]]";

class SpectralRatio final : public Stage {
 public:
  SpectralRatio(const StageOptions& options, bool is_transfer)
      : length_(read_reduction_length(options)), is_transfer_(is_transfer) {
    const Setting* given = options.find("pairs");
    if (given == nullptr) return;
    for (const Setting& pair : pairs_in(*given, ratio_pairs_expected)) {
      pairs_.emplace_back(as_integer(pair.children[0], 0, limits::channels - 1),
                          as_integer(pair.children[1], 0, limits::channels - 1));
    }
  }

  void lower(Lowering& chain) const override {
    Signal& signal = chain.signal();
    if (!signal.complex || signal.quantity != Quantity::amplitude || !signal.has_spectrum())
      chain.refuse("complex spectra: put it right after fft");
    add_products(chain);
    chain.reduce(Reduction::average, length_);
    if (!is_transfer_ && signal.timing.frames < 2)
      chain.refuse("at least 2 frames, since that of one is always 1");
    chain.add(Routine{.name = "divide_spectra",
                      .shape = signal.shape(),
                      .complex = is_transfer_,
                      .channels = {3, 1},
                      .normalises = true});
    if (!is_transfer_) signal.lose_phase();
    signal.quantity = is_transfer_ ? Quantity::amplitude : Quantity::power;
    signal.unit = is_transfer_ ? "ratio" : "coherence";
    signal.hides_scaling = is_transfer_ ? "transfer" : "coherence";
    signal.noise_bandwidth.reset();
  }

  bool reduces() const override { return true; }

 private:
  // By default, the first channel is paired with each of the others.
  void add_products(Lowering& chain) const {
    Signal& signal = chain.signal();
    const Count channels = signal.channels();
    std::vector<std::pair<Count, Count>> pairs = pairs_;
    for (Count other = 1; pairs_.empty() && other < channels; ++other) pairs.emplace_back(0, other);
    if (pairs.empty()) chain.refuse("at least 2 channels");
    const double offset = common_frequency(chain);
    const std::vector<std::string> names = signal.names_of_channels();
    const auto name_of = [&](Count channel) {
      return names.empty() ? std::to_string(channel) : names[channel];
    };
    const Count count = std::ssize(pairs);
    Axis axis = offset == 0 ? Axis{"pair", "", count}
                            : Axis::uneven("pair", "Hz", std::vector(count, offset));
    std::vector<double> table;
    for (const auto& [first, second] : pairs) {
      if (std::max(first, second) >= channels) {
        throw Refusal(fmt::format("names channel {}, but the stream has {}, counted from 0",
                                  std::max(first, second), plural(channels, "channel")));
      }
      for (const Count number :
           {first, first, Count{0}, second, second, Count{0}, first, second, Count{0}})
        table.push_back(static_cast<double>(number));
      axis.labels.push_back(fmt::format("{}*{}", name_of(first), name_of(second)));
    }
    signal.channel_axes = {{std::move(axis)}};
    signal.channel_names.clear();
    chain.add(step::Pairs{
        {channels, 3 * count}, {share(std::move(table)), DeviceTable::Storage::uint32}, true});
    if (signal.has_weights)
      chain.add(Routine{
          .name = "tie_missing", .shape = signal.shape(), .complex = true, .channels = {3, 3}});
  }

  ReductionLength length_;
  bool is_transfer_;
  std::vector<std::pair<Count, Count>> pairs_;
};

}  // namespace

void add_coherence(StageKinds& kinds) {
  OptionTable length = reduction_options();
  length.front().is_required = false;
  length.front().default_value = "all";
  const OptionTable options =
      OptionTable{{"pairs", pair_list_type(ratio_pairs_expected), "",
                   "Each pair's input and output; by default channel 0 with each of the others."}} +
      length;
  kinds.push_back({"coherence",
                   "The magnitude-squared coherence of pairs of channels, from 0 to 1.", options,
                   maker_of<SpectralRatio>(false)});
  kinds.push_back({"transfer",
                   "The transfer function from the first channel of each pair to the second.",
                   options, maker_of<SpectralRatio>(true)});
}

}  // namespace spectrad::stages
