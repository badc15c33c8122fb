// `bands`: the power in each of some ranges of frequency.
#include <fmt/core.h>

#include <array>
#include <cmath>
#include <set>

#include "pipeline/base/text.hpp"
#include "pipeline/base/values.hpp"
#include "pipeline/stages/bands/arguments.hpp"
#include "pipeline/stages/common/levels.hpp"
#include "pipeline/stages/common/pair_lists.hpp"

namespace spectrad::stages {
namespace {

constexpr std::size_t most_bands = 4096;
constexpr const char* band_ranges_expected =
    "pairs of frequencies such as [[144MHz, 146MHz]], or a map from names to such pairs";

struct NamedBand {
  std::string name;
  double low = 0;
  double high = 0;
  double centre = 0;
};

std::string in_hertz(double frequency) {
  return format_si(frequency, "Hz", 12);
}

std::vector<NamedBand> as_ranges(const Setting& given) {
  const bool has_names = given.kind == Setting::Kind::map;
  if (given.children.empty()) given.expected(band_ranges_expected);
  if (given.children.size() > most_bands)
    given.refuse(fmt::format("there can be at most {} bands", most_bands));
  std::vector<NamedBand> bands;
  std::set<std::string> names;
  for (const Setting& pair : has_names ? given.children : pairs_in(given, band_ranges_expected)) {
    if (pair.kind != Setting::Kind::list || pair.children.size() != 2)
      pair.expected(band_ranges_expected);
    const double low = as_frequency(pair.children[0]);
    const double high = as_frequency(pair.children[1]);
    if (low >= high) pair.refuse("a band is its lowest frequency and then its highest");
    bands.push_back({has_names ? pair.key : fmt::format("{} to {}", in_hertz(low), in_hertz(high)),
                     low, high, (low + high) / 2});
    if (!names.insert(bands.back().name).second)
      pair.refuse(fmt::format("the band {} is there twice", in_quotes(bands.back().name)));
  }
  return bands;
}

// As IEC 61260-1 has them, in base 10. Band 0 is at 1 kHz, or begins there if `fraction` is even.
NamedBand octave_band(Count fraction, Count number) {
  const auto at = [fraction](double place) {
    return 1000 * std::pow(10, 0.3 * place / static_cast<double>(fraction));
  };
  const double middle = static_cast<double>(number) + (fraction % 2 == 0 ? 0.5 : 0);
  double nominal = at(middle);
  if (fraction <= 3) {
    constexpr std::array preferred{1.0, 1.25, 1.6, 2.0, 2.5, 3.15, 4.0, 5.0, 6.3, 8.0};
    const Count tenths = number * 3 / fraction;
    const Count place = (tenths % 10 + 10) % 10;
    nominal = preferred.at(place) * std::pow(10, 3 + (tenths - place) / 10);
  }
  return {format_si(nominal, "Hz", 3), at(middle - 0.5), at(middle + 0.5), at(middle)};
}

class Bands final : public Stage {
 public:
  explicit Bands(const StageOptions& options)
      : from_(options.read("from", as_frequency)), to_(options.read("to", as_frequency)) {
    if (const Setting& given = options.one_of({"ranges", "octave"}); given.key == "octave") {
      Setting bands = given;
      if (bands.text.starts_with("1/")) bands.text.erase(0, 2);
      fraction_ = std::array{1, 3, 6, 12, 24}.at(as_choice(bands, {"1", "3", "6", "12", "24"}));
    } else {
      if (from_ || to_) given.refuse("from and to go with octave");
      ranges_ = as_ranges(given);
    }
    for (const char* key : {"from", "to"}) {
      if (options.read(key, as_frequency).value_or(1) <= 0)
        options.require(key).expected("above 0 Hz");
    }
  }

