// PSRDADA: a header of keys and values in text, and then voltages or detected powers.
#include <fmt/core.h>

#include <set>

#include "daemon/formats/decoded.hpp"
#include "daemon/formats/file_format.hpp"
#include "daemon/formats/key_values.hpp"
#include "daemon/formats/sky.hpp"
#include "pipeline/base/limits.hpp"
#include "pipeline/base/text.hpp"

namespace spectrad {
namespace {

constexpr Count usual_header = 4096;
constexpr Count longest_header = MiB;

// Samples that lie as [heap][polarisation][channel][time within the heap].
struct Heaps {
  Count samples = 1;
  bool swaps_neighbours = false;  // Each two samples in time have changed places.
};

struct Instrument {
  Heaps heaps;
  Count bits = 8;
  bool offset_binary = false;  // Unless the header has an ENCODING.
};

// Back ends whose order is their own, whatever ORDER says.
const std::map<std::string, Instrument> instruments{
    {"mkbf", {{256}}}, {"mkbfro", {{256, true}}}, {"caspsr", {{4}}}, {"uwb", {{2048}, 16, true}}};
const std::set<std::string> unread_instruments{"apsr", "bpsr", "cpsr2", "medusa"};

// The key's value in lower case, which has to be absent or one of `known`.
std::string choice_of(const KeyValues& header, const std::string& key,
                      const std::set<std::string>& known) {
  std::string value = lower_case(header.text(key));
  if (!value.empty() && !known.contains(value)) {
    throw Refusal(fmt::format("its {} is {}, which spectrad does not read", key,
                              in_quotes(header.text(key))));
  }
  return value;
}

struct DadaSamples {
  explicit DadaSamples(const KeyValues& header)
      : bits(header.whole("NBIT", {}, -64, 64)),
        bands(header.whole("NCHAN", 1, 1, limits::channels)),
        polarisations(header.whole("NPOL", 1, 1, 4)) {
    const std::map<Count, Scalar> scalars{
        {8, Scalar::i8}, {16, Scalar::i16}, {32, Scalar::f32}, {-32, Scalar::f32}};
    if (!scalars.contains(bits))
      throw Refusal(
          fmt::format("its samples have {} bits, and those of 8, 16 and 32 can be read", bits));
    if (header.whole("NANT", 1, 0, 1 << 20) > 1)
      throw Refusal("its NANT is above 1, and the order of several antennas is not known");
    const std::string state = choice_of(
        header, "STATE", {"nyquist", "analytic", "intensity", "ppqq", "coherence", "stokes"});
    is_detected = !state.empty() && state != "nyquist" && state != "analytic";
    const Count parts = state == "analytic" ? 2 : 1;
    const Count stated = header.whole("NDIM", parts, 1, 4);
    if (stated > 2 || (!state.empty() && stated != parts)) {
      throw Refusal(fmt::format("its NDIM is {}, which cannot be read with the STATE {}", stated,
                                in_quotes(header.text("STATE"))));
    }
    const bool big_endian = choice_of(header, "ENDIAN", {"little", "big"}) == "big" && bits != 8;
    layout = {{scalars.at(bits), stated == 2, big_endian}, bands * polarisations};
    if (is_detected && !layout.format.floating()) {
      throw Refusal(
          "it holds detected powers as integers, and DADA does not say whether those are signed");
    }
  }

