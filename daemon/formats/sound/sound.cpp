#include "daemon/formats/sound/sound.hpp"

#include <fmt/core.h>

#include <set>

#include "daemon/formats/bare_samples.hpp"
#include "daemon/formats/sound/sound_length.hpp"
#include "pipeline/base/text.hpp"

namespace spectrad {
namespace {

constexpr Count batch_frames = 4096;

const std::map<int, Scalar> decoded_scalars{
    {SF_FORMAT_PCM_S8, Scalar::i8},   {SF_FORMAT_PCM_U8, Scalar::i8},
    {SF_FORMAT_PCM_16, Scalar::i16},  {SF_FORMAT_ALAC_16, Scalar::i16},
    {SF_FORMAT_PCM_24, Scalar::i24},  {SF_FORMAT_ALAC_20, Scalar::i24},
    {SF_FORMAT_ALAC_24, Scalar::i24}, {SF_FORMAT_PCM_32, Scalar::i32},
    {SF_FORMAT_ALAC_32, Scalar::i32}, {SF_FORMAT_DOUBLE, Scalar::f64}};

const std::map<int, Scalar> plain_scalars{
    {SF_FORMAT_PCM_U8, Scalar::u8},  {SF_FORMAT_PCM_S8, Scalar::i8},
    {SF_FORMAT_PCM_16, Scalar::i16}, {SF_FORMAT_PCM_24, Scalar::i24},
    {SF_FORMAT_PCM_32, Scalar::i32}, {SF_FORMAT_FLOAT, Scalar::f32},
    {SF_FORMAT_DOUBLE, Scalar::f64}};

const std::set<int> perceptual_codecs{SF_FORMAT_VORBIS, SF_FORMAT_OPUS, SF_FORMAT_MPEG_LAYER_I,
                                      SF_FORMAT_MPEG_LAYER_II, SF_FORMAT_MPEG_LAYER_III};

// libsndfile reads what there is of a file whose header has another length, and only logs it.
bool tells_of_a_wrong_length(const std::string& log) {
  const std::string lower = lower_case(log);
  return std::ranges::any_of(std::array{"(should be", "truncated", "lacks an end-of-stream"},
                             [&](const char* words) { return lower.find(words) != lower.npos; });
}

}  // namespace

Sound::Sound(StoredFile file) : file_(std::move(file)) {
  open();
}

void Sound::open() {
  SF_VIRTUAL_IO calls{
      .get_filelen = [](void* own) -> sf_count_t { return static_cast<Sound*>(own)->file_.size(); },
      .seek = [](sf_count_t offset, int whence, void* own) -> sf_count_t {
        Sound& sound = *static_cast<Sound*>(own);
        return sound.place_ = offset + (whence == SEEK_CUR   ? sound.place_
                                        : whence == SEEK_END ? sound.file_.size()
                                                             : 0);
      },
      .read = [](void* room, sf_count_t count, void* own) -> sf_count_t {
        Sound& sound = *static_cast<Sound*>(own);
        const Count bytes = std::min(sound.file_.size() - sound.place_, count);
        if (bytes <= 0) return 0;
        try {
          sound.file_.read(sound.place_, std::span(static_cast<std::byte*>(room), bytes));
        } catch (const Refusal& refusal) {
          sound.fault_ = refusal.what();
          return 0;
        }
        sound.place_ += bytes;
        return bytes;
      },
      .tell = [](void* own) -> sf_count_t { return static_cast<Sound*>(own)->place_; }};
  sound_.reset();
  place_ = frames_read_ = 0;
  info_ = {};
  // Sound Designer's header is in a second file, which libsndfile finds by the path.
  sound_.reset(extension_of(file_.path()) == ".sd2"
                   ? ::sf_open(file_.path().c_str(), SFM_READ, &info_)
                   : ::sf_open_virtual(&calls, SFM_READ, &info_, this));
  if (!sound_) throw Refusal(printable(::sf_strerror(nullptr)));
}

SampleLayout Sound::layout() const {
  const auto found = decoded_scalars.find(info_.format & SF_FORMAT_SUBMASK);
  return {{found != decoded_scalars.end() ? found->second : Scalar::f32, false}, info_.channels};
}

std::optional<SampleLayout> Sound::stored_layout() const {
  const auto found = plain_scalars.find(info_.format & SF_FORMAT_SUBMASK);
  if (found == plain_scalars.end()) return std::nullopt;
  SampleFormat format{found->second, false};
  format.big_endian = format.scalar_bytes() > 1 &&
                      ::sf_command(sound_.get(), SFC_RAW_DATA_NEEDS_ENDSWAP, nullptr, 0) != 0;
  return SampleLayout{format, info_.channels};
}

std::string Sound::log() const {
  std::array<char, 16 * KiB> text{};
  ::sf_command(sound_.get(), SFC_GET_LOG_INFO, text.data(), text.size());
  return text.data();
}

// FLAC from a pipe states no length, and that of an MP3 may be an estimate.
std::optional<Count> Sound::size() const {
  if (info_.frames > Count{1} << 46 || (info_.format & SF_FORMAT_TYPEMASK) == SF_FORMAT_MPEG)
    return std::nullopt;
  return layout().bytes_of(info_.frames);
}

std::span<const std::byte> Sound::decode() {
  const SampleFormat format = layout().format;
  batch_.resize(batch_frames * info_.channels);
  void* room = batch_.data();
  // Asked for more than it has, the FLAC decoder goes on into the tags and reports them as damage.
  const Count wanted = size() ? std::min(batch_frames, info_.frames - frames_read_) : batch_frames;
  const Count frames =
      format.scalar == Scalar::f64 ? ::sf_readf_double(sound_.get(), batch_.data(), wanted)
      : format.floating() ? ::sf_readf_float(sound_.get(), static_cast<float*>(room), wanted)
                          : ::sf_readf_int(sound_.get(), static_cast<int*>(room), wanted);
  if (!fault_.empty()) throw DecodingError(fault_);
  if (::sf_error(sound_.get()) != 0)
    throw DecodingError("it is damaged or cut short: " + printable(::sf_strerror(sound_.get())));
  frames_read_ += frames;
  if (frames == 0 && size() && frames_read_ < info_.frames) {
    throw DecodingError(fmt::format("it is cut short after {} of its {}", frames_read_,
                                    plural(info_.frames, "sample")));
  }
  try {
    if (frames == 0) refuse_undecoded_rest(file_, info_.format & SF_FORMAT_TYPEMASK, place_);
  } catch (const Refusal& refusal) {
    throw DecodingError(refusal.what());
  }
  const std::span<std::byte> bytes = std::as_writable_bytes(std::span(batch_));
  const Count values = frames * info_.channels;
  const Count width = format.scalar_bytes();
  // Narrower integers come in the high bytes of an int.
  for (Count value = 0; width < 4 && value < values; ++value) {
    for (Count byte = 0; byte < width; ++byte)
      bytes[value * width + byte] = bytes[4 * value + 4 - width + byte];
  }
  return bytes.first(values * width);
}

// Not every codec can seek.
void Sound::restart() {
  open();
}

SampleFile open_sound(const StoredFile& stored, const FileOptions& options) {
  SampleFile file;
  const std::shared_ptr<Sound> sound = open_whole_sound(stored, options, file.warnings);
  const bool is_unfinished = !file.warnings.empty();
  file.segments = {sound};
  file.describe(sound->layout());
  const int container = sound->info().format & SF_FORMAT_TYPEMASK;
  if (container != SF_FORMAT_XI) file.describe("sample_rate", sound->info().samplerate);
  if (perceptual_codecs.contains(sound->info().format & SF_FORMAT_SUBMASK))
    file.warnings.emplace_back("its compression is lossy, and has changed the spectrum");
  if (!is_unfinished && tells_of_a_wrong_length(sound->log())) {
    file.warnings.emplace_back(
        "its header does not agree with its length, so it may be unfinished or cut short");
  }
  return file;
}

}  // namespace spectrad
