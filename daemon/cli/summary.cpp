#include "daemon/cli/summary.hpp"

#include <fmt/format.h>

#include <cmath>

#include "pipeline/base/clock.hpp"
#include "pipeline/base/text.hpp"

namespace spectrad {
namespace {

std::string averaging(const ProductPlan& plan, const Description& description) {
  const Count frames = plan.result_frames;
  if (frames == all_frames) return "all the frames of a segment";
  if (!description.sample_rate.is_known()) return plural(frames, "frame");
  if (description.aligned_seconds) {
    return fmt::format("about {} every {}, aligned to UTC", plural(frames, "frame"),
                       format_duration(Seconds(*description.aligned_seconds)));
  }
  const auto time_of = [&](Count samples) {
    return format_duration(Seconds(static_cast<double>(samples) / description.sample_rate));
  };
  return fmt::format("{} every {}, covering {}", plural(frames, "frame"),
                     time_of(frames * description.hop),
                     time_of((frames - 1) * description.hop + description.span));
}

void add_axis_facts(const Axis& axis, Table& facts) {
  const double last = axis.start + axis.step * static_cast<double>(axis.size - 1);
  const auto at = [&axis](double value) {
    return axis.unit.empty() ? fmt::format("{:.9g}", value) : format_on_axis(value, axis);
  };
  const auto name_at = [&](Count place) {
    return axis.labels.empty() ? at(axis.value(place)) : printable(axis.labels[place]);
  };
  if (!axis.is_even()) {
    facts.push_back(
        {axis.name, name_at(0) + (axis.size > 1 ? " to " + name_at(axis.size - 1) : "")});
    return;
  }
  facts.push_back({axis.name, fmt::format("{} to {}{}", at(axis.start), at(last),
                                          axis.roll != 0 ? ", in FFT order" : "")});
  if (!axis.unit.empty())
    facts.push_back({"resolution", format_on_axis(std::abs(axis.step), axis)});
}

}  // namespace

std::string format_on_axis(double value, const Axis& axis) {
  if (axis.unit == "Hz" || axis.unit == "s") return format_si(value, axis.unit, 9);
  return axis.unit.empty() ? fmt::format("{} {:.9g}", axis.name, value)
                           : fmt::format("{:.6g} {}", value, axis.unit);
}

std::string summarise(const std::vector<DeviceSpec>& devices) {
  std::string text;
  for (const DeviceSpec& device : devices) {
    text += fmt::format("{}{} ({}{})", text.empty() ? "" : ", ", device.name, device.model,
                        device.fallback ? ", as the fallback" : "");
  }
  return text;
}

std::string summarise(const InputSignal& signal) {
  const SampleLayout& layout = signal.layout;
  std::string text = layout.format.full_name();
  if (!signal.levels.empty()) text += " with levels";
  if (layout.bins > 1) text += fmt::format(" in spectra of {} bins", layout.bins);
  if (layout.channels > 1) {
    text += fmt::format(", {} {} channels", layout.channels,
                        layout.planar > 1 ? "planar" : "interleaved");
  }
  text += signal.sample_rate.is_known()
              ? fmt::format(", {} ({})", format_si(signal.sample_rate, "S/s", 9),
                            format_si(signal.sample_rate * layout.bytes_per_sample(), "B/s"))
              : ", no sample_rate (counted as 1 S/s)";
  if (signal.center_frequency != 0) text += ", at " + format_si(signal.center_frequency, "Hz", 13);
  return text;
}

Table summarise(const ProductConfig& product, const ProductPlan& plan) {
  const Description& description = product.description;
  Table facts{{"shape", format_shape(description.shape()) + " of " + description.dtype()},
              {"unit", description.unit}};
  for (const Axis& axis : description.axes) add_axis_facts(axis, facts);
  if (description.noise_bandwidth) {
    facts.push_back({"noise bandwidth", format_si(*description.noise_bandwidth, "Hz", 6)});
  }
  facts.push_back({"averaging", averaging(plan, description)});
  for (const auto& [label, text] : product.remarks.facts) facts.push_back({label, text});
  for (const Round& round : plan.rounds) {
    const std::string output =
        round.role == Round::Role::survey
            ? "for their mean"
            : format_bytes(round.slab_bytes()) +
                  (round.role == Round::Role::folds ? " of sums each" : " each");
    facts.push_back(
        {"round", fmt::format("{} of {} along axis {}, {}", plural(round.slabs(), "slab"),
                              plural(round.thickness, "plane"), round.axis, output)});
  }
  const auto bytes = static_cast<double>(description.result_bytes());
  if (description.aligned_seconds ||
      (description.samples_per_result && description.sample_rate.is_known())) {
    const double rate =
        description.aligned_seconds
            ? 1 / *description.aligned_seconds
            : description.sample_rate / static_cast<double>(*description.samples_per_result);
    facts.push_back(
        {"data rate", fmt::format("{:.4g} results/s, {}", rate, format_si(rate * bytes, "B/s"))});
  } else {
    facts.push_back(
        {"data rate",
         format_si(bytes, "B") + (description.samples_per_result ? " a result" : " a segment")});
  }
  return facts;
}

}  // namespace spectrad
