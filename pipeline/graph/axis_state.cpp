#include "pipeline/graph/axis_state.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <span>

namespace spectrad {
namespace {

std::string reciprocal(const std::string& unit) {
  if (unit == "s") return "Hz";
  if (unit == "Hz") return "s";
  if (unit.starts_with("1/")) return unit.substr(2);
  return unit.empty() ? unit : "1/" + unit;
}

bool nearly_equal(double one, double other) {
  return std::abs(one - other) <= 1e-12 * std::abs(other);
}

// From the rate itself where possible: the reciprocal of a reciprocal is off in the last digit.
double rate_along(const Axis& axis, double sample_rate) {
  const double samples = axis.step * sample_rate;
  const bool whole = axis.name == "time" && nearly_equal(std::round(samples), samples);
  return whole ? sample_rate / std::round(samples) : 1 / std::abs(axis.step);
}

// Read in order, the axes' elements are evenly spaced along one line.
bool is_one_line(std::span<const AxisState> axes) {
  for (std::size_t index = 0; index < axes.size(); ++index) {
    const Axis& axis = axes[index].axis;
    if (axis.roll != 0 || !axis.is_even()) return false;
    if (index == 0) continue;
    const Axis& outer = axes[index - 1].axis;
    if (outer.unit != axis.unit ||
        !nearly_equal(outer.step, axis.step * static_cast<double>(axis.size))) {
      return false;
    }
  }
  return !axes.empty();
}

std::vector<AxisState> regroup(std::span<const AxisState> old, std::span<const Count> shape) {
  std::vector<AxisState> axes;
  for (const Count size : shape) axes.push_back({{"index", "", size}});
  if (axes.empty() || !is_one_line(old)) return axes;
  const Axis& line = old.back().axis;
  double step = line.step;
  for (auto state = axes.rbegin(); state != axes.rend(); ++state) {
    state->axis = {line.name, line.unit, state->axis.size, 0, step};
    state->direction = old.back().direction;
    step *= static_cast<double>(state->axis.size);
  }
  for (const AxisState& state : old) axes.front().axis.start += state.axis.start;
  axes.back().carrier = old.back().carrier;
  return axes;
}

// These two leave an empty list as it is.
template <class T>
std::vector<T> rolled(std::vector<T> list, Count distance) {
  if (!list.empty()) std::rotate(list.begin(), list.end() - distance, list.end());
  return list;
}

template <class T>
std::vector<T> sliced(const std::vector<T>& list, Range kept) {
  if (list.empty()) return {};
  return {list.begin() + kept.first, list.begin() + kept.end()};
}

}  // namespace

void AxisState::transform(bool halved, double sample_rate) {
  const auto length = static_cast<double>(axis.size);
  Spectrum made{axis, carrier, direction, halved, 0, length, length, from_carrier};
  if (taper) {
    made.taper_sum = static_cast<double>(std::accumulate(taper->begin(), taper->end(), 0.0L));
    made.taper_energy =
        static_cast<double>(std::inner_product(taper->begin(), taper->end(), taper->begin(), 0.0L));
  }
  made.taper = std::move(taper);
  const double step = direction * rate_along(axis, sample_rate) / length;
  const Count below_zero = halved || from_carrier ? 0 : axis.size / 2;
  *this = {.axis = {axis.name == "frequency" ? "lag" : "frequency", reciprocal(axis.unit),
                    halved ? axis.size / 2 + 1 : axis.size,
                    carrier - step * static_cast<double>(below_zero), step,
                    (axis.size - below_zero) % axis.size},
           .spectrum = std::move(made),
           .full = !halved};
}

// Fewer bins than there were span the same time in longer steps.
void AxisState::invert(Count length) {
  if (!spectrum) {
    const double step = 1 / (std::abs(axis.step) * static_cast<double>(length));
    // Of a spectrum that came as input, nothing is known.
    *this = {axis.name == "frequency" ? Axis{"time", reciprocal(axis.unit), length, 0, step}
                                      : Axis{"index", "", length}};
    return;
  }
  const bool from_bin_0 = full ? !is_shifted() : spectrum->half && spectrum->first_bin == 0;
  AxisState restored{spectrum->source, from_bin_0 ? spectrum->carrier : axis.value(0),
                     spectrum->direction};
  restored.from_carrier = !from_bin_0 || spectrum->from_carrier;
  if (length != restored.axis.size) {
    restored.axis.step *= static_cast<double>(restored.axis.size) / static_cast<double>(length);
    restored.axis.size = length;
    restored.axis.roll = 0;
    restored.axis.labels.clear();
  }
  *this = restored;
}

void AxisState::roll(Count distance) {
  if (axis.is_even()) axis.roll = (axis.roll + distance) % axis.size;
  axis.values = rolled(std::move(axis.values), distance);
  axis.labels = rolled(std::move(axis.labels), distance);
  axis.edges = rolled(std::move(axis.edges), distance);
  axis.paired.clear();
  if (taper) taper = share(rolled(*taper, distance));
}

bool AxisState::slice(Range kept) {
  const bool even = axis.roll <= kept.first || kept.end() <= axis.roll;
  std::vector<std::string> labels = sliced(axis.labels, kept);
  auto edges = sliced(axis.edges, kept);
  if (!axis.is_even()) {
    axis = Axis::uneven(axis.name, axis.unit, sliced(axis.values, kept));
  } else {
    axis = even ? Axis{axis.name, axis.unit, kept.count, axis.value(kept.first), axis.step}
                : Axis{"bin", "", kept.count, static_cast<double>(kept.first), 1};
  }
  axis.labels = std::move(labels);
  axis.edges = std::move(edges);
  if (taper) taper = share(sliced(*taper, kept));
  if (spectrum) spectrum->first_bin += kept.first;
  full = false;
  return even;
}

// Axes at either end that keep their sizes stay as they are.
bool reshape_axes(std::vector<AxisState>& axes, const std::vector<Count>& shape) {
  std::span<const AxisState> old = axes;
  std::span<const Count> wanted = shape;
  for (; !old.empty() && !wanted.empty() && old.back().axis.size == wanted.back();
       wanted = wanted.first(wanted.size() - 1)) {
    old = old.first(old.size() - 1);
  }
  for (; !old.empty() && !wanted.empty() && old.front().axis.size == wanted.front();
       wanted = wanted.subspan(1)) {
    old = old.subspan(1);
  }
  const bool lossless = std::ranges::none_of(
      old, [](const AxisState& state) { return state.spectrum || state.taper; });
  const std::vector<AxisState> middle = regroup(old, wanted);
  const auto first = axes.begin() + (old.data() - axes.data());
  axes.insert(axes.erase(first, first + std::ssize(old)), middle.begin(), middle.end());
  return lossless;
}

}  // namespace spectrad
