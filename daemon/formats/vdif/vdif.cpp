#include "daemon/formats/vdif/vdif.hpp"

#include <fmt/format.h>

#include "daemon/formats/vdif/header.hpp"
#include "pipeline/base/text.hpp"

namespace spectrad {
namespace {

// Each frame's header repeats the layout of the first, at a time or in a thread of its own.
bool is_vdif(std::string_view beginning) {
  const auto word = [beginning](std::size_t frame, std::size_t number) {
    return word_at(beginning, frame + 4 * number);
  };
  const auto seconds = [&](std::size_t frame) { return Count{word(frame, 0) & 0x3fffffff}; };
  constexpr std::uint32_t thread_bits = 0x3ff << 16;
  const std::size_t length = 8 * std::size_t{word(0, 2) & 0xffffff};
  const std::uint32_t epoch = word(0, 1) >> 24;
  if (length < 40 || length + 16 > beginning.size() || epoch > 63 ||
      (epoch == 0 && seconds(0) < 1'000'000)) {
    return false;
  }
  for (std::size_t frame = length; frame + 16 <= beginning.size(); frame += length) {
    if (word(frame, 2) != word(0, 2) || word(frame, 1) >> 24 != epoch ||
        ((word(frame, 3) ^ word(0, 3)) & ~thread_bits) != 0 ||
        std::abs(seconds(frame) - seconds(0)) > 1) {
      return false;
    }
  }
  return bytes_at(beginning, length, 16) != bytes_at(beginning, 0, 16);
}

SampleFile open_vdif(const StoredFile& stored, const FileOptions& options) {
  const auto header_at = [&](Count offset) {
    return VdifHeader(
        stored.text({offset, std::min(VdifHeader::most_bytes, stored.size() - offset)}));
  };
  const Count length = header_at(0).frame_bytes;
  if (length < 24 || length > stored.size())
    throw Refusal("its first frame is cut short, or is not VDIF");
  const Count end = round_down(stored.size(), length);
  // But for its length, the header of an invalid frame may be anything.
  Count start = 0;
  while (start + length < end && header_at(start).is_invalid) start += length;
  const VdifHeader first = header_at(start);
  if (first.is_invalid) throw Refusal("all its frames are marked as invalid");
  FrameShape shape = first.shape();
  const std::optional<double> rate = options.sample_rate ? options.sample_rate : first.sample_rate;
  if (!rate) throw Refusal("its VDIF headers do not say their rate; give sample_rate");
  const Count per_second = frames_in_a_second(*rate, shape);

  std::vector<StoredFrame> frames;
  std::map<Count, Count> threads;  // Their places, by their ids.
  for (Count offset = start; offset < end; offset += length) {
    const VdifHeader header = header_at(offset);
    if (header.is_invalid) continue;
    if (!header.has_layout_of(first) || header.frame_bytes != length)
      throw Refusal(fmt::format(
          "its frame at byte {} has another layout, station or epoch than its first", offset));
    if (header.number >= per_second)
      throw Refusal(fmt::format(
          "it has a frame {} within a second, which is too many for a sample_rate of {}",
          header.number, *rate));
    frames.push_back({(header.seconds - first.seconds) * per_second + header.number, header.thread,
                      offset + header.header_bytes});
    threads.try_emplace(header.thread);
  }
  shape.sources = 0;
  for (auto& [id, place] : threads) place = shape.sources++;
  for (StoredFrame& frame : frames) frame.source = threads.at(frame.source);

  SampleFile file{
      .keys = {{"counts", "true"},
               {"levels", fmt::format("[{}]", fmt::join(vdif_levels(first.bits), ", "))}}};
  file.describe("sample_rate", *rate);
  if (end < stored.size())
    file.warnings.push_back(fmt::format("its last {} are not a whole frame, and go unused",
                                        plural(stored.size() - end, "byte")));
  describe_frames(
      stored, std::move(frames), shape,
      [&](Count set) { return first.second().after(set * shape.samples, *rate); },
      options.flags_missing, file);
  if (shape.sources > 1 && first.channels > 1)
    file.keys["channels"] = fmt::format("[thread: {}, channel: {}]", shape.sources, first.channels);
  return file;
}

}  // namespace

FileKind vdif_kind() {
  return {"VDIF", ".vdif", is_vdif, open_vdif, {}, true};
}

FileFormat vdif_format() {
  return {{vdif_kind()}};
}

}  // namespace spectrad
