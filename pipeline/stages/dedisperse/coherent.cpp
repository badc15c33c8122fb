// The filter is the inverse of the plasma's, cut off a little beyond its sweep. Since it is finite,
// a result does not depend on where the blocks of its convolution begin.
#include "pipeline/stages/dedisperse/coherent.hpp"

#include <fmt/core.h>

#include <bit>
#include <cmath>
#include <complex>
#include <numbers>

#include "pipeline/base/text.hpp"
#include "pipeline/stages/common/dispersion.hpp"
#include "pipeline/stages/dedisperse/arguments.hpp"

namespace spectrad::stages {
namespace {

using Complexes = std::vector<std::complex<double>>;

// A forward transform of a power of two. The daemon has no library of transforms: only workers do.
void transform_in_place(Complexes& values) {
  const std::size_t size = values.size();
  for (std::size_t index = 1, mirror = 0; index < size; ++index) {
    std::size_t bit = size / 2;
    for (; (mirror & bit) != 0; bit /= 2) mirror ^= bit;
    mirror ^= bit;
    if (index < mirror) std::swap(values[index], values[mirror]);
  }
  Complexes turns;
  for (std::size_t half = 1; half < size; half *= 2) {
    turns.resize(half);
    for (std::size_t index = 0; index < half; ++index)
      turns[index] = std::polar(
          1.0, -std::numbers::pi * static_cast<double>(index) / static_cast<double>(half));
    for (std::size_t first = 0; first < size; first += 2 * half) {
      for (std::size_t index = 0; index < half; ++index) {
        const std::complex<double> turned = values[first + half + index] * turns[index];
        values[first + half + index] = values[first + index] - turned;
        values[first + index] += turned;
      }
    }
  }
}

struct SkyBand {
  double carrier;  // The frequency of bin 0.
  double rate;     // Of the samples. It is negative in a lower sideband.
  bool complex;

