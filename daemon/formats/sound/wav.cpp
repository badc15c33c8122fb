// WAV, RF64 and BW64. libsndfile says what the samples are, and decodes those that are not plain
// numbers. Where they lie is worked out here: it stops at the first data chunk, and believes its
// length.
#include <fmt/core.h>

#include "daemon/formats/bare_samples.hpp"
#include "daemon/formats/decoded.hpp"
#include "daemon/formats/key_values.hpp"
#include "daemon/formats/sound/sound_length.hpp"
#include "daemon/formats/xml.hpp"
#include "pipeline/base/text.hpp"

namespace spectrad {
namespace {

constexpr Count wrap = Count{1} << 32;
constexpr Count chunk_header = 8;
constexpr std::size_t most_chunks = 10'000'000;

class Chunks {
 public:
  explicit Chunks(const StoredFile& file) : file_(file) {
    const std::string form = file.text({0, 4});
    if ((form != "RIFF" && form != "RIFX" && form != "RF64" && form != "BW64") ||
        file.text({8, 4}) != "WAVE")
      throw Refusal("it does not begin as a WAV file does");
    big_endian = form == "RIFX";
    for (Count offset = 12; !is_stale && !is_end(offset);) offset = read(offset);
    if (data.empty()) throw Refusal("it has no data chunk");
  }

  std::vector<Range> data;
  std::map<std::string, Range> others;  // The first of each name.
  bool big_endian = false;
  std::string mended;     // What was wrong with its length.
  bool is_stale = false;  // What follows the last of `data` is no chunk.

 private:
  // Taggers append their own, outside the chunks.
  bool is_end(Count offset) const {
    return after_tags(file_, offset) + chunk_header > file_.size();
  }

  bool is_chunk(Count offset) const {
    const std::string name = file_.text({offset, 4});
    return std::ranges::all_of(name, [](char letter) { return letter >= ' ' && letter <= '~'; }) &&
           (name == "data" || size_at(offset) <= file_.size() - offset - chunk_header);
  }

  Count size_at(Count offset) const { return file_.number<std::uint32_t>(offset + 4, big_endian); }

  // Not every writer pads a chunk of odd length.
  std::optional<Count> next_after(Range body) const {
    for (const Count offset : {round_up(body.end(), 2), body.end()}) {
      if (body.end() > file_.size()) break;
      // The header of a second file would pass for a chunk.
      refuse_joined_file(file_, offset);
      if (is_end(offset) || is_chunk(offset)) return offset;
    }
    return std::nullopt;
  }

  Count read(Count offset) {
    const std::string name = file_.text({offset, 4});
    Range body{offset + chunk_header, size_at(offset)};
    if (name == "data") body = data.emplace_back(true_extent(body));
    if (is_stale) return body.end();
    if (name != "data" && others.size() < 64) others.try_emplace(name, body);
    const std::optional<Count> next = next_after(body);
    if (!next || ++chunks_ > most_chunks)
      throw Refusal(
          fmt::format("its chunks break off after the {} at byte {}", in_quotes(name), offset));
    return *next;
  }

  Range true_extent(Range stated) {
    const Count rest = file_.size() - stated.first;
    if (stated.count == wrap - 1 && others.contains("ds64"))
      stated.count = std::max<Count>(0, file_.number<Count>(others["ds64"].first + 8));
    for (Range body = stated; body.count <= rest; body.count += wrap) {
      if (!next_after(body)) continue;
      if (body.count != stated.count) mended = "its length has wrapped round at 4 GiB";
      return body;
    }
    if (stated.count != 0 && stated.count != wrap - 1 && stated.count <= rest) {
      is_stale = true;
      return stated;
    }
    mended = fmt::format("it says that it has {} of samples, so it is unfinished or cut short",
                         plural(stated.count, "byte"));
    return {stated.first, rest};
  }

