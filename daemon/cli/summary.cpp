#include "daemon/cli/summary.hpp"

#include <fmt/format.h>

#include <bit>
#include <cmath>

#include "pipeline/base/clock.hpp"
#include "pipeline/base/text.hpp"

namespace spectrad {
namespace {

std::string averaging(const ProductPlan& plan, SampleRate sample_rate) {
  if (plan.result_frames == all_frames) return "all the frames of a segment";
  if (!sample_rate.is_known()) return plural(plan.result_frames, "frame");
  const auto time_of = [&](Count samples) {
    return format_duration(Seconds(static_cast<double>(samples) / sample_rate));
  };
  return fmt::format("{} every {}, covering {}", plural(plan.result_frames, "frame"),
                     time_of(plan.footprint.start_of(plan.result_frames)),
                     time_of(plan.footprint.end_of(plan.result_frames - 1)));
}

std::string threshold(const Description& description, const ProductPlan& plan) {
  const Detector& detector = *plan.detector;
  if (!description.samples_per_result) return "set by the length of each segment";
  const double ratio = detector.threshold_ratio(plan.result_frames);
  std::string text = fmt::format("{:.2f} dB over the noise", 10 * std::log10(ratio));
  if (!detector.false_alarm || !description.sample_rate.is_known()) return text;
  Count bins = 0;
  for (const std::uint32_t word : detector.watched)
    bins += std::popcount(word) * description.channels;
  const double interval = static_cast<double>(*description.samples_per_result) /
                          description.sample_rate / static_cast<double>(bins) /
                          *detector.false_alarm;
  return fmt::format("{}; a false event {} every {}", text,
                     detector.above > 1 || detector.least_samples > 0 ? "at most" : "about",
                     format_duration(Seconds(interval)));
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
  std::string text = layout.format.name();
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

Table summarise(const Description& description, const ProductPlan& plan) {
  Table facts{{"shape", format_shape(description.shape()) + " of " + description.dtype()},
              {"unit", description.unit}};
  for (const Axis& axis : description.axes) {
    const double last = axis.start + axis.step * static_cast<double>(axis.size - 1);
    const auto at = [&axis](double value) {
      return axis.unit.empty() ? fmt::format("{:.9g}", value) : format_on_axis(value, axis);
    };
    facts.push_back({axis.name, fmt::format("{} to {}{}", at(axis.start), at(last),
                                            axis.roll != 0 ? ", in FFT order" : "")});
    if (!axis.unit.empty())
      facts.push_back({"resolution", format_on_axis(std::abs(axis.step), axis)});
  }
  if (description.noise_bandwidth) {
    facts.push_back({"noise bandwidth", format_si(*description.noise_bandwidth, "Hz", 6)});
  }
  facts.push_back({"averaging", averaging(plan, description.sample_rate)});
  if (plan.detector) facts.push_back({"threshold", threshold(description, plan)});
  for (const Round& round : plan.rounds) {
    facts.push_back(
        {"round", fmt::format("{} of {} along axis {}, {} each", plural(round.slabs(), "slab"),
                              plural(round.thickness, "plane"), round.axis,
                              format_bytes(round.slab_bytes()))});
  }
  const auto bytes = static_cast<double>(description.result_bytes());
  if (description.samples_per_result && description.sample_rate.is_known()) {
    const double rate =
        description.sample_rate / static_cast<double>(*description.samples_per_result);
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