  double middle() const { return complex ? carrier : carrier + rate / 4; }
  double half_width() const { return std::abs(rate) / (complex ? 2 : 4); }
  // The samples by which a frequency so far above the middle arrives after the middle does.
  double lag(double dm, double offset) const {
    return dm * std::abs(rate) * (dispersion_delay(middle() + offset) - dispersion_delay(middle()));
  }
};

struct ChirpTaps {
  Count before;
  Count after;
  Count fading;  // At each end.
};

Complexes chirp_for(const SkyBand& band, double dm, const ChirpTaps& taps, Count size) {
  Complexes values(size);
  for (Count bin = 0; bin < size; ++bin) {
    const double share =
        static_cast<double>(2 * bin < size ? bin : bin - size) / static_cast<double>(size);
    const bool is_mirrored = !band.complex && share < 0;
    const double offset = band.carrier + band.rate * (is_mirrored ? -share : share) - band.middle();
    const double turns =
        dm * dispersion_delay(band.middle()) * offset * offset / (band.middle() + offset);
    const double sign = (band.rate < 0) != is_mirrored ? -1 : 1;
    // It is conjugated, so that the forward transform gives the conjugate of the taps.
    values[bin] = std::polar(1.0, sign * 2 * std::numbers::pi * (turns - std::rint(turns)));
  }
  transform_in_place(values);
  for (Count tap = 0; tap < size; ++tap) {
    const Count room = tap <= taps.before ? taps.before - tap : taps.after - (size - tap);
    const double faded =
        std::clamp(static_cast<double>(room + 1) / static_cast<double>(taps.fading), 0.0, 1.0);
    const double weight =
        (1 - std::cos(std::numbers::pi * faded)) / 2 / static_cast<double>(size * size);
    values[tap] = weight * (band.complex ? std::conj(values[tap]) : values[tap].real());
  }
  transform_in_place(values);
  return values;
}

ChirpTaps taps_for(const std::vector<SkyBand>& bands, double dm) {
  double before = 0;
  double after = 0;
  for (const SkyBand& band : bands) {
    if (band.middle() <= band.half_width())
      throw Refusal("needs a band above 0 Hz; give the stream's center_frequency and sample_rate");
    before = std::max(before, -band.lag(dm, band.half_width()));
    after = std::max(after, band.lag(dm, -band.half_width()));
  }
  constexpr Count longest = Count{1} << 25;
  if (before + after > longest) {
    throw Refusal(fmt::format(
        "has a sweep of {:.0f} samples at this DM, and the limit is {}; use narrower subbands",
        before + after, longest));
  }
  // The filter rings for a while where the band's edges leave it.
  const auto margin = static_cast<Count>(64 + 8 * std::sqrt(before + after));
  return {static_cast<Count>(before) + margin, static_cast<Count>(after) + margin, margin / 2};
}

Routine routine_for(const std::vector<double>& carriers, double rate, bool complex, double dm) {
  std::map<double, double> numbers;  // Of each carrier's chirp.
  std::vector<SkyBand> bands;
  std::vector<double> choices;
  for (const double carrier : carriers) {
    const auto [found, is_new] = numbers.try_emplace(carrier, static_cast<double>(bands.size()));
    if (is_new) bands.push_back({carrier, rate, complex});
    choices.push_back(found->second);
  }
  const ChirpTaps taps = taps_for(bands, dm);
  const Count length = taps.before + taps.after + 1;
  const auto size =
      static_cast<Count>(std::bit_ceil<std::uint64_t>(std::max<Count>(4096, 2 * length)));
  if (size * std::ssize(bands) > limits::table_values) {
    throw Refusal(fmt::format("would need {} of {} values at this DM, and the limit is {} in all",
                              plural(std::ssize(bands), "filter"), size, limits::table_values));
  }
  std::vector<double> chirps;
  for (const SkyBand& band : bands) {
    for (const std::complex<double> value : chirp_for(band, dm, taps, size))
      chirps.insert(chirps.end(), {value.real(), value.imag()});
  }
  return {.name = "overlap_save",
          .complex = complex,
          .arguments = pack(Chirps{taps.before}),
          .tables = {{share(std::move(chirps))},
                     {share(std::move(choices)), DeviceTable::Storage::uint32}},
          .reads_any_source = true,
          .filter = {1, length},
          .transforms = {size, divide_up(Count{1} << 20, size)},
          .terms = static_cast<double>(size)};
}

}  // namespace

void CoherentDedisperser::lower(Lowering& chain, double dm) const {
  Signal& signal = chain.signal();
  if (!chain.has_only_filtered() || signal.axes.size() != 1)
    chain.refuse(
        "the samples of a frame of one axis, with only delay or zoom before it, or else a "
        "spectrum's powers");
  if (!signal.timing.sample_rate.is_known()) chain.refuse("the stream's sample_rate");
  AxisState& time = signal.axes.front();
  const double rate = time.direction / time.axis.step;
  std::vector<double> carriers = signal.channel_frequencies();
  carriers.resize(signal.channels());
  for (double& carrier : carriers) carrier += time.carrier;
  std::vector<double> key = carriers;
  key.insert(key.end(), {rate, dm});
  Routine routine =
      routine_.get(key, [&] { return routine_for(carriers, rate, signal.complex, dm); });
  routine.shape = signal.shape();
  routine.scratch_bytes =
      4 * routine.transforms.size * routine.transforms.count * real_bytes(chain.precision());

  const Count overlap = routine.filter.length - 1;
  const auto before = static_cast<double>(unpack<Chirps>(routine.arguments).before);
  chain.reach(time.axis.size + overlap);
  chain.multiply_work(4);
  chain.add(std::move(routine));
  time.axis.start += before * time.axis.step;
  signal.timing.off_centre +=
      (before - static_cast<double>(overlap) / 2) * time.axis.step * signal.timing.sample_rate;
  chain.remarks().facts.emplace_back("sweep", plural(overlap, "sample") + " beyond each frame");
  chain.remarks().how_to_read_less = "a lower DM";
}

}  // namespace spectrad::stages
