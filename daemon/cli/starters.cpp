#include "daemon/cli/starters.hpp"

#include <fmt/format.h>

#include <bit>

#include "pipeline/base/text.hpp"

namespace spectrad {
namespace {

constexpr std::string_view tuned_radio =
    "sample_rate: 2.4MS/s\tone that the radio offers\n"
    "center_frequency: 100MHz\twhere to tune\n"
    "gain: 20\tin dB, or auto\n";

constexpr std::string_view telescope_radio =
    "sample_rate: 2.4MS/s\tone that the radio offers\n"
    "center_frequency: 1420.4MHz\n"
    "gain: 40\tin dB. With auto, the level would drift\n";

constexpr std::string_view two_receivers =
    "channels: 2\treceivers that share a clock\n"
    "sample_rate: 2MS/s\n"
    "center_frequency: 1420.4MHz\n"
    "gain: 40\tin dB\n";

constexpr std::string_view sweeping_radio =
    "sample_rate: 2.4MS/s\tone that the radio offers\n"
    "gain: 20\tin dB. With auto, the hops would differ in level\n"
    "sweep: {from: 88MHz, to: 108MHz, dwell: 10ms}\tthe range, and the time at each hop\n";

void require_rate(const InputSignal& signal) {
  if (!signal.sample_rate.is_known())
    throw Refusal("this job needs the rate of the samples; give --sample-rate");
}

Count frame_or(const StarterSamples& samples, Count usual) {
  if (samples.frame.size() > 1)
    throw Refusal("this job needs frames of one axis, and these are images; give --job images");
  return samples.frame.empty() ? usual : samples.frame.front();
}

// As a duration where the rate is known, unless a frame takes longer than that.
std::string frames_in(double seconds, const InputSignal& signal, Count hop, Count otherwise) {
  const double frames = seconds * signal.sample_rate / static_cast<double>(hop);
  if (!signal.sample_rate.is_known() || frames < 2) return std::to_string(otherwise);
  return fmt::format("{:g}ms", seconds * 1000);
}

// A product's first lines, up to one spectrum of powers for each frame. A filterbank file has those
// already.
std::string to_powers(const StarterSamples& samples, Count frame, std::string_view taper) {
  const InputSignal& signal = samples.signal;
  if (signal.bin_width)
    return signal.layout.format.complex ? "  stages:\n    - power\n" : "  stages:\n";
  const bool is_window = taper.starts_with("window");
  const std::string spacing =
      signal.sample_rate.is_known()
          ? ", so bins are " + format_si(signal.sample_rate / static_cast<double>(frame), "Hz") +
                " apart"
          : "";
  return fmt::format(
      "  frame: {}\tsamples in each transform{}\n"
      "{}"
      "  stages:\n"
      "    - {}\tkeeps a strong tone out of distant bins\n"
      "    - fft\n"
      "    - power: density\tfor each Hz. `spectrum` reads the level of a tone instead\n",
      frame, spacing, is_window ? "  overlap: 50%\tof each frame with the next\n" : "", taper);
}

std::string joining(const InputSignal& signal) {
  return signal.subband_width ? "    - join\tmakes one band of the subbands\n" : "";
}

// For jobs that want one spectrum of total intensity.
std::string to_one_band(const InputSignal& signal) {
  const bool has_polarisations =
      std::ranges::count(signal.channel_axes, "polarization", &Axis::name) > 0;
  return (has_polarisations ? "    - sum: polarization\ttotal intensity, Stokes I\n" : "") +
         joining(signal);
}

std::string spectrum_products(const StarterSamples& samples) {
  const Count frame = frame_or(samples, 1024);
  const bool has_spectra = samples.signal.bin_width.has_value();
  return fmt::format(
      "psd:\n{}"
      "    - average: {}\tone result of so many frames, or of so long a time\n{}{}"
      "  outputs:\n"
      "    - listen: 127.0.0.1:7101\tfor `spectrad tail 7101`, and for your own programs\n"
      "    - {{file: \"psd-{{time}}.npy\", rotate: 1h, keep: 10GiB}}\n",
      to_powers(samples, frame, "window: hann"),
      frames_in(0.25, samples.signal, has_spectra ? 1 : frame / 2, 16), joining(samples.signal),
      has_spectra ? "" : "    - db\n");
}

std::string events_products(const StarterSamples& samples) {
  const bool has_spectra = samples.signal.bin_width.has_value();
  return fmt::format(
      "watch:\n{}"
      "    - average: 4\tmore frames find fainter signals, but join bursts that are close\n{}"
      "    - db\n"
      "    - detect: {{above: 20 dB}}\tover the noise. Lower finds more, and splits strong bursts\n"
      "    # A signal that fills the band is missed, unless detect is also told the `noise` "
      "level.\n"
      "  outputs:\n"
      "    - listen: 127.0.0.1:7101\t`spectrad tail 7101` shows events as they come\n"
      "    - file: events.jsonl\ta line when a signal begins, and one when it ends\n"
      "    # - mqtt: mqtt://127.0.0.1\tthe same, to a broker\n"
      "    # - {{capture: \"burst-{{time}}.sigmf-meta\", keep: 1GiB}}\tthe samples of each\n",
      to_powers(samples, frame_or(samples, has_spectra ? 1 : 64), "window: hann"),
      joining(samples.signal));
}

std::string levels_products(const StarterSamples& samples) {
  require_rate(samples.signal);
  const auto half_second =
      static_cast<std::uint64_t>(std::clamp(samples.signal.sample_rate / 2, 64.0, 1e6));
  const Count frame = frame_or(samples, static_cast<Count>(std::bit_floor(half_second)));
  return fmt::format(
      "thirds:\n{}"
      "    - average: {}\n"
      "    # - weighting: a\tfor a microphone\n"
      "    - bands: {{octave: 3}}\tthird-octave bands\n"
      "    - db\n"
      "  outputs:\n"
      "    - metrics\tfor Prometheus, at the http address\n"
      "    - {{file: \"levels-{{time}}.csv\", rotate: 1d}}\n",
      to_powers(samples, frame, "window: hann"), frames_in(1, samples.signal, frame / 2, 4));
}

std::string survey_products(const StarterSamples& samples) {
  return fmt::format(
      "spectrum:\n"
      "  frame: {}\tbins in each hop\n"
      "  stages: [window: blackmanharris, fft, power: density, db]\n"
      "  outputs:\n"
      "    - listen: 127.0.0.1:7101\tfor `spectrad tail 7101`\n"
      "    - {{file: \"survey-{{time}}.csv\", rotate: 1d}}\tas rtl_power writes it\n",
      frame_or(samples, 256));
}

// Channels of voltages, or the rows of a filterbank file as they are.
std::string to_search_rows(const StarterSamples& samples) {
  require_rate(samples.signal);
  const InputSignal& signal = samples.signal;
  const Count frame = frame_or(samples, signal.subband_width ? 16 : 256);
  const std::string averaging =
      fmt::format("    - average: {}\tthe time of a row\n", frames_in(128e-6, signal, frame, 2));
  return to_powers(samples, frame, "polyphase: 4") + (signal.bin_width ? "" : averaging) +
         to_one_band(signal);
}

std::string filterbank_products(const StarterSamples& samples) {
  if (samples.signal.bin_width) throw Refusal("this job needs voltages, and these are spectra");
  return fmt::format(
      "beam:\n{}"
      "  outputs:\n"
      "    - {{file: \"beam-{{time}}.fil\", bits: 8, rotate: 1h}}\tSIGPROC, levelled to bytes\n",
      to_search_rows(samples));
}

std::string pulses_products(const StarterSamples& samples) {
  return fmt::format(
      "search:\n{}"
      "    - dedisperse: {{from: 0, to: 1000}}\tthe range of DM, in pc/cm^3\n"
      "    - pulses: {{snr: 8}}\tone event for each pulse above that\n"
      "  outputs:\n"
      "    - listen: 127.0.0.1:7101\t`spectrad tail 7101` shows candidates as they come\n"
      "    - file: candidates.jsonl\twith its dm, width, snr and time\n",
      to_search_rows(samples));
}

std::string correlator_products(const StarterSamples& samples) {
  if (samples.signal.layout.channels < 2)
    throw Refusal("this job needs two channels or more; give --channels");
  const Count frame = frame_or(samples, 256);
  return fmt::format(
      "visibilities:\n"
      "  frame: {}\tsamples in each transform\n"
      "  stages:\n"
      "    # - delay: {{file: delays.txt}}\tfor the cables, and to follow a source\n"
      "    - polyphase\ta filter bank, which keeps the channels apart\n"
      "    - fft\n"
      "    - cross: all\tevery pair of inputs\n"
      "    - average: {}\n"
      "  outputs:\n"
      "    - {{file: \"visibilities-{{time}}.npy\", rotate: 1h}}\tor .uvh5, with an observation\n",
      frame, frames_in(1, samples.signal, frame, 1024));
}

std::string images_products(const StarterSamples& samples) {
  return fmt::format(
      "transform:\n"
      "  frame: {}\tthe shape of one image or volume, with the last axis fastest\n"
      "{}"
      "  stages:\n"
      "    - fft\tas numpy.fft.fftn, or rfftn for real values\n"
      "    # - power\tthese two would give one mean power spectrum\n"
      "    # - average: all\n"
      "  outputs:\n"
      "    - file: transform.npy\n",
      format_shape(samples.frame.empty() ? std::vector<Count>{512, 512} : samples.frame),
      samples.signal.layout.format.scalar == Scalar::f64
          ? "  precision: double\tas the samples have\n"
          : "");
}

}  // namespace

std::span<const Starter> starters() {
  static const std::string sweeping_input =
      fmt::format("soapy: driver=rtlsdr\ta line from `spectrad radios`\n{}", sweeping_radio);
  constexpr std::string_view test_signal =
      "generator: {tones: {frequency: 100.3MHz, amplitude: 0.1}, noise: 0.01}\ta test signal\n"
      "# listen: 127.0.0.1:7100\tin its place, to take your own samples over TCP\n"
      "format: ci16_le\tI and Q, as 16-bit integers\n"
      "sample_rate: 2MS/s\n"
      "center_frequency: 100MHz\n";
  constexpr std::string_view voltages =
      "listen: 127.0.0.1:7100\tbare samples over TCP. `spead` and `vdif` take packets\n"
      "format: ci8\tI and Q, as signed bytes\n"
      "channels: [polarization: 2]\n"
      "sample_rate: 64MS/s\n"
      "center_frequency: 1400MHz\n";
  static const std::array all{
      Starter{"spectrum", "An averaged power spectrum", test_signal, tuned_radio,
              spectrum_products},
      Starter{"events", "An event for each signal above the noise", test_signal, tuned_radio,
              events_products},
      Starter{"levels", "Third-octave levels of sound or vibration",
              "listen: 127.0.0.1:7100\tbare samples over TCP\n"
              "format: ri16_le\treal 16-bit integers\n"
              "sample_rate: 25600\n"
              "scale: 100\twhat full scale stands for,\n"
              "unit: g\tand its unit\n",
              "", levels_products},
      Starter{"survey", "A sweep over a range that is wider than the radio's band", sweeping_input,
              sweeping_radio, survey_products},
      Starter{"filterbank", "A filterbank file from a telescope's voltages", voltages,
              telescope_radio, filterbank_products},
      Starter{"pulses", "A search for dispersed pulses", voltages, telescope_radio,
              pulses_products},
      Starter{"correlator", "The visibilities of an array",
              "listen: 127.0.0.1:7100\tbare samples over TCP. `spead` and `vdif` take packets\n"
              "format: ci8\tI and Q, as signed bytes\n"
              "channels: [antenna: 4, polarization: 2]\tinterleaved, the last axis fastest\n"
              "sample_rate: 1MS/s\n"
              "center_frequency: 150MHz\n",
              two_receivers, correlator_products},
      Starter{"images", "The transform of each image or volume",
              "listen: 127.0.0.1:7100\tbare pixels over TCP, row by row\n"
              "format: ru16_le\tunsigned 16-bit integers\n"
              "counts: true\tkeeps their values, and does not scale them to 1\n",
              "", images_products}};
  return all;
}

Words starter_names() {
  Words names;
  for (const Starter& starter : starters()) names.push_back(starter.name);
  return names;
}

}  // namespace spectrad
