#include "daemon/formats/sound/sound_length.hpp"

#include <fmt/core.h>

#include <numeric>
#include <set>

#include "daemon/formats/signatures.hpp"
#include "pipeline/base/text.hpp"

namespace spectrad {
namespace {

using namespace std::string_view_literals;

// So many bytes after the last sample may be padding, or a codec's last block.
constexpr Count most_padding = 4 * KiB;

// Their headers or pages show where the samples end, so they are checked when they are opened.
const std::set<int> measured_containers{SF_FORMAT_WAV, SF_FORMAT_WAVEX, SF_FORMAT_RF64,
                                        SF_FORMAT_W64, SF_FORMAT_AIFF,  SF_FORMAT_CAF,
                                        SF_FORMAT_AU,  SF_FORMAT_OGG,   SF_FORMAT_SD2};

// In these, libsndfile may take all that follows the header for samples, even a second header.
const std::set<int> open_ended_containers{
    SF_FORMAT_NIST, SF_FORMAT_IRCAM, SF_FORMAT_PAF,  SF_FORMAT_PVF,  SF_FORMAT_VOC,
    SF_FORMAT_SVX,  SF_FORMAT_AVR,   SF_FORMAT_WVE,  SF_FORMAT_MAT4, SF_FORMAT_MAT5,
    SF_FORMAT_XI,   SF_FORMAT_SDS,   SF_FORMAT_MPC2K};

// Shorter or empty at the end of the file.
std::string peek(const StoredFile& file, Count offset, Count bytes) {
  return offset < file.size() ? file.text({offset, std::min(bytes, file.size() - offset)}) : "";
}

std::optional<Count> find_mark(const StoredFile& file, Count from, std::string_view mark) {
  constexpr Count step = 128 * KiB;
  for (Count offset = from; offset < file.size(); offset += step) {
    const std::size_t found = peek(file, offset, step + std::ssize(mark)).find(mark);
    if (found != std::string::npos) return offset + static_cast<Count>(found);
  }
  return std::nullopt;
}

[[noreturn]] void refuse_second_file_at(Count offset) {
  throw Refusal(fmt::format(
      "it is several files joined, and the second begins at byte {}; give them as separate inputs",
      offset));
}

// 0 if no tag begins at `offset`.
Count tag_bytes(const StoredFile& file, Count offset) {
  const std::string head = peek(file, offset, 32);
  if (head.size() >= 10 && magic({"ID3\2", "ID3\3", "ID3\4"})(head)) {
    Count body = 0;
    for (const char digit : head.substr(6, 4)) body = body << 7 | (digit & 0x7f);
    const bool has_footer = (head[5] & 0x10) != 0;
    return body + (has_footer ? 20 : 10);
  }
  if (head.size() == 32 && head.starts_with("APETAGEX")) {
    const bool is_header = (head[23] & 0x20) != 0;
    return 32 + (is_header ? Count{file.number<std::uint32_t>(offset + 12)} : 0);
  }
  return head.starts_with("TAG") && file.size() - offset >= 128 ? 128 : 0;
}

bool has_only_tags_or_padding(const StoredFile& file, Count offset) {
  const std::string rest = peek(file, after_tags(file, offset), most_padding);
  return rest.size() < 8 ||
         (std::ssize(rest) < most_padding && rest.find_first_not_of('\0') == std::string::npos);
}

// What a header says of the samples, and where it says so.
struct StatedLength {
  Range samples;
  bool ends_there = false;  // Nothing but chunks, tags and padding follows them.
  Count field_offset = 0;
  std::string
      field_for_all;  // The field's bytes if the samples go on to the end. Empty if too far.
};

// How AIFF and CAF lay out their chunks: a name of four letters, a big-endian length, a body.
class ChunkedSound {
 public:
  explicit ChunkedSound(const StoredFile& file)
      : file_(file), is_caf_(file.beginning(4) == "caff"), header_(is_caf_ ? 12 : 8) {}

