// `peaks`: the frequencies and levels of the strongest tones.
//
// A tone between two bins makes its peak's neighbours lean: with magnitudes a, b and c, by
// (c - a) / (a + 2b + c). The window's own transform says how far off the tone is for each lean,
// and how much lower its bin reads. So every window is interpolated by its true shape.
#include <fmt/core.h>

#include <cmath>
#include <complex>
#include <numbers>

#include "pipeline/base/text.hpp"
#include "pipeline/graph/program.hpp"
#include "pipeline/stages/common/levels.hpp"
#include "pipeline/stages/peaks/arguments.hpp"

namespace spectrad::stages {
namespace {

// The magnitude that a bin has of a tone that is so many bins away.
class ToneResponse {
 public:
  // Near a tone, sums of neighbouring weights have the same transform as the weights.
  ToneResponse(const Values& taper, Count frame) {
    const Count length = taper ? std::ssize(*taper) : frame;
    const Count together = std::max<Count>(1, frame / 512);
    for (Count first = 0; first < length; first += together) {
      const Count count = std::min(together, length - first);
      const double sum = taper ? std::accumulate(&(*taper)[first], &(*taper)[first] + count, 0.0)
                               : static_cast<double>(count);
      parts_.emplace_back(sum, std::numbers::pi * static_cast<double>(2 * first + count - 1) /
                                   static_cast<double>(frame));
    }
  }

  double operator()(double bins) const {
    std::complex<double> sum;
    for (const auto& [weight, angle] : parts_) sum += weight * std::polar(1.0, angle * bins);
    return std::abs(sum);
  }

 private:
  std::vector<std::pair<double, double>> parts_;
};

struct ToneShape {
  std::vector<double> leans;
  std::vector<double> gains;  // For magnitudes.
  bool is_exact = false;      // Each lean belongs to one offset.
};

ToneShape shape_behind(const Values& taper, Count frame) {
  const ToneResponse response(taper, frame);
  ToneShape shape{.is_exact = true};
  for (Count row = 0; row < PeakSearch::offsets; ++row) {
    const double offset = 0.5 * static_cast<double>(row) / (PeakSearch::offsets - 1);
    const double lower = response(1 + offset);
    const double upper = response(1 - offset);
    const double lean = (upper - lower) / (lower + 2 * response(offset) + upper);
    shape.is_exact &= row == 0 || lean > shape.leans.back();
    shape.leans.push_back(row == 0 ? 0 : std::max(lean, shape.leans.back()));
    shape.gains.push_back(response(0) / response(offset));
  }
  return shape;
}

// Where nothing is known of the bins, a tone is taken to be shared between the two nearest.
ToneShape plain_shape() {
  ToneShape shape{{}, std::vector(PeakSearch::offsets, 1.0)};
  for (Count row = 0; row < PeakSearch::offsets; ++row) {
    const double offset = 0.5 * static_cast<double>(row) / (PeakSearch::offsets - 1);
    shape.leans.push_back(offset / (2 - offset));
  }
  return shape;
}

class Peaks final : public Stage {
 public:
  explicit Peaks(const StageOptions& options) : count_(options.integer("count")) {}