  Count bits;
  Count bands;
  Count polarisations;
  bool is_detected = false;
  SampleLayout layout;
};

// None if time is slowest and polarisation fastest already. Axes of length 1 can stand anywhere.
std::optional<Heaps> heaps_by_order(const KeyValues& header, const DadaSamples& samples) {
  std::string order = lower_case(header.text("ORDER"));
  if (order.empty()) return std::nullopt;
  const bool places_polarisations =
      order.front() == 't' || order.find('p') != std::string::npos || samples.polarisations == 1;
  std::erase_if(order, [&](char axis) {
    return axis == 's' || (axis == 'f' && samples.bands == 1) ||
           (axis == 'p' && samples.polarisations == 1);
  });
  if (order == "tpf") return Heaps{};
  if (places_polarisations && std::set<std::string>{"t", "tf", "tp", "tfp"}.contains(order))
    return std::nullopt;
  throw Refusal(
      fmt::format("its samples lie in an order of their own (ORDER {}), and only those with time "
                  "slowest can be read",
                  in_quotes(header.text("ORDER"))));
}

const Instrument* instrument_of(const KeyValues& header, const DadaSamples& samples) {
  const std::string name = lower_case(header.text("INSTRUMENT"));
  const auto found = instruments.find(name);
  if (found == instruments.end() ? unread_instruments.contains(name)
                                 : found->second.bits != samples.bits) {
    throw Refusal(fmt::format(
        "its INSTRUMENT {} packs samples of {} bits in a way that spectrad does not read",
        in_quotes(header.text("INSTRUMENT")), samples.bits));
  }
  return found != instruments.end() ? &found->second : nullptr;
}

// To time slowest and polarisation fastest.
Conversion out_of_heaps(const Heaps& heaps, const DadaSamples& samples) {
  const Count bytes = samples.layout.bytes_of(heaps.samples);
  return {bytes, bytes, [=](std::span<const std::byte> from, std::span<std::byte> to) {
            const Count width = samples.layout.format.bytes_of(1);
            const Count channels = samples.layout.channels;
            const Count swap = heaps.swaps_neighbours ? 1 : 0;
            for (Count run = 0; run * heaps.samples * width < std::ssize(from); ++run) {
              const Count stored = run % channels;
              const Count channel =
                  stored % samples.bands * samples.polarisations + stored / samples.bands;
              std::byte* first = &to[run / channels * bytes + channel * width];
              for (Count time = 0; time < heaps.samples; ++time) {
                std::memcpy(first + (time ^ swap) * channels * width,
                            &from[(run * heaps.samples + time) * width], width);
              }
            }
          }};
}

// Has the file's one segment give signed values in the usual order.
void untangle(const KeyValues& header, const DadaSamples& samples, Range bytes, SampleFile& file) {
  std::shared_ptr<Recording>& recording = file.segments.front();
  const Instrument* instrument = samples.is_detected ? nullptr : instrument_of(header, samples);
  const std::string encoding = choice_of(header, "ENCODING", {"twoscomplement", "offsetbinary"});
  if (!samples.layout.format.floating() &&
      (encoding.empty() ? instrument != nullptr && instrument->offset_binary
                        : encoding == "offsetbinary")) {
    recording = converted(recording, from_offset_binary(samples.layout.format));
    file.type_is_open = false;
  }
  const std::optional<Heaps> heaps =
      instrument != nullptr ? instrument->heaps : heaps_by_order(header, samples);
  const Count block = samples.layout.bytes_of(heaps.value_or(Heaps{}).samples);
  if (!heaps) {
    if (bytes.first % block != 0)
      file.warnings.emplace_back("by its OBS_OFFSET, it begins in the middle of a sample");
    return;
  }
  if (bytes.first % block != 0)
    throw Refusal(fmt::format("by its OBS_OFFSET, it begins within a heap of {} bytes", block));
  if (bytes.count % block != 0) {
    file.warnings.push_back(fmt::format("its last {} are not a whole heap of {}, and go unused",
                                        plural(bytes.count % block, "byte"), block));
  }
  recording = converted(recording, out_of_heaps(*heaps, samples));
  file.type_is_open = false;
}

// UTC_START is such as 2013-07-02-01:37:40, and the file begins so many samples later.
std::optional<Timestamp> time_of(const KeyValues& header, Count samples, SampleFile& file) {
  std::string start = header.text("UTC_START");
  if (start.empty()) return std::nullopt;
  const std::optional<Timestamp> time =
      Timestamp::parse(start.size() > 10 ? start.replace(10, 1, "T") + "Z" : "");
  if (!time || (!file.rate && samples > 0)) {
    file.warnings.emplace_back(
        time ? "it has no TSAMP, so its time is not known"
             : "its UTC_START is no time such as 2026-12-25-11:00:00, and is not used");
    return std::nullopt;
  }
  const std::optional<Timestamp> exact =
      time->after(header.whole("PICOSECONDS", 0, 0, 1'000'000'000'000), 1e12);
  return exact ? exact->after(samples, file.rate.value_or(1)) : std::nullopt;
}

void describe_band(const KeyValues& header, const DadaSamples& samples, SampleFile& file) {
  if (samples.is_detected) {
    file.warnings.emplace_back(
        "it holds detected powers, so its spectrum is of their changes in time, from 0 Hz");
    return;
  }
  const double width = header.number("BW").value_or(0);
  if (width < 0) file.keys["sideband"] = "lower";
  if (samples.bands > 1 && samples.layout.format.complex && width != 0 && header.number("FREQ")) {
    file.describe_subbands(
        fmt::format("[subband: {}, polarization: {}]", samples.bands, samples.polarisations),
        1e6 * *header.number("FREQ"), 1e6 * width / static_cast<double>(samples.bands));
  } else if (samples.bands > 1) {
    file.warnings.emplace_back(
        "each of its channels has a frequency of its own, so frequencies count from each one's "
        "centre");
  } else if (const std::optional<double> centre = header.number("FREQ")) {
    // FREQ is the middle of the band, and real samples have their bin 0 at its edge.
    file.describe("center_frequency",
                  1e6 * *centre - (samples.layout.format.complex ? 0 : 1e6 * width / 2));
  }
}

bool is_dada(std::string_view beginning) {
  return beginning.starts_with("HEADER ") ||
         !KeyValues::words(beginning.substr(0, 4096)).text("HDR_SIZE").empty();
}

SampleFile open_dada(const StoredFile& stored, const FileOptions& /*options*/) {
  const Count header_bytes =
      KeyValues::words(stored.beginning(usual_header)).whole("HDR_SIZE", {}, 1, longest_header);
  const KeyValues header = KeyValues::words(stored.text({0, header_bytes}));
  const DadaSamples samples(header);
  SampleFile file{.keys = {{"counts", "true"}}, .type_is_open = true};
  file.describe(samples.layout);
  if (const double microseconds = header.number("TSAMP").value_or(0); microseconds > 0)
    file.describe("sample_rate", 1e6 / microseconds);
  describe_band(header, samples, file);
  const std::optional<double> hours = sexagesimal(header.text("RA"));
  file.observation = {header.text("SOURCE"), hours ? std::optional(15 * *hours) : std::nullopt,
                      sexagesimal(header.text("DEC")), header.text("TELESCOPE")};

  // Of the whole observation, which may go on over many files.
  const Range bytes{header.whole("OBS_OFFSET", 0, 0, Count{1} << 53), stored.size() - header_bytes};
  const std::string series = header.text("UTC_START") + " " + header.text("FREQ");
  file.start = {series, bytes.first, time_of(header, samples.layout.samples_in(bytes.first), file)};
  file.segments = {stored.recording({{header_bytes, bytes.count}}, file.start.time)};
  untangle(header, samples, bytes, file);
  file.end = {series, bytes.first + file.segments.front()->size().value_or(0)};
  return file;
}

}  // namespace

FileFormat dada_format() {
  return {{{"DADA", ".dada", is_dada, open_dada}}};
}

}  // namespace spectrad
