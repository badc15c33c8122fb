// Mark 5B, VLBI's older format. Its headers have a time, and say nothing of the samples.
#include <fmt/format.h>

#include "daemon/formats/file_format.hpp"
#include "daemon/formats/frame_sets.hpp"
#include "daemon/formats/sky.hpp"
#include "pipeline/base/text.hpp"

namespace spectrad {
namespace {

constexpr Count mark5b_header = 16;
constexpr Count mark5b_payload = 10000;
constexpr std::uint32_t mark5b_sync = 0xabaddeed;
constexpr std::uint32_t fill_pattern = 0x11223344;
constexpr Count days_told = 1000;  // Only the last three digits of the day are.

// None if a digit is above 9.
std::optional<Count> from_bcd(std::uint32_t digits) {
  Count number = 0;
  for (int shift = 28; shift >= 0; shift -= 4) {
    if ((digits >> shift & 15) > 9) return std::nullopt;
    number = 10 * number + (digits >> shift & 15);
  }
  return number;
}

FrameShape mark5b_shape(const FileOptions& options) {
  if (!options.sample_rate || !options.channels) {
    throw Refusal(
        "Mark 5B does not say what it holds; give sample_rate and channels, and format: ru1 if its "
        "samples do not have 2 bits");
  }
  const Count bits = options.format ? options.format->scalar_bits() : 2;
  if (bits > 2 || bits * *options.channels > 32 || 32 % (bits * *options.channels) != 0)
    throw Refusal(
        "Mark 5B has samples of 1 or 2 bits, whose channels fill 1, 2, 4, 8, 16 or 32 bits");
  const SampleLayout layout{{find_integer(bits, false).value(), false}, *options.channels};
  return {layout, layout.samples_in(mark5b_payload)};
}

SampleFile open_mark5b(const StoredFile& stored, const FileOptions& options) {
  const FrameShape shape = mark5b_shape(options);
  const Count per_second = frames_in_a_second(*options.sample_rate, shape);
  constexpr Count length = mark5b_header + mark5b_payload;
  const Count end = round_down(stored.size(), length);
  // The day nearest to this one that ends in the header's digits.
  std::optional<Count> near =
      options.date ? std::optional(options.date->seconds / seconds_a_day + mjd_of_1970)
                   : std::nullopt;
  std::vector<StoredFrame> frames;
  for (Count offset = 0; offset < end; offset += length) {
    const std::string start = stored.text({offset, mark5b_header + 8});
    if (word_at(start, mark5b_header) == fill_pattern &&
        word_at(start, mark5b_header + 4) == fill_pattern)
      continue;
    const std::optional<Count> time = from_bcd(word_at(start, 8));
    const Count number = word_at(start, 4) & 0x7fff;
    if (word_at(start, 0) != mark5b_sync || !time || *time % 100'000 >= seconds_a_day)
      throw Refusal(fmt::format("it has no header of Mark 5B at byte {}", offset));
    if (number >= per_second)
      throw Refusal(
          fmt::format("it has a frame {} within a second, which is too many for that sample_rate "
                      "and those channels",
                      number));
    const Count digits = *time / 100'000;
    if (!near) near = days_told + digits;
    const Count day = *near +
                      ((digits - *near + days_told / 2) % days_told + days_told) % days_told -
                      days_told / 2;
    frames.push_back({((day - *near) * seconds_a_day + *time % 100'000) * per_second + number, 0,
                      offset + mark5b_header});
  }
  if (frames.empty()) throw Refusal("it has no valid frame");

  SampleFile file{.keys = {{"counts", "true"},
                           {"levels", shape.layout.format.scalar_bits() == 1
                                          ? "[1, -1]"
                                          : fmt::format("[-{0}, 1, -1, {0}]", vlbi_high_level)}}};
  file.describe("sample_rate", *options.sample_rate);
  if (!options.date)
    file.warnings.emplace_back(
        "it has only the last three digits of its day, so its time is not used; give a date within "
        "500 days of it");
  if (end < stored.size())
    file.warnings.push_back(fmt::format("its last {} are not a whole frame, and go unused",
                                        plural(stored.size() - end, "byte")));
  const auto time_of = [&](Count set) -> std::optional<Timestamp> {
    if (!options.date) return std::nullopt;
    return Timestamp{(*near - mjd_of_1970) * seconds_a_day + set / per_second}.after(
        set % per_second * shape.samples, *options.sample_rate);
  };
  describe_frames(stored, std::move(frames), shape, time_of, options.flags_missing, file);
  return file;
}

}  // namespace

FileFormat mark5b_format() {
  return {{{"Mark 5B", ".m5b", magic({"\xed\xde\xad\xab"}), open_mark5b}}};
}

}  // namespace spectrad