  void lower(Lowering& chain) const override {
    Signal& signal = chain.signal();
    const AxisState state = frequency_axis(chain);
    const Axis& axis = state.axis;
    if (signal.quantity != Quantity::power || signal.complex || !signal.unit.ends_with("/Hz"))
      chain.refuse("a power density: put power: density before it, and db behind it");
    if (!axis.is_even()) chain.refuse("evenly spaced frequencies");
    const double offset = common_frequency(chain);
    const auto bin_at = [&](double frequency) {
      return (frequency - offset - axis.start) / axis.step + 0.5;
    };
    const auto frequency_at = [&](double bin) {
      return offset + axis.start + axis.step * (bin - 0.5);
    };

    // The first bin of an even transform is also the one at the other end of its band.
    const double end =
        static_cast<double>(axis.size) + (state.full && axis.size % 2 == 0 ? 0.5 : 0);
    const auto [lowest, highest] = std::minmax({frequency_at(0), frequency_at(end)});
    const double width = std::abs(axis.step);
    Axis made = Axis::uneven("band", "Hz", {});
    std::vector<double> ends;
    for (const NamedBand& band :
         fraction_ == 0 ? ranges_ : octaves(chain, lowest, highest, width)) {
      const auto [first, last] = std::minmax({bin_at(band.low), bin_at(band.high)});
      if (first < -1e-6 || last > end + 1e-6) {
        throw Refusal(
            fmt::format("has the band {}, from {} to {}, but the spectrum reaches from {} to {}",
                        in_quotes(band.name), in_hertz(band.low), in_hertz(band.high),
                        in_hertz(lowest), in_hertz(highest)));
      }
      if (last - first < 1e-5)
        chain.refuse(fmt::format("a wider band than {}", in_quotes(band.name)));
      ends.insert(ends.end(), {std::max(0.0, first), std::min(end, last)});
      made.values.push_back(band.centre - offset);
      made.labels.push_back(band.name);
      made.edges.emplace_back(band.low - offset, band.high - offset);
    }
    const auto lowest_edge =
        std::ranges::min(made.edges, {}, &std::pair<double, double>::first).first;
    const auto highest_edge =
        std::ranges::max(made.edges, {}, &std::pair<double, double>::second).second;
    warn_of_slopes(chain, offset + lowest_edge, offset + highest_edge, "a band");
    made.size = std::ssize(made.values);
    const Count count = made.size;
    signal.axes.back() = {std::move(made)};
    signal.unit.resize(signal.unit.size() - 3);
    signal.noise_bandwidth.reset();
    chain.add(Routine{.name = "bands",
                      .shape = signal.shape(),
                      .arguments = pack(BandSumming{axis.size, axis.roll, count, width}),
                      .tables = {{share(std::move(ends)), DeviceTable::Storage::dual}},
                      .gain = width,
                      .terms = static_cast<double>(axis.size),
                      .mean_arguments = pack(BandSumming{axis.size, axis.roll, count, 0})});
  }

 private:
  // By default, those that lie within the spectrum and are no narrower than a bin.
  std::vector<NamedBand> octaves(Lowering& chain, double lowest, double highest,
                                 double width) const {
    if (!chain.signal().timing.sample_rate.is_known())
      chain.refuse("the stream's sample_rate for octaves");
    std::vector<NamedBand> bands;
    for (Count number = -40 * fraction_; number < 40 * fraction_; ++number) {
      NamedBand band = octave_band(fraction_, number);
      if ((from_ ? band.high > *from_ : band.low >= lowest && band.high - band.low >= width) &&
          (to_ ? band.low < *to_ : band.high <= highest))
        bands.push_back(std::move(band));
    }
    if (bands.empty()) chain.refuse("a spectrum that holds a whole band, between from and to");
    if (bands.front().high - bands.front().low < width) {
      chain.remarks().warnings.push_back(fmt::format(
          "the band at {} is narrower than a bin; a larger frame resolves it", bands.front().name));
    }
    return bands;
  }

  std::vector<NamedBand> ranges_;
  Count fraction_ = 0;  // Of an octave, or 0 for ranges.
  std::optional<double> from_;
  std::optional<double> to_;
};

}  // namespace

void add_bands(StageKinds& kinds) {
  using namespace value_type;
  kinds.push_back(
      {"bands",
       "The power in each band, from a power density.",
       {{"ranges",
         {band_ranges_expected, R"({"type":["array","object"]})"},
         "",
         "Each band's lowest and highest frequency."},
        {"octave",
         {"1, 3, 6, 12 or 24", number().schema, {"1", "3", "6", "12", "24"}},
         "",
         "In place of ranges, the standard bands with so many in an octave."},
        {"from", frequency(), "",
         "A frequency in the lowest of those; by default the first that a bin resolves."},
        {"to", frequency(), "",
         "A frequency in the highest; by default the last that the spectrum holds."}},
       maker_of<Bands>()});
}

}  // namespace spectrad::stages
