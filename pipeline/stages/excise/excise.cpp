// `excise`: makes missing values of each bin's runs of frames that do not look like noise.
#include <fmt/core.h>

#include <cmath>
#include <numbers>
#include <numeric>

#include "pipeline/base/values.hpp"
#include "pipeline/graph/stage.hpp"
#include "pipeline/stages/excise/arguments.hpp"

namespace spectrad::stages {
namespace {

// The spectral kurtosis of noise is skewed. Pearson's curve of type IV with its first four moments
// fits it, from 24 frames on (Nita and Gary 2010, PASP 122, 595). Each tail gets half of `share`.
std::pair<double, double> kurtosis_limits(double m, double share) {
  const double variance = 4 * m * m / ((m - 1) * (m + 2) * (m + 3));
  const double skew =
      4 * (m + 2) * (m + 3) * std::pow((5 * m - 7) / ((m + 4) * (m + 5)), 2) / (m - 1);
  const double peak = 3 * (m + 2) * (m + 3) * (((m + 98) * m - 185) * m + 78) /
                      ((m - 1) * (m + 4) * (m + 5) * (m + 6) * (m + 7));
  const double r = 6 * (peak - skew - 1) / (2 * peak - 3 * skew - 6);
  const double root = std::sqrt(16 * (r - 1) - skew * (r - 2) * (r - 2));
  const double lean = r * (r - 2) * std::sqrt(skew) / root;
  const double width = std::sqrt(variance) * root / 4;
  const double origin = 1 - (r - 2) * std::sqrt(variance * skew) / 4;

  // With x = origin + width * tan(angle), the density is cos(angle)^r * exp(lean * angle).
  constexpr int steps = 100'000;
  const double likeliest = std::atan(lean / r);
  const double reach = 40 * std::cos(likeliest) / std::sqrt(r);
  const double first = std::max(likeliest - reach, -std::numbers::pi / 2);
  const double step = (std::min(likeliest + reach, std::numbers::pi / 2) - first) / steps;
  std::vector<double> below(steps);
  for (int index = 0; index < steps; ++index) {
    const double angle = first + (index + 0.5) * step;
    below[index] =
        std::exp(r * std::log(std::cos(angle) / std::cos(likeliest)) + lean * (angle - likeliest));
  }
  std::partial_sum(below.begin(), below.end(), below.begin());
  const auto quantile = [&](double part) {
    const auto index = std::ranges::lower_bound(below, part * below.back()) - below.begin();
    return origin + width * std::tan(first + (static_cast<double>(index) + 0.5) * step);
  };
  return {quantile(share / 2), quantile(1 - share / 2)};
}

class Excise final : public Stage {
 public:
  explicit Excise(const StageOptions& options) : excision_{options.integer("frames")} {
    const Setting false_alarm = options.value("false_alarm");
    const double share = as_number(false_alarm);
    if (share < 1e-9 || share > 0.5) false_alarm.expected("a share from 1e-9 to 0.5");
    std::tie(excision_.lowest, excision_.highest) =
        kurtosis_limits(static_cast<double>(excision_.frames), share);
  }

  void lower(Lowering& chain) const override {
    const Signal& signal = chain.signal();
    const bool are_amplitudes = signal.quantity == Quantity::amplitude;
    if (are_amplitudes && !signal.complex) chain.refuse("a spectrum: put fft before it");
    if (!chain.reads_samples() && !are_amplitudes)
      chain.refuse(
          "the spectra of single frames, and these may be averages: put it before the reduction");
    chain.group_frames(excision_.frames);
    if (!are_amplitudes) need_single_powers(chain);
    chain.remarks().how_to_read_less = "fewer frames for excise";
    chain.begin_weights();
    Excision excision = excision_;
    excision.are_powers = signal.quantity == Quantity::power ? 1 : 0;
    chain.add(Routine{.name = "excise",
                      .shape = signal.shape(),
                      .complex = signal.complex,
                      .arguments = pack(excision)});
    chain.remarks().facts.emplace_back(
        "kurtosis kept", fmt::format("{:.6f} to {:.6f}", excision.lowest, excision.highest));
  }

 private:
  // The limits hold only for the power of one complex value. A sum of several has far less spread.
  static void need_single_powers(const Lowering& chain) {
    const Words keep_spread{"shift", "slice", "select", "multiply", "join", "excise"};
    const auto& earlier = chain.earlier_stages();
    const auto last = std::find_if(earlier.rbegin(), earlier.rend(), [&](std::string_view stage) {
      return std::ranges::count(keep_spread, stage) == 0;
    });
    if (last == earlier.rend() || (*last != "power" && *last != "magnitude"))
      chain.refuse("each bin's own power: put it right behind fft or power, before any sum or db");
    chain.need_levels();
  }

  Excision excision_;
};

}  // namespace

void add_excise(StageKinds& kinds) {
  kinds.push_back({"excise",
                   "Leaves each bin's runs of frames out of later sums, where their spectral "
                   "kurtosis is not that of noise.",
                   {{"frames", value_type::integer(32, 65536), "256", "The frames in a run."},
                    {.name = "false_alarm",
                     .type = value_type::number(),
                     .default_value = "0.0027",
                     .help = "The share of runs of pure noise that are left out.",
                     .is_live = true}},
                   maker_of<Excise>()});
}

}  // namespace spectrad::stages