  const StoredFile& file_;
  std::size_t chunks_ = 0;
};

// What libsndfile is shown: the file up to the end of its first data, since a second data chunk
// would confuse it, and with BW64's first word replaced by that of RF64, which is laid out alike.
StoredFile for_libsndfile(const StoredFile& file, Count size) {
  if (file.text({0, 4}) != "BW64") return file.part(file.path(), {0, size});
  return file.unpacked(file.path(), size, [file](Count offset, std::span<std::byte> room) {
    file.read(offset, room);
    for (Count place = offset; place < std::min<Count>(2, offset + std::ssize(room)); ++place)
      room[place - offset] = static_cast<std::byte>(place == 0 ? 'R' : 'F');
    return std::ssize(room);
  });
}

// SDR Console's chunk.
std::optional<Timestamp> read_xml_auxi(const std::string& xml, SampleFile& file) try {
  for (const XmlElement& element : read_xml(xml)) {
    const std::optional<double> frequency = element.attributes.number("RadioCenterFreq");
    if (!frequency) continue;
    const Count seconds = element.attributes.whole("UTCSeconds", 0, 0, Count{1} << 36);
    file.describe("center_frequency", *frequency);
    return seconds > 0 ? std::optional(Timestamp{seconds}) : std::nullopt;
  }
  return std::nullopt;
} catch (const Refusal& refusal) {
  file.warnings.push_back(fmt::format("its auxi chunk is not used, since {}", refusal.what()));
  return std::nullopt;
}

// SpectraVue's chunk, which other SDR programs write too: two SYSTEMTIMEs, then the frequency.
std::optional<Timestamp> read_auxi(const StoredFile& stored, Range chunk, SampleFile& file) {
  if (chunk.count < 36) return std::nullopt;
  const std::string text = stored.text({chunk.first, std::min(chunk.count, MiB)});
  if (begins_as_xml(text)) return read_xml_auxi(text, file);
  const auto part = [&](Count index) {
    return stored.number<std::uint16_t>(chunk.first + 2 * index);
  };
  const std::optional<Timestamp> time =
      Timestamp::parse(fmt::format("{:04}-{:02}-{:02}T{:02}:{:02}:{:02}.{:03}Z", part(0), part(1),
                                   part(3), part(4), part(5), part(6), part(7)));
  if (time) file.describe("center_frequency", stored.number<std::uint32_t>(chunk.first + 32));
  return time;
}

}  // namespace

SampleFile open_wav(const StoredFile& stored, const FileOptions& options) {
  const Chunks chunks(stored);
  const auto sound = std::make_shared<Sound>(for_libsndfile(stored, chunks.data.front().end()));
  if (chunks.is_stale)
    throw Refusal(stale_length_refusal(stored, chunks.data.back(), *sound, options));
  const SF_INFO& info = sound->info();

  SampleFile file;
  file.describe("sample_rate", info.samplerate);
  if (!options.iq && info.channels == 2 &&
      (chunks.others.contains("auxi") || chunks.others.contains("kiwi"))) {
    file.warnings.emplace_back(likely_iq);
  }
  const std::optional<SampleLayout> plain = sound->stored_layout();
  if (!plain) {
    if (!chunks.mended.empty() || chunks.data.size() > 1)
      throw Refusal("it is compressed, and " +
                    (chunks.mended.empty() ? "has several data chunks" : chunks.mended));
    file.describe(sound->layout());
    file.segments = {sound};
    return file;
  }
  SampleLayout layout = *plain;
  layout.format.big_endian = chunks.big_endian && layout.format.scalar_bytes() > 1;
  if (const Count stated =
          stored.number<std::uint16_t>(chunks.others.at("fmt ").first + 12, chunks.big_endian);
      stated != layout.bytes_of(1)) {
    throw Refusal(fmt::format("its header says both {} and {} bytes for a sample of all channels",
                              stated, layout.bytes_of(1)));
  }
  const auto auxi = chunks.others.find("auxi");
  if (auxi != chunks.others.end()) file.start.time = read_auxi(stored, auxi->second, file);
  file.segments = {stored.recording(chunks.data, file.start.time)};
  if (const auto frequency = file.keys.find("center_frequency"); frequency != file.keys.end())
    file.start.series = file.end.series = frequency->second;
  // A WAV's bytes have 128 for zero, where the format ru8 has 127.5.
  if (layout.format.scalar == Scalar::u8 && !options.as_stored) {
    layout.format.scalar = Scalar::i8;
    file.segments = {converted(file.segments.front(), from_offset_binary(layout.format))};
  }
  file.describe(layout);
  if (!chunks.mended.empty()) {
    file.warnings.push_back(fmt::format(
        "{}; reading the {} that it has", chunks.mended,
        plural(layout.samples_in(file.segments.front()->size().value_or(0)), "sample")));
  }
  return file;
}

}  // namespace spectrad
