#include "config/signal_settings.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "pipeline/base/limits.hpp"
#include "pipeline/base/text.hpp"
#include "pipeline/base/values.hpp"

namespace spectrad {
namespace {

std::span<const Setting> one_for_each_channel(const Setting& setting, Count channels) {
  if (std::ssize(setting.items()) != channels) {
    setting.refuse(fmt::format("{} has {} for {}", setting.key,
                               plural(std::ssize(setting.items()), "value"),
                               plural(channels, "channel")));
  }
  return setting.items();
}

// Each item of `channels` is a map of one name, as in [antenna: 4, polarization: 2]. One map with
// all the names means the same, since its order is kept. A plain number gives no axes.
std::vector<Axis> as_channel_axes(const Setting& setting) {
  if (setting.kind == Setting::Kind::text || setting.kind == Setting::Kind::empty) return {};
  constexpr const char* form = "a number, or named axes such as [antenna: 4, polarization: 2]";
  std::vector<Axis> axes;
  Count channels = 1;
  for (const Setting& item : setting.items()) {
    if (item.kind != Setting::Kind::map) setting.expected(form);
    for (const Setting& entry : item.children) {
      const std::string name = lower_case(name_of(entry));
      if (name.find_first_not_of("0123456789-") == std::string::npos)
        entry.refuse(fmt::format("an axis needs a name, and {} would be read as a number", name));
      if (std::ranges::count(axes, name, &Axis::name) > 0)
        entry.refuse(fmt::format("channels has two axes named {}", in_quotes(name)));
      channels *= axes.emplace_back(Axis{name, "", as_integer(entry, 1, limits::channels)}).size;
      if (channels > limits::channels || axes.size() > limits::channel_axes) {
        entry.refuse(fmt::format("there can be at most {} channels, along at most {} axes",
                                 limits::channels, limits::channel_axes));
      }
    }
  }
  if (axes.empty()) setting.expected(form);
  return axes;
}

double as_subband_width(const Setting& setting, const std::vector<Axis>& axes) {
  if (std::ranges::count(axes, "subband", &Axis::name) == 0) {
    setting.refuse(
        "subband_width needs an axis named subband, as in channels: [subband: 16, polarization: "
        "2]");
  }
  const double width = as_frequency(setting);
  if (width == 0) setting.expected("a frequency other than 0");
  return width;
}

// The devices read a level in single precision, before they scale it.
std::vector<double> as_levels(const Setting& setting, const SampleFormat& format) {
  if (format.scalar_bits() > limits::level_bits) {
    setting.refuse(fmt::format("levels is for integers of up to {} bits, and the format is {}",
                               limits::level_bits, format.name()));
  }
  if (const Count codes = Count{1} << format.scalar_bits(); std::ssize(setting.items()) != codes) {
    setting.refuse(fmt::format("levels has {}, and {} has {} codes",
                               plural(std::ssize(setting.items()), "value"), format.name(), codes));
  }
  std::vector<double> levels;
  for (const Setting& item : setting.items()) {
    const double size = std::abs(levels.emplace_back(as_number(item)));
    if (size != 0 && (size < 1e-30 || size > 1e30))
      item.expected("0, or of a size from 1e-30 to 1e30; scale can take the rest");
  }
  if (stored_sizes(format, levels).most == 0) setting.refuse("all levels are 0");
  return levels;
}

}  // namespace

const OptionTable& signal_options() {
  using namespace value_type;
  static const OptionTable table{
      {"format", text(), "",
       "The type of a sample, such as cu8, ci16_le, rf32_le or the packed ri10."},
      {"bit_order", choice({"high", "low"}), "high",
       "Whether packed numbers fill a byte from its highest bit down, or from its lowest up."},
      {"levels", list_of(number(), "a list of numbers"), "",
       "The value of each code, from code 0 on, for integers of up to 12 bits."},
      {"sample_rate", frequency(), "", "The number of samples a second in each channel."},
      {.name = "center_frequency",
       .type = frequency(),
       .default_value = "0",
       .help = "The frequency of bin 0.",
       .is_live = true},
      {"sideband", choice({"upper", "lower"}), "upper",
       "With lower, the frequency axis runs downwards."},
      {"channels",
       any_of({integer(1, limits::channels), list_of(named(integer(1, limits::channels), ""), "")},
              "a number, or a list of named axes"),
       "1", "The channels, which are interleaved sample by sample, the last axis fastest."},
      {"subband_width", frequency(), "",
       "The step in frequency along the axis named subband, whose middle is center_frequency."},
      {"planar", integer(1, limits::planar_samples), "1",
       "So many samples of one channel come first, and then as many of the next."},
      {"channel_names", list_of(text(), "a list of names"), "", "A name for each channel."},
      {"counts", flag(), "false", "Takes integers as they are, and does not scale them to ±1."},
      {.name = "scale",
       .type = list_of(number(), "a number, or a list of them"),
       .default_value = "1",
       .help = "A factor for the samples, or one for each channel.",
       .is_live = true},
      {"when_missing", choice({"gap", "flag"}), "gap",
       "Whether lost samples end the segment, or are left out of sums that then carry weights."},
      {"unit", text(), "", "The unit of the scaled samples, if it is not FS or counts."}};
  return table;
}

OptionTable spectra_options() {
  return {{"bins", value_type::integer(1, limits::whole_frame_samples), "",
           "Says that each sample of a channel is a whole spectrum, of so many values."},
          {"bin_width", value_type::frequency(), "",
           "The step from each bin of those to the next, which may be negative."}};
}

SampleFormat as_format(const Setting& setting) {
  if (const std::optional<SampleFormat> format = find_sample_format(as_text(setting)))
    return *format;
  const std::vector<std::string> names = sample_format_names();
  setting.refuse(fmt::format("unknown format {}{}", in_quotes(setting.text),
                             suggest(setting.text, Words(names.begin(), names.end()))));
}

Count as_channel_count(const Setting& setting) {
  const std::vector<Axis> axes = as_channel_axes(setting);
  Count channels = axes.empty() ? as_integer(setting, 1, limits::channels) : 1;
  for (const Axis& axis : axes) channels *= axis.size;
  return channels;
}

SampleLayout read_layout(const Keys& input, SampleFormat format) {
  if (const Setting* order = input.find("bit_order")) {
    if (!format.is_packed())
      order->refuse(
          "bit_order is only for packed formats, of 1, 2, 4, 10 or 12 bits, and the format is " +
          format.name());
    format.big_endian = as_choice(*order, {"high", "low"}) == 0;
  }
  const Count channels = input.read("channels", as_channel_count).value_or(1);
  const Count run = input.read("planar", as_integer, 1, limits::planar_samples).value_or(1);
  const Count bins = input.read("bins", as_integer, 1, limits::whole_frame_samples).value_or(1);
  if (bins > 1 && run > 1) input.require("planar").refuse("spectra cannot be planar");
  return {format, channels, channels > 1 ? run : 1, bins};
}

void read_live_signal_key(const Setting& setting, InputSignal& signal) {
  if (setting.key == "center_frequency") {
    signal.center_frequency = as_frequency(setting);
    return;
  }
  signal.scale.clear();
  const bool is_one = setting.items().size() == 1;
  for (const Setting& item :
       is_one ? setting.items() : one_for_each_channel(setting, signal.layout.channels))
    signal.scale.push_back(as_number(item));
}

InputSignal read_signal(const Keys& keys, SampleFormat format) {
  InputSignal signal{read_layout(keys, format)};
  const Count channels = signal.layout.channels;
  if (const Setting* levels = keys.find("levels")) signal.levels = as_levels(*levels, format);
  signal.flags_missing = keys.read("when_missing", as_choice, Words{"gap", "flag"}) == 1;
  signal.counts = keys.read("counts", as_flag).value_or(false);
  signal.unit = keys.read("unit", as_text).value_or(signal.counts ? "counts" : signal.unit);
  signal.sample_rate = keys.read("sample_rate", as_rate);
  signal.lower_sideband = keys.read("sideband", as_choice, Words{"upper", "lower"}) == 1;
  if (const Setting* axes = keys.find("channels")) signal.channel_axes = as_channel_axes(*axes);
  signal.subband_width = keys.read("subband_width", as_subband_width, signal.channel_axes);
  if (keys.find("bins") != nullptr || keys.find("bin_width") != nullptr) {
    keys.require("bins");
    signal.bin_width = as_frequency(keys.require("bin_width"));
    if (signal.bin_width == 0) keys.require("bin_width").expected("a frequency other than 0");
  }
  for (const Option& option : signal_options()) {
    const Setting* given = keys.find(option.name);
    if (given != nullptr && option.is_live) read_live_signal_key(*given, signal);
  }
  if (const Setting* names = keys.find("channel_names")) {
    for (const Setting& name : one_for_each_channel(*names, channels)) {
      signal.channel_names.push_back(as_text(name));
    }
  }
  return signal;
}

}  // namespace spectrad
