#include "daemon/io/capture/capture_settings.hpp"

#include <fmt/core.h>

#include <cmath>

#include "daemon/io/transports.hpp"
#include "pipeline/base/text.hpp"
#include "pipeline/base/values.hpp"
#include "pipeline/graph/input_signal.hpp"

namespace spectrad {
namespace {

Count as_margin(const Setting& setting, const Description& description) {
  constexpr Count most = Count{1} << 48;
  if (!is_duration(setting)) {
    if (setting.text.find('.') != std::string::npos)
      setting.expected("a duration with its unit, such as 100ms, or a whole number of samples");
    return as_integer(setting, 0, most);
  }
  if (!description.sample_rate.is_known())
    setting.refuse("a duration needs the stream's sample_rate; give that, or a number of samples");
  const double samples = as_seconds(setting) * description.sample_rate;
  if (samples < 0 || samples > most) setting.expected("a duration from 0 up that a ring can hold");
  return std::llround(samples);
}

// "100/h" or "5/10s"
void read_capture_limit(const Setting& setting, CaptureTarget& target) {
  const std::size_t slash = setting.text.find('/');
  if (slash == std::string::npos)
    setting.expected("a number of files in a time, such as 100/h or 5/10s");
  Setting part = setting;
  part.text = setting.text.substr(0, slash);
  target.most_files = as_integer(part, 1, 1'000'000'000);
  part.text = setting.text.substr(
      std::min(setting.text.find_first_not_of(' ', slash + 1), setting.text.size()));
  if (part.text.find_first_of("0123456789") == std::string::npos) part.text.insert(0, "1");
  target.period = as_duration(part).count();
}

std::shared_ptr<const OutputTarget> read_capture_output(const Options& keys,
                                                        const Description& description,
                                                        const std::filesystem::path& folder) {
  const Setting& name = keys.require("capture");
  if (!description.has_events) name.refuse("capture needs events: end the stages with detect");
  if (!description.event_delay)
    name.refuse(
        "capture cannot hold the samples of a whole segment; average a number of frames, not all");
  const auto target = std::make_shared<CaptureTarget>();
  target->path = as_file_pattern(name, description, folder);
  if (target->path.extension() != ".sigmf-meta") name.expected("a name that ends in .sigmf-meta");
  target->before = as_margin(keys.value("before"), description);
  target->after = as_margin(keys.value("after"), description);
  target->event_delay = description.event_delay.value_or(0);
  target->longest = as_limit(keys.value("longest"), false);
  target->keep = keys.read("keep", as_limit, true).value_or(FileLimit{});
  read_capture_limit(keys.value("limit"), *target);
  target->only_band = keys.flag("only_band");
  return target;
}

}  // namespace

std::string CaptureTarget::summary() const {
  return fmt::format("capture {}, from {} before each event until {} after it{}", path.string(),
                     plural(before, "sample"), after,
                     describe_limit(keep, "old ones are deleted past"));
}

std::string CaptureTarget::refusal_of(const InputSignal& samples) const {
  if (samples.bin_width || samples.burst_rate)
    return "capture needs a stream of unbroken samples, which spectra and sweeps are not";
  if (samples.flags_missing)
    return "a capture cannot show which samples are flagged as missing; leave out when_missing";
  if (only_band && samples.subband_width)
    return "only_band needs channels of one frequency, and these are subbands";
  return {};
}

Kinds capture_transport() {
  using namespace value_type;
  const ValueType margin{"a duration, or a number of samples", number().schema};
  const OptionTable options{
      {"capture", path(), "",
       "The SigMF file for the samples around each event. Its name may have {stream}, {product} "
       "and {time}.",
       true},
      {"before", margin, "0", "How much is kept before an event."},
      {"after", margin, "0", "How much is kept after it."},
      {"only_band", flag(), "false", "Keeps only the event's band, at a lower rate."},
      {"longest", list_of(text(), "a time, a size, or both"), "1GiB",
       "A capture ends at this length."},
      {"limit", text(), "1000/h",
       "The most files in a time. Further events are skipped, and counted."},
      {"keep", list_of(text(), "a time, a size or a number of files, or a list of those"), "",
       "Deletes the oldest captures past this limit."}};
  return {.outputs = {{options, read_capture_output}}};
}

}  // namespace spectrad