  // None if the chunks do not lead to samples, or the file is cut short: libsndfile reports both.
  std::optional<StatedLength> stated_length() const {
    Count chunk = is_caf_ ? 8 : 12;
    while (peek(file_, chunk, 4) != (is_caf_ ? "data" : "SSND")) {
      if (!is_chunk(chunk)) return std::nullopt;
      chunk = next(chunk);
    }
    const Count body = chunk + header_;
    const Count rest = file_.size() - body;
    if (rest < 8 || length(chunk) > rest) return std::nullopt;
    const Count preamble = is_caf_ ? 4 : 8 + Count{file_.number<std::uint32_t>(body, true)};
    if (preamble > rest) return std::nullopt;
    const Range samples{body + preamble, std::max(length(chunk), preamble) - preamble};
    std::string field;
    for (Count byte = header_ - 5; byte >= 0; --byte) field += static_cast<char>(rest >> 8 * byte);
    if (!is_caf_ && rest >> 32 != 0) field.clear();
    return StatedLength{samples, ends_with_chunks(samples.end()), chunk + 4, field};
  }

 private:
  Count length(Count chunk) const {
    return is_caf_ ? file_.number<Count>(chunk + 4, true)
                   : file_.number<std::uint32_t>(chunk + 4, true);
  }

  bool is_chunk(Count offset) const {
    return offset + header_ <= file_.size() &&
           std::ranges::all_of(file_.text({offset, 4}),
                               [](char letter) { return letter >= ' ' && letter <= '~'; }) &&
           length(offset) >= 0 && length(offset) <= file_.size() - offset - header_;
  }

  // Some writers pad a chunk of odd length with a zero, and some do not.
  Count after_pad(Count end) const { return end + (peek(file_, end, 1) == "\0"sv ? 1 : 0); }
  Count next(Count chunk) const { return after_pad(chunk + header_ + length(chunk)); }

  bool ends_with_chunks(Count end) const {
    for (Count offset = after_pad(end);; offset = next(offset)) {
      refuse_joined_file(file_, offset);
      if (has_only_tags_or_padding(file_, offset)) return true;
      if (!is_chunk(offset)) return false;
    }
  }

