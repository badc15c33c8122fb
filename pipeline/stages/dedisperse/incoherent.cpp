#include "pipeline/stages/dedisperse/incoherent.hpp"

#include <fmt/core.h>

#include <bit>

#include "pipeline/base/text.hpp"
#include "pipeline/stages/common/dispersion.hpp"
#include "pipeline/stages/common/levels.hpp"
#include "pipeline/stages/dedisperse/tree.hpp"

namespace spectrad::stages {
namespace {

constexpr std::uint64_t thinnest = 64;

// A pulse is smeared within a bin by about its sweep over the number of bins. Trials need be no
// closer than that, or than one spectrum, and cells can be a quarter as long as it. The key is
// the thinning.
std::map<Count, std::vector<double>> space_trials(double from, double to,
                                                  std::span<const double> delays) {
  const double sweep = std::ranges::max(delays);
  std::map<Count, std::vector<double>> trials;
  for (double dm = from; true;) {
    const double smear = std::max(1.0, dm * sweep / static_cast<double>(delays.size()));
    const auto thinning = std::clamp<std::uint64_t>(
        std::bit_floor(static_cast<std::uint64_t>(smear / 4)), 1, thinnest);
    trials[static_cast<Count>(thinning)].push_back(dm);
    if (dm == to) return trials;
    dm += smear / sweep;
    if (dm > to - 1e-3 / sweep) dm = to;
  }
}

IncoherentDedisperser::Planned plan_sums(const Trials& trials, const std::vector<double>& delays,
                                         Count spectrum_samples) {
  IncoherentDedisperser::Planned planned;
  Trees trees{std::ssize(delays), 0, spectrum_samples};
  std::vector<double> rows;
  std::vector<double> shapes;
  Count length = 1;
  Count additions = 0;
  for (const auto& [thinning, dms] :
       trials.is_range ? space_trials(trials.dms.front(), trials.dms.back(), delays)
                       : std::map<Count, std::vector<double>>{{1, trials.dms}}) {
    const Tree tree =
        plan_tree(delays, dms, thinning, trials.is_range ? Tracks::shared : Tracks::exact);
    const TreeShape& shape = tree.shape;
    for (const Count number : {thinning, shape.trials, shape.reach, shape.chunk, shape.levels})
      shapes.push_back(static_cast<double>(number));
    Count most_rows = thinning > 1 ? trees.bins : 0;
    for (const std::vector<TreeRow>& level : tree.levels) {
      for (const TreeRow& row : level) {
        for (const std::uint32_t number : {row.left, row.right, row.shift, row.first, row.last})
          rows.push_back(number);
      }
      additions += std::ssize(level) / thinning;
      if (&level == &tree.levels.back()) break;
      shapes.push_back(static_cast<double>(level.size()));
      most_rows = std::max(most_rows, std::ssize(level));
    }
    trees.buffer_values = std::max(trees.buffer_values, most_rows * (shape.chunk + shape.reach));
    length = std::max(length, thinning * (shape.reach + 2) - 1);
    for (const double dm : dms) planned.sums.thinning[planned.dms.emplace_back(dm)] = thinning;
  }
  trees.trials = std::ssize(planned.dms);
  planned.work = divide_up(additions, trees.bins);
  planned.routine = {.name = "tree_sums",
                     .shape = {1},
                     .channels = {trees.bins, trees.trials},
                     .arguments = pack(trees),
                     .tables = {{share(std::move(rows)), DeviceTable::Storage::uint32},
                                {share(std::move(shapes)), DeviceTable::Storage::host}},
                     .reads_any_source = true,  // It is given a filter's run, which is not dense.
                     .filter = {1, length},
                     .terms = static_cast<double>(trees.bins)};
  return planned;
}

std::vector<double> sky_frequencies(const Lowering& chain) {
  const Signal& signal = chain.signal();
  if (signal.axes.size() != 1 || signal.axes.front().axis.unit != "Hz" ||
      signal.axes.front().axis.size < 2)
    chain.refuse("spectra with one axis of frequency, as fft and power give");
  if (!signal.timing.sample_rate.is_known()) chain.refuse("the stream's sample_rate");
  const Axis& axis = signal.axes.front().axis;
  std::vector<double> frequencies(axis.size, common_frequency(chain));
  for (Count bin = 0; bin < axis.size; ++bin) frequencies[bin] += axis.value(bin);
  if (std::ranges::min(frequencies) <= 0)
    chain.refuse("frequencies above 0 Hz: give the stream's center_frequency");
  return frequencies;
}

}  // namespace

void IncoherentDedisperser::lower(Lowering& chain, const Trials& trials) const {
  Signal& signal = chain.signal();
  std::vector<double> delays = sky_frequencies(chain);
  const auto [low, high] = std::ranges::minmax(delays);
  const Count spectrum_samples = signal.timing.hop;
  const double seconds = static_cast<double>(spectrum_samples) / signal.timing.sample_rate;
  for (double& delay : delays) delay = (dispersion_delay(delay) - dispersion_delay(high)) / seconds;
  const double sweep = std::ranges::max(trials.dms) * std::ranges::max(delays);
  if (sweep * static_cast<double>(delays.size()) > limits::series_values) {
    throw Refusal(fmt::format(
        "has a sweep of {:.0f} spectra of {} bins at DM {}, and no ring holds more than {} values; "
        "average the spectra more, or lower the DM",
        sweep, delays.size(), std::ranges::max(trials.dms), limits::series_values));
  }
  if (std::ranges::count(chain.earlier_stages(), "dedisperse") > 0) {
    chain.remarks().warnings.emplace_back(
        "an earlier dedisperse has taken out the sweep within each subband, and this one takes it "
        "out again unless each bin is a whole subband");
  }
  chain.begin_series();
  std::vector<double> key = delays;
  key.push_back(static_cast<double>(spectrum_samples));
  const Planned& planned =
      planned_.get(key, [&] { return plan_sums(trials, delays, spectrum_samples); });
  Routine routine = planned.routine;
  routine.scratch_bytes =
      2 * unpack<Trees>(routine.arguments).buffer_values * real_bytes(chain.precision());
  const Count beyond = routine.filter.length - 1;
  chain.reach(beyond + 1);
  chain.multiply_work(divide_up(planned.work, 8));
  chain.add(std::move(routine));

  signal.timing.off_centre -= static_cast<double>(beyond * spectrum_samples) / 2;
  signal.axes.clear();
  if (trials.has_axis) signal.axes.push_back({Axis::uneven("dm", "pc/cm^3", planned.dms)});
  signal.noise_bandwidth.reset();
  signal.band_sums = {low, high, planned.sums.thinning};
  chain.end_series();
  chain.remarks().facts.emplace_back(
      "sweep", fmt::format("{} spectra for {}", beyond, plural(std::ssize(planned.dms), "trial")));
  chain.remarks().how_to_read_less = "a lower DM";
}

}  // namespace spectrad::stages
