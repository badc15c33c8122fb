#include "pipeline/cpu/inspect.hpp"

#include "pipeline/base/vectors.hpp"
#include "pipeline/cpu/tiles.hpp"

namespace spectrad {
namespace {

Sweep whole_row(Count elements) {
  return {.axes = {{.size = elements, .stride = 1, .period = elements}}};
}

// True if each number is 0, or finite and at least `least`.
template <class Real>
SPECTRAD_VECTORISED bool are_in_range(const std::byte* numbers, Count count, double least) {
  const auto* __restrict reals = reinterpret_cast<const Real*>(numbers);
  constexpr Real most = std::numeric_limits<Real>::max();
  if (least > most) return false;
  const auto limit = static_cast<Real>(least);
  int suspect = 0;
  for (Count index = 0; index < count; ++index) {
    const Real size = std::abs(reals[index]);
    suspect |= (size <= most ? 0 : 1) | ((size < limit ? 1 : 0) & (size > 0 ? 1 : 0));
  }
  return suspect == 0;
}

// Nearly all rows lie in one piece and have nothing to count. This clears them with one quick loop.
bool is_plainly_in_range(const InspectCall& call, Count frame, Count channel, double least) {
  const Source& source = call.source;
  const SampleFormat& format = source.format;
  if (!format.floating() || format.big_endian || source.element_stride != 1 || source.run != 0)
    return false;
  const std::byte* row = source.address(source.index(source.position(frame, 0), channel));
  const Count count = call.elements * (format.complex ? 2 : 1);
  return format.scalar == Scalar::f32 ? are_in_range<float>(row, count, least)
                                      : are_in_range<double>(row, count, least);
}

void inspect_row(const InspectCall& call, Count frame, Count channel) {
  const Source& source = call.source;
  const Underflow underflow = call.underflow.before(source.gain_of(channel));
  if (is_plainly_in_range(call, frame, channel, underflow.below)) return;
  RangeFaults found;
  bool has_large = false;
  const auto count_in = [&](const Tile<double>& tile, Count /*scrubbed*/) {
    const Count width = tile.complex ? 2 : 1;
    for (Count index = 0; index < tile.reals(); index += width) {
      const double first = std::abs(tile.values[index] - source.offset);
      const double last = std::abs(tile.values[index + width - 1] - source.offset);
      const double size = std::max(first, last);
      const bool is_missing = call.nans_are_missing && (std::isnan(first) || std::isnan(last));
      found.overflows += is_missing || (std::isfinite(first) && std::isfinite(last)) ? 0 : 1;
      found.underflows += size > 0 && size < underflow.below ? 1 : 0;
      has_large |= size >= underflow.unless_any;
    }
  };
  for_each_stored_tile(whole_row(call.elements), source, frame, channel, count_in);
  if (call.counts_overflows) call.faults->overflows += found.overflows;
  if (!has_large) call.faults->underflows += found.underflows;
}

}  // namespace

void inspect_on_cpu(const InspectCall& call) {
  for (Count frame = 0; frame < call.frames; ++frame) {
    for (Count channel = 0; channel < call.channels; ++channel) inspect_row(call, frame, channel);
  }
}

std::uint64_t count_non_finite_on_cpu(const Source& source, Count samples, Count channels) {
  std::uint64_t count = 0;
  for (Count channel = 0; channel < channels; ++channel) {
    for_each_stored_tile(whole_row(samples), source, 0, channel,
                         [&](const Tile<double>& /*tile*/, Count scrubbed) { count += scrubbed; });
  }
  return count;
}

}  // namespace spectrad