  const StoredFile& file_;
  const bool is_caf_;
  const Count header_;
};

// A length of all ones, which lies past the end of most files, means "to the end".
std::optional<StatedLength> stated_length_of_au(const StoredFile& file) {
  const bool big_endian = file.beginning(4) == ".snd";
  const Range samples{file.number<std::uint32_t>(4, big_endian),
                      file.number<std::uint32_t>(8, big_endian)};
  if (samples.end() > file.size() || samples.count == 0xffffffff) return std::nullopt;
  refuse_joined_file(file, samples.end());
  return StatedLength{samples, has_only_tags_or_padding(file, samples.end()), 8,
                      std::string(4, '\xff')};
}

// The pages that begin a stream come before all others, unless a second file follows.
void refuse_chained_ogg(const StoredFile& file) {
  constexpr Count page_header = 27;
  bool is_past_beginning = false;
  for (std::optional<Count> page = 0; page;) {
    const std::string head = peek(file, *page, page_header + 255);
    if (std::ssize(head) < page_header) return;
    if (!head.starts_with("OggS")) {
      page = find_mark(file, *page, "OggS\0"sv);
      continue;
    }
    const bool begins_stream = (head[5] & 2) != 0;
    if (begins_stream && is_past_beginning) refuse_second_file_at(*page);
    is_past_beginning = !begins_stream;
    const std::string lengths = head.substr(page_header, static_cast<unsigned char>(head[26]));
    *page += std::accumulate(lengths.begin(), lengths.end(), page_header,
                             [](Count sum, unsigned char length) { return sum + 1 + length; });
  }
}

std::optional<StatedLength> check_container(const StoredFile& file) {
  const std::string head = file.beginning(24);
  if (head.size() < 24) return std::nullopt;
  if (magic({".snd", "dns."})(head)) return stated_length_of_au(file);
  if (head.starts_with("caff") || (head.starts_with("FORM") && magic({"AIF"}, 8)(head)))
    return ChunkedSound(file).stated_length();
  if (head.starts_with("OggS")) refuse_chained_ogg(file);
  if (head.starts_with("riff")) {  // Wave64
    if (const auto size = file.number<Count>(16); size > 0) refuse_joined_file(file, size);
  }
  return std::nullopt;
}

StoredFile with_bytes_replaced(const StoredFile& file, Count first, const std::string& bytes) {
  return file.unpacked(file.path(), file.size(), [=](Count offset, std::span<std::byte> room) {
    file.read(offset, room);
    const Count end = std::min(first + std::ssize(bytes), offset + std::ssize(room));
    for (Count place = std::max(first, offset); place < end; ++place)
      room[place - offset] = static_cast<std::byte>(bytes[place - first]);
    return std::ssize(room);
  });
}

// Shows libsndfile the header as the writer would have left it on closing the file.
std::shared_ptr<Sound> open_unfinished(const StoredFile& file, const StatedLength& stated) try {
  auto sound =
      std::make_shared<Sound>(with_bytes_replaced(file, stated.field_offset, stated.field_for_all));
  if (sound->info().frames == 0) throw Refusal("none are found");
  return sound;
} catch (const Refusal& refusal) {
  throw Refusal(
      fmt::format("it is unfinished, and its samples cannot be decoded: {}", refusal.what()));
}

}  // namespace

Count after_tags(const StoredFile& file, Count offset) {
  while (const Count bytes = tag_bytes(file, offset)) offset += bytes;
  return offset;
}

void refuse_joined_file(const StoredFile& file, Count offset) {
  static const Signature wav = both(magic({"RIFF", "RIFX", "RF64", "BW64"}), magic({"WAVE"}, 8));
  static const Signature aiff = both(magic({"FORM"}), magic({"AIFF", "AIFC"}, 8));
  static const Signature other =
      magic({"caff\0\1"sv, ".snd", "dns.", "fLaC", "OggS", "riff\x2e\x91"});
  const Count start = after_tags(file, offset);
  const std::string head = peek(file, start, 12);
  if (wav(head) || aiff(head) || other(head)) refuse_second_file_at(start);
}

std::string stale_length_refusal(const StoredFile& file, Range stated, const Sound& sound,
                                 const FileOptions& options) {
  const std::string cause = fmt::format(
      "it says that it has {} of samples, and {} more follow that are no chunk; if they are "
      "samples too, ",
      plural(stated.count, "byte"), file.size() - stated.end());
  std::optional<SampleLayout> layout = sound.stored_layout();
  if (!layout) return cause + "mend the length in its header, since they are compressed";
  if (options.iq && layout->channels % 2 == 0) {
    layout->format.complex = true;
    layout->channels /= 2;
  }
  return cause + fmt::format(
                     "give --skip-bytes {} --format {} --channels {} --sample-rate {}, or the keys "
                     "of those names",
                     stated.first, layout->format.name(), layout->channels,
                     sound.info().samplerate);
}

std::shared_ptr<Sound> open_whole_sound(const StoredFile& file, const FileOptions& options,
                                        std::vector<std::string>& warnings) {
  const std::optional<StatedLength> stated = check_container(file);
  if (!stated || stated->ends_there) {
    auto sound = std::make_shared<Sound>(file);
    if (open_ended_containers.contains(sound->info().format & SF_FORMAT_TYPEMASK)) {
      if (const auto second = find_mark(file, 1, file.beginning(32)))
        refuse_second_file_at(*second);
    }
    return sound;
  }
  if (stated->samples.count > 0 || stated->field_for_all.empty())
    throw Refusal(stale_length_refusal(file, stated->samples, Sound(file), options));
  auto sound = open_unfinished(file, *stated);
  warnings.push_back(
      fmt::format("its header gives no length, so it is unfinished; reading the {} that it has",
                  plural(sound->info().frames, "sample")));
  return sound;
}

void refuse_undecoded_rest(const StoredFile& file, int container, Count place) {
  if (measured_containers.contains(container)) return;
  // The decoder reads ahead, so what follows the samples may begin before `place`.
  const Count from = std::max<Count>(1, place - 128 * KiB);
  if (container == SF_FORMAT_FLAC) {
    // The mark, and the header of the STREAMINFO block. A file may have tags before its own.
    for (const std::string_view mark : {"fLaC\0\0\0\x22"sv, "fLaC\x80\0\0\x22"sv}) {
      if (const auto second = find_mark(file, std::max(from, after_tags(file, 0) + 1), mark))
        refuse_second_file_at(*second);
    }
  }
  Count end = file.size();
  for (const std::string_view mark : {"ID3\2\0"sv, "ID3\3\0"sv, "ID3\4\0"sv, "APETAGEX"sv}) {
    const std::optional<Count> tag = find_mark(file, from, mark);
    if (tag && has_only_tags_or_padding(file, *tag)) end = std::min(end, *tag);
  }
  if (end - place > most_padding) {
    throw Refusal(fmt::format(
        "at least {} follow the samples that its header counts, so that count is stale "
        "or it is several files joined; encode it anew, or give them as separate inputs",
        plural(end - place, "byte")));
  }
}

}  // namespace spectrad
