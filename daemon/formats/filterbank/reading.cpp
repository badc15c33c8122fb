#include "daemon/formats/filterbank/reading.hpp"

#include <fmt/core.h>

#include <cmath>

#include "daemon/formats/filterbank/header.hpp"
#include "daemon/formats/sky.hpp"
#include "pipeline/base/limits.hpp"
#include "pipeline/base/text.hpp"

namespace spectrad {
namespace {

double number_in(const SigprocHeader& header, const char* key,
                 std::optional<double> by_default = {}) {
  if (!header.numbers.contains(key) && !by_default)
    throw Refusal(fmt::format("its header has no {}", key));
  const double number = header.numbers.contains(key) ? header.numbers.at(key) : *by_default;
  if (!std::isfinite(number)) throw Refusal(fmt::format("its {} is not a finite number", key));
  return number;
}

SampleLayout sigproc_layout(const SigprocHeader& header, bool has_spectra) {
  const auto bits = static_cast<Count>(number_in(header, "nbits"));
  const auto bins = static_cast<Count>(
      number_in(header, "nchans", has_spectra ? std::nullopt : std::optional(1)));
  const auto feeds = static_cast<Count>(number_in(header, "nifs", 1));
  if (bins < 1 || feeds < 1 || bins > limits::whole_frame_samples / feeds)
    throw Refusal(fmt::format("its header has {} channels and {} IFs", bins, feeds));
  if (bits != 32 && (bits > 16 || !std::has_single_bit<std::uint64_t>(bits)))
    throw Refusal(fmt::format("its nbits is {}, and 1, 2, 4, 8, 16 and 32 can be read", bits));
  const bool is_signed = bits == 8 && number_in(header, "signed", 0) != 0;
  const SampleFormat format{bits == 32 ? Scalar::f32 : find_integer(bits, is_signed).value(),
                            false};
  return has_spectra ? SampleLayout{format, feeds, 1, bins} : SampleLayout{format, feeds * bins};
}

SampleFile open_sigproc(const StoredFile& stored, const FileOptions& /*options*/) {
  const SigprocHeader header = SigprocHeader::read(stored.beginning(telling_bytes));
  const double type = number_in(header, "data_type", 1);
  if (type < 0 || type > 2)
    throw Refusal(
        fmt::format("its data_type is {}, and only filterbanks and time series can be read", type));
  const SampleLayout layout = sigproc_layout(header, type != 2);
  SampleFile file{.keys = {{"counts", "true"}}, .observation = header.observation()};
  file.describe(layout);
  if (number_in(header, "tsamp") <= 0) throw Refusal("its tsamp is not above 0");
  file.describe("sample_rate", 1 / number_in(header, "tsamp"));
  if (type != 2) {
    file.keys["bins"] = std::to_string(layout.bins);
    file.describe("center_frequency", 1e6 * number_in(header, "fch1"));
    file.describe("bin_width", 1e6 * number_in(header, "foff"));
  }
  const auto first = static_cast<Count>(header.size);
  const Count bytes = round_down(stored.size() - first, layout.granule_bytes());
  if (const Count rest = stored.size() - first - bytes; rest > 0)
    file.warnings.push_back(
        fmt::format("its last {} are not a whole row, and go unused", plural(rest, "byte")));
  file.segments = {stored.recording({{first, bytes}}, time_of_mjd(number_in(header, "tstart", 0)))};
  return file;
}

}  // namespace

FileKind sigproc_kind() {
  using namespace std::string_view_literals;
  return {"SIGPROC", ".fil .tim", magic({"\x0c\0\0\0HEADER_START"sv}), open_sigproc};
}

}  // namespace spectrad
