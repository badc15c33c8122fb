// SDRangel's .sdriq: 32 bytes with the rate, the frequency, the time and the depth, then I and Q.
#include <boost/crc.hpp>
#include "daemon/formats/file_format.hpp"

namespace spectrad {

namespace {

// The header ends with its own CRC.
bool is_sdriq(std::string_view beginning) {
  if (beginning.size() < 32 || (word_at(beginning, 20) != 16 && word_at(beginning, 20) != 24))
    return false;
  boost::crc_32_type crc;
  crc.process_bytes(beginning.data(), 28);
  return crc.checksum() == word_at(beginning, 28);
}

SampleFile open_sdriq(const StoredFile& stored, const FileOptions& options) {
  constexpr Count header_bytes = 32;
  if (!is_sdriq(stored.beginning(header_bytes)))
    throw Refusal(
        "its SDRangel header fails its checksum, so it is damaged or of an early version");
  SampleFile file;
  // Samples of 24 bits are kept in integers of 32.
  const bool is_deep = stored.number<std::uint32_t>(20) == 24;
  file.describe({{is_deep ? Scalar::i32 : Scalar::i16, true}});
  if (is_deep && !options.as_stored) file.describe("scale", 256);
  file.describe("sample_rate", stored.number<std::uint32_t>(0));
  file.describe("center_frequency", static_cast<double>(stored.number<std::uint64_t>(4)));
  file.start.series = file.end.series = file.keys["center_frequency"];

  // Early versions count seconds, and later ones milliseconds. 1e11 is 1973 or the year 5138.
  const auto ticks = stored.number<Count>(12);
  if (ticks > 0) file.start.time = Timestamp{}.after(ticks, ticks < 100'000'000'000 ? 1 : 1000);
  file.segments = {
      stored.recording({{header_bytes, stored.size() - header_bytes}}, file.start.time)};
  return file;
}

}  // namespace

FileFormat sdriq_format() {
  return {{{"SDRangel's sdriq", ".sdriq", is_sdriq, open_sdriq}}};
}

}  // namespace spectrad
