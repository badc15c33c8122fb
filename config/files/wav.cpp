// WAV and RF64. libsndfile says what the samples are, and decodes those that are not plain numbers.
// Where they lie is worked out here: it stops at the first data chunk, and believes its length.
#include <fmt/core.h>
#include <sndfile.h>
#include <unistd.h>

#include <cstring>

#include "config/files/kinds.hpp"
#include "pipeline/plan/text.hpp"

namespace spectrad {
namespace {

constexpr Count wrap = Count{1} << 32;
constexpr Count chunk_header = 8;
constexpr std::size_t most_chunks = 10'000'000;

const std::map<int, Scalar> plain_scalars{
    {SF_FORMAT_PCM_U8, Scalar::u8},  {SF_FORMAT_PCM_16, Scalar::i16},
    {SF_FORMAT_PCM_24, Scalar::i24}, {SF_FORMAT_PCM_32, Scalar::i32},
    {SF_FORMAT_FLOAT, Scalar::f32},  {SF_FORMAT_DOUBLE, Scalar::f64}};

using Sound = std::shared_ptr<SNDFILE>;

class Chunks {
 public:
  explicit Chunks(const StoredFile& file) : file_(file) {
    const std::string form = file.text({0, 4});
    if ((form != "RIFF" && form != "RIFX" && form != "RF64") || file.text({8, 4}) != "WAVE")
      throw Refusal("it does not begin as a WAV file does");
    big_endian = form == "RIFX";
    for (Count offset = 12; !is_end(offset);) offset = read(offset);
    if (data.empty()) throw Refusal("it has no data chunk");
  }

  std::vector<Range> data;
  std::map<std::string, Range> others;  // The first of each name.
  bool big_endian = false;
  std::string mended;  // What was wrong with its length.

 private:
  // Taggers append their own, outside the chunks.
  bool is_end(Count offset) const {
    return offset + chunk_header > file_.size() ||
           (file_.size() - offset == 128 && file_.text({offset, 3}) == "TAG") ||
           file_.text({offset, 4}) == "ID3\3" || file_.text({offset, 4}) == "ID3\4";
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
      if (body.end() <= file_.size() && (is_end(offset) || is_chunk(offset))) return offset;
    }
    return std::nullopt;
  }

  Count read(Count offset) {
    const std::string name = file_.text({offset, 4});
    Range body{offset + chunk_header, size_at(offset)};
    if (name == "data") body = data.emplace_back(true_extent(body));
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
      throw Refusal(
          fmt::format("it says that it has {} of samples, and {} more follow that are no chunk; if "
                      "they are samples too, skip {} bytes and give its format",
                      plural(stated.count, "byte"), rest - stated.count, stated.first));
    }
    mended = fmt::format("it says that it has {} of samples, so it is unfinished or cut short",
                         plural(stated.count, "byte"));
    return {stated.first, rest};
  }

  const StoredFile& file_;
  std::size_t chunks_ = 0;
};

// It shows libsndfile the file up to the end of its first data, since a second would confuse it.
Sound open_sound(const StoredFile& file, Count size, SF_INFO& info) {
  struct View {
    StoredFile file;
    Count size;
    Count place = 0;
  };
  SF_VIRTUAL_IO calls{
      .get_filelen = [](void* view) -> sf_count_t { return static_cast<View*>(view)->size; },
      .seek = [](sf_count_t offset, int whence, void* own) -> sf_count_t {
        View& view = *static_cast<View*>(own);
        return view.place = offset + (whence == SEEK_CUR   ? view.place
                                      : whence == SEEK_END ? view.size
                                                           : 0);
      },
      .read = [](void* room, sf_count_t count, void* own) -> sf_count_t {
        View& view = *static_cast<View*>(own);
        const Count bytes = std::max<Count>(
            0, ::pread(view.file.descriptor(), room,
                       std::clamp<Count>(view.size - view.place, 0, count), view.place));
        view.place += bytes;
        return bytes;
      },
      .tell = [](void* view) -> sf_count_t { return static_cast<View*>(view)->place; }};
  const auto view = std::make_shared<View>(View{file, size});
  SNDFILE* sound = ::sf_open_virtual(&calls, SFM_READ, &info, view.get());
  if (sound == nullptr) throw Refusal(printable(::sf_strerror(nullptr)));
  return {sound, [view](SNDFILE* opened) { ::sf_close(opened); }};
}

