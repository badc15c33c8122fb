#include "daemon/formats/spead/spead.hpp"

#include <fmt/core.h>

#include <numeric>

#include "daemon/formats/frame_sets.hpp"
#include "daemon/formats/joined_file.hpp"
#include "daemon/formats/spead/packet.hpp"
#include "pipeline/base/limits.hpp"
#include "pipeline/base/text.hpp"

namespace spectrad {
namespace {

constexpr Count most_spead_packet_bytes = 64 * KiB;
constexpr Count most_spead_set_bytes = 64 * MiB;

struct StoredHeaps {
  using Parts = std::map<Count, Range>;  // In the file, by their offsets in the heap's samples.

  std::map<std::pair<Count, Count>, Parts> parts;  // By timestamp and source.
  std::map<Count, Count> sources;                  // Their places, by their ids.
  std::optional<Count> bytes;                      // Of the samples in each.
};

// `payload` is where the packet's payload begins in the file.
void note_heap_part(const spead::Packet& packet, Count payload, StoredHeaps& heaps) {
  const spead::ItemIds& ids = spead::digitiser_ids;
  const std::optional<Range> data = packet.extent(ids.data);
  if (!data && packet.is_about_the_stream()) return;
  const std::optional<Count> timestamp = packet.number(ids.timestamp);
  const std::optional<Count> source = packet.number(ids.source);
  if (!data || !timestamp || !source || data->count <= 0) {
    throw Refusal(
        "its heaps are not those of MeerKAT's digitisers; replay them to a spead input, which can "
        "be told their layout");
  }
  if (heaps.bytes.value_or(data->count) != data->count)
    throw Refusal(fmt::format("it has heaps of {} and of {} bytes", *heaps.bytes, data->count));
  heaps.bytes = data->count;
  const Count first = std::max(packet.offset, data->first);
  const Count end = std::min(packet.offset + std::ssize(packet.payload), data->end());
  if (end <= first) return;
  heaps.sources.try_emplace(*source);
  heaps.parts[{*timestamp, *source}].try_emplace(
      first - data->first, Range{payload + first - packet.offset, end - first});
}

StoredHeaps find_heaps(const StoredFile& stored, SampleFile& file) {
  StoredHeaps heaps;
  Count offset = 0;
  while (offset + 8 <= stored.size()) {
    const Count head = 8 + 8 * Count{stored.number<std::uint16_t>(offset + 6, true)};
    if (head > stored.size() - offset) break;
    std::string bytes = stored.text({offset, head});
    const Count length = spead::Packet::length_of(std::as_bytes(std::span(bytes))).value_or(0);
    if (length <= most_spead_packet_bytes) bytes.resize(length);  // The payload need not be read.
    const std::optional<spead::Packet> packet =
        spead::Packet::parse(std::as_bytes(std::span(bytes)));
    if (!packet) throw Refusal(fmt::format("it has no packet of SPEAD at byte {}", offset));
    if (length > stored.size() - offset) break;
    note_heap_part(*packet, offset + head, heaps);
    offset += length;
  }
  if (offset < stored.size())
    file.warnings.push_back(fmt::format("its last {} are not a whole packet, and go unused",
                                        plural(stored.size() - offset, "byte")));
  Count place = 0;
  for (auto& source : heaps.sources) source.second = place++;
  return heaps;
}

// The timestamps count samples, so their step shows how many bits a sample has.
FrameShape shape_of_heaps(const StoredHeaps& heaps, const FileOptions& options) {
  const Count bytes = heaps.bytes.value_or(0);
  const Count sources = std::ssize(heaps.sources);
  if (sources == 0) throw Refusal("it has no heap with samples");
  if (sources > limits::channels || bytes > most_spead_set_bytes / sources)
    throw Refusal("its heaps of one time have more than " + format_bytes(most_spead_set_bytes));
  Count step = 0;
  for (const auto& [key, parts] : heaps.parts)
    step = std::gcd(step, key.first - heaps.parts.begin()->first.first);
  const SampleFormat format = options.format.value_or(
      SampleFormat{.scalar = Scalar::i10, .complex = false, .big_endian = true});
  const SampleLayout layout{format, 1};
  const Count samples = 8 * bytes / layout.sample_bits();
  if (samples * layout.sample_bits() != 8 * bytes || (step != 0 && step != samples)) {
    throw Refusal(fmt::format(
        "its heaps have {} bytes and lie {} apart, which does not fit {}; give its format", bytes,
        plural(step, "sample"), format.name()));
  }
  return {layout, samples, sources};
}

SampleFile open_spead(const StoredFile& stored, const FileOptions& options) {
  if (!options.sample_rate) throw Refusal("SPEAD does not say its rate; give sample_rate");
  SampleFile file{.keys = {{"counts", "true"}}};
  const StoredHeaps heaps = find_heaps(stored, file);
  const FrameShape shape = shape_of_heaps(heaps, options);
  const Count first = heaps.parts.begin()->first.first;
  std::vector<StoredFrame> frames;
  std::vector<Range> stretches;
  for (const auto& [key, parts] : heaps.parts) {
    Count whole = 0;
    for (const auto& [offset, part] : parts) whole = offset == whole ? whole + part.count : -1;
    if (whole != heaps.bytes) continue;
    frames.push_back({(key.first - first) / shape.samples, heaps.sources.at(key.second),
                      std::ssize(frames) * whole});
    for (const auto& [offset, part] : parts) stretches.push_back(part);
  }
  const auto time_of = [&](Count set) {
    return options.sync_time
               ? options.sync_time->after(first + set * shape.samples, *options.sample_rate)
               : std::nullopt;
  };
  describe_frames(joined(stored, std::move(stretches)), std::move(frames), shape, time_of,
                  options.flags_missing, file);
  return file;
}

}  // namespace

FileKind spead_kind() {
  using namespace std::string_view_literals;
  return {"SPEAD packets", ".spead", magic({"\x53\4\2\6\0\0"sv, "\x53\4\3\5\0\0"sv}), open_spead};
}

FileFormat spead_format() {
  return {{spead_kind()}};
}

}  // namespace spectrad
