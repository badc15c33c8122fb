// MRC2014 and CCP4 maps: a volume, or a stack of images or of volumes.
#include <fmt/core.h>

#include "config/files/kinds.hpp"

namespace spectrad {
namespace {

constexpr Count fixed_header = 1024;
constexpr Count imod_stamp = 1146047817;

const std::map<Count, SampleFormat> modes{{0, {Scalar::i8, false}},  {1, {Scalar::i16, false}},
                                          {2, {Scalar::f32, false}}, {3, {Scalar::i16, true}},
                                          {4, {Scalar::f32, true}},  {6, {Scalar::u16, false}}};

}  // namespace

SampleFile open_mrc(const std::filesystem::path& path, const FileOptions& /*options*/) {
  const StoredFile stored(path);
  const bool big_endian = stored.number<std::uint8_t>(212) == 0x11;
  // Counted from 1, as the standard does.
  const auto word = [&](Count number) -> Count {
    return stored.number<std::int32_t>(4 * (number - 1), big_endian);
  };
  if (!modes.contains(word(4)))
    throw Refusal(
        fmt::format("its mode is {}, and those that can be read are 0 to 4 and 6", word(4)));
  if (word(24) < 0) throw Refusal("its extended header has a negative length");
  SampleFormat format = modes.at(word(4));
  format.big_endian = big_endian && format.scalar_bytes() > 1;
  // IMOD's bytes are unsigned, unless its lowest flag says otherwise.
  if (format.scalar == Scalar::i8 && word(39) == imod_stamp && word(40) % 2 == 0)
    format.scalar = Scalar::u8;

  SampleFile file{{{"counts", "true"}}, {word(3), word(2), word(1)}};
  file.describe({format});
  file.segments = {stored.array(fixed_header + word(24), file.shape, format.bytes())};
  const Count space_group = word(23);
  file.frame_axes = space_group == 0 || word(3) == 1 ? 2 : 3;
  if (const Count depth = word(10); space_group > 400 && depth > 0 && word(3) % depth == 0) {
    file.shape = {word(3) / depth, depth, word(2), word(1)};
  }
  return file;
}

}  // namespace spectrad