class DecodedSound final : public Recording {
 public:
  DecodedSound(StoredFile file, Sound sound, const SF_INFO& info)
      : file_(std::move(file)), sound_(std::move(sound)), info_(info) {}

  std::string name() const override { return file_.name(); }
  std::optional<Count> size() const override {
    return info_.frames * info_.channels * Count{sizeof(float)};
  }

  std::optional<Count> read(std::span<std::byte> room) override {
    if (unread_.empty()) {
      values_.resize(4096 * Count{info_.channels});
      values_.resize(::sf_read_float(sound_.get(), values_.data(), std::ssize(values_)));
      if (::sf_error(sound_.get()) != 0)
        throw std::runtime_error(
            fmt::format("cannot read {}: {}", name(), ::sf_strerror(sound_.get())));
      if (values_.empty()) return std::nullopt;
      unread_ = std::as_bytes(std::span(values_));
    }
    const std::size_t bytes = std::min(room.size(), unread_.size());
    std::memcpy(room.data(), unread_.data(), bytes);
    unread_ = unread_.subspan(bytes);
    return bytes;
  }

  void rewind() override {
    unread_ = {};
    if (::sf_seek(sound_.get(), 0, SEEK_SET) != 0)
      throw std::runtime_error("cannot rewind " + name());
  }

 private:
  const StoredFile file_;
  const Sound sound_;
  const SF_INFO info_;
  std::vector<float> values_;
  std::span<const std::byte> unread_;
};

// SpectraVue's chunk, which other SDR programs write too: two SYSTEMTIMEs, then the frequency.
std::optional<Timestamp> read_auxi(const StoredFile& stored, Range chunk, SampleFile& file) {
  if (chunk.count < 36) return std::nullopt;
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

SampleFile open_wav(const std::filesystem::path& path, const FileOptions& options) {
  const StoredFile stored(path);
  const Chunks chunks(stored);
  SF_INFO info{};
  const Sound sound = open_sound(stored, chunks.data.front().end(), info);

  SampleFile file;
  file.describe("sample_rate", info.samplerate);
  if (!options.iq && info.channels == 2 &&
      (chunks.others.contains("auxi") || chunks.others.contains("kiwi"))) {
    file.warnings.emplace_back(
        "a radio wrote it, so its two channels are likely I and Q; iq takes them so");
  }
  const auto plain = plain_scalars.find(info.format & SF_FORMAT_SUBMASK);
  if (plain == plain_scalars.end()) {
    if (!chunks.mended.empty() || chunks.data.size() > 1)
      throw Refusal("it is compressed, and " +
                    (chunks.mended.empty() ? "has several data chunks" : chunks.mended));
    file.describe({{Scalar::f32, false}, info.channels});
    file.segments = {std::make_shared<DecodedSound>(stored, sound, info)};
    return file;
  }
  const SampleLayout layout{
      {plain->second, false, chunks.big_endian && plain->second != Scalar::u8}, info.channels};
  if (const Count stated =
          stored.number<std::uint16_t>(chunks.others.at("fmt ").first + 12, chunks.big_endian);
      stated != layout.sample_bytes()) {
    throw Refusal(fmt::format("its header says both {} and {} bytes for a sample of all channels",
                              stated, layout.sample_bytes()));
  }
  file.describe(layout);
  const auto auxi = chunks.others.find("auxi");
  file.segments = {stored.recording(chunks.data, auxi != chunks.others.end()
                                                     ? read_auxi(stored, auxi->second, file)
                                                     : std::nullopt)};
  if (!chunks.mended.empty()) {
    file.warnings.push_back(fmt::format(
        "{}; reading the {} that it has", chunks.mended,
        plural(file.segments.front()->size().value_or(0) / layout.sample_bytes(), "sample")));
  }
  return file;
}

}  // namespace spectrad
