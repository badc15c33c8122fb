#include "config/signal_settings.hpp"

#include <fmt/core.h>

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

}  // namespace

const OptionTable& signal_options() {
  using namespace value_type;
  static const OptionTable table{
      {"format", text(), "", "The type of a sample, such as cu8, ci16_le or rf32_le."},
      {"sample_rate", frequency(), "", "The number of samples a second in each channel."},
      {"center_frequency", frequency(), "0", "The frequency of bin 0."},
      {"sideband", choice({"upper", "lower"}), "upper",
       "With lower, the frequency axis runs downwards."},
      {"channels", integer(1, limits::channels), "1",
       "The number of channels, which are interleaved sample by sample."},
      {"planar", integer(1, limits::planar_samples), "1",
       "So many samples of one channel come first, and then as many of the next."},
      {"channel_names", list_of(text(), "a list of names"), "", "A name for each channel."},
      {"counts", flag(), "false", "Takes integers as they are, and does not scale them to ±1."},
      {"scale", list_of(number(), "a number, or a list of them"), "1",
       "A factor for the samples, or one for each channel."},
      {"unit", text(), "", "The unit of the scaled samples, if it is not FS or counts."}};
  return table;
}

SampleFormat as_format(const Setting& setting) {
  if (const std::optional<SampleFormat> format = find_sample_format(as_text(setting)))
    return *format;
  const std::vector<std::string> names = sample_format_names();
  setting.refuse(fmt::format("unknown format {}{}", in_quotes(setting.text),
                             suggest(setting.text, Words(names.begin(), names.end()))));
}

SampleLayout read_layout(const Keys& input, SampleFormat format) {
  const Count channels = input.read("channels", as_integer, 1, limits::channels).value_or(1);
  const Count run = input.read("planar", as_integer, 1, limits::planar_samples).value_or(1);
  return {format, channels, channels > 1 ? run : 1};
}

InputSignal read_signal(const Keys& keys, SampleFormat format) {
  InputSignal signal{read_layout(keys, format)};
  const Count channels = signal.layout.channels;
  signal.counts = keys.read("counts", as_flag).value_or(false);
  signal.unit = keys.read("unit", as_text).value_or(signal.counts ? "counts" : signal.unit);
  signal.sample_rate = keys.read("sample_rate", as_rate);
  signal.center_frequency = keys.read("center_frequency", as_frequency).value_or(0);
  signal.lower_sideband = keys.read("sideband", as_choice, Words{"upper", "lower"}) == 1;
  if (const Setting* scale = keys.find("scale")) {
    signal.scale.clear();
    for (const Setting& item :
         scale->items().size() == 1 ? scale->items() : one_for_each_channel(*scale, channels)) {
      signal.scale.push_back(as_number(item));
    }
  }
  if (const Setting* names = keys.find("channel_names")) {
    for (const Setting& name : one_for_each_channel(*names, channels)) {
      signal.channel_names.push_back(as_text(name));
    }
  }
  return signal;
}

}  // namespace spectrad