  void lower(Lowering& chain) const override {
    if (!chain.next_stage().empty()) throw Refusal("has to come last");
    need_levels_or_decibels(chain);
    Signal& signal = chain.signal();
    const AxisState state = frequency_axis(chain);
    const Axis& axis = state.axis;
    if (!axis.is_even() || axis.size < 3) chain.refuse("3 or more evenly spaced frequencies");
    if (std::ssize(signal.axes) == limits::frame_axes) chain.refuse("room for one more axis");
    std::vector<double> offsets = signal.channel_frequencies();
    offsets.resize(signal.channels());
    mind_digits(chain, axis, offsets);

    const bool is_linear = signal.quantity != Quantity::decibels;
    const PeakSearch search{
        .bins = axis.size,
        .roll = axis.roll,
        .wraps = state.full ? 1 : 0,
        .count = count_,
        .stretch = std::max<Count>(2 * count_, std::llround(std::sqrt(axis.size))),
        .start = axis.start,
        .step = axis.step,
        .exponent = !is_linear                           ? 0.0
                    : signal.quantity == Quantity::power ? 2
                                                         : 1,
        .none = is_linear ? 0 : decibel_floor};
    const Values table = table_for(shape_of(chain, state), search.exponent);
    const Count stretches = divide_up(axis.size, search.stretch);
    signal.axes.back() = {{"peak", "", count_}};
    signal.axes.push_back({{.name = "measure", .size = 2, .labels = {"frequency", "level"}}});
    std::vector<Count> found = signal.shape();
    found.end()[-2] *= stretches;
    using Storage = DeviceTable::Storage;
    chain.add(
        Routine{.name = "find_peaks",
                .shape = found,
                .arguments = pack(search),
                .tables = {{table, Storage::dual}, {share(std::move(offsets)), Storage::dual}},
                .terms = 4});
    if (stretches > 1)
      chain.add(Routine{.name = "merge_peaks", .shape = signal.shape(), .arguments = pack(search)});
    signal.may_be_negative = true;
  }

 private:
  // Any carrier asks for double precision, so that tuning to another does not change the results'
  // type.
  static void mind_digits(Lowering& chain, const Axis& axis, const std::vector<double>& offsets) {
    const double span = std::abs(axis.step) * static_cast<double>(axis.size);
    const auto [least, most] = std::ranges::minmax(offsets);
    const double largest =
        std::max(std::abs(axis.start + least), std::abs(axis.start + most)) + span;
    const double rounding = largest * 0x1p-24;
    const bool is_coarse = rounding > 0.005 * std::abs(axis.step);
    chain.remarks().prefers_double = is_coarse || largest > 4 * span;
    if (is_coarse && chain.precision() == Precision::single) {
      chain.remarks().warnings.push_back(
          fmt::format("precision: single rounds the frequencies of peaks by up to {}",
                      format_si(rounding, "Hz")));
    }
  }

  ToneShape shape_of(Lowering& chain, const AxisState& state) const {
    const std::optional<Spectrum>& spectrum = state.spectrum;
    const bool has_own_bins =
        spectrum && std::abs(std::abs(state.axis.step * spectrum->source.step) *
                                 static_cast<double>(spectrum->source.size) -
                             1) < 1e-9;
    ToneShape shape =
        has_own_bins
            ? shape_.get({{spectrum->taper}, spectrum->source.size},
                         [&] { return shape_behind(spectrum->taper, spectrum->source.size); })
            : plain_shape();
    if (!shape.is_exact) {
      chain.remarks().warnings.emplace_back(
          "peaks reads a tone's frequency only to half a bin here; right behind window and fft, it "
          "reads it closely");
    }
    return shape;
  }

  // The greatest gain stands at its end.
  static Values table_for(ToneShape shape, double exponent) {
    std::vector<double> table;
    for (double& gain : shape.gains)
      gain = exponent == 0 ? 20 * std::log10(gain) : std::pow(gain, exponent);
    for (Count row = 0; row < PeakSearch::offsets; ++row)
      table.insert(table.end(), {shape.leans[row], shape.gains[row]});
    table.push_back(std::ranges::max(shape.gains));
    return share(std::move(table));
  }

  Count count_;
  Memo<std::pair<DeviceTable, Count>, ToneShape> shape_;
};

}  // namespace

void add_peaks(StageKinds& kinds) {
  kinds.push_back({"peaks",
                   "The frequency and level of the highest local maxima, interpolated, the highest "
                   "first. It comes last.",
                   {{"count", value_type::integer(1, 1024), "1", "How many peaks."}},
                   maker_of<Peaks>()});
}

}  // namespace spectrad::stages
