// MRC and CCP4 maps: a volume, or a stack of images or of volumes.
#include <fmt/core.h>

#include <set>

#include "daemon/formats/decoded.hpp"
#include "daemon/formats/file_format.hpp"

namespace spectrad {
namespace {

using namespace std::string_view_literals;

constexpr Count fixed_header = 1024;
constexpr Count half_float_mode = 12;
constexpr Count four_bit_mode = 101;

// The samples that each mode gives.
const std::map<Count, SampleLayout> modes{{0, {{Scalar::i8, false}}},
                                          {1, {{Scalar::i16, false}}},
                                          {2, {{Scalar::f32, false}}},
                                          {3, {{Scalar::i16, true}}},
                                          {4, {{Scalar::f32, true}}},
                                          {6, {{Scalar::u16, false}}},
                                          {16, {{Scalar::u8, false}, 3}},
                                          {half_float_mode, {{Scalar::f32, false}}},
                                          {four_bit_mode, {{Scalar::u8, false}}}};

// Of particles, and of IMOD's tilt series.
const std::set<std::string> stack_extensions{".mrcs", ".st", ".ali", ".preali"};

class MrcHeader {
 public:
  // Old files have no machine stamp. The number of their first axis, 1 to 3, shows the byte order.
  explicit MrcHeader(const StoredFile& file)
      : file_(file),
        big_endian_(file.number<std::uint8_t>(212) == 0x11 ||
                    (file.number<std::uint32_t>(64) & 0x3000000) > 0) {}

  // Words are counted from 1, as the standard does.
  Count word(Count number) const {
    return file_.number<std::int32_t>(4 * (number - 1), big_endian_);
  }
  float real(Count number) const { return file_.number<float>(4 * (number - 1), big_endian_); }

  bool big_endian() const { return big_endian_; }
  bool is_from_imod() const { return word(39) == 1146047817; }

 private:
  const StoredFile& file_;
  const bool big_endian_;
};

// Mode 0 is signed since 2014, and was often unsigned before.
bool has_unsigned_bytes(const MrcHeader& header, SampleFile& file) {
  if (header.is_from_imod()) return header.word(40) % 2 == 0;
  const float least = header.real(20);
  const float greatest = header.real(21);
  if (least >= 0 && greatest > 127) return true;
  if (least >= greatest && header.word(28) < 20140) {
    file.warnings.emplace_back(
        "its header does not show whether its bytes are signed, and they are taken so; the format "
        "ru8 takes them as unsigned");
  }
  return false;
}

// The space group should be 0 for a stack and 1 for a volume, but common writers get both wrong.
void find_frame(const MrcHeader& header, const std::string& extension, SampleFile& file) {
  const Count sections = header.word(3);
  const Count depth = header.word(10);
  const Count space_group = header.word(23);
  file.frame_axes = 3;
  if (space_group > 400) {
    if (depth < 1 || sections % depth != 0)
      throw Refusal(fmt::format("its {} sections are not whole volumes of {}", sections, depth));
    file.shape = {sections / depth, depth, header.word(2), header.word(1)};
  } else if (sections == 1 || stack_extensions.contains(extension)) {
    file.frame_axes = 2;
  } else if (space_group == 0) {
    // RELION leaves it at 0 in a volume too, and has MZ = 1 only in a stack. IMOD always has MZ =
    // NZ.
    if (depth != sections || (header.is_from_imod() && extension != ".rec")) {
      file.frame_axes = 2;
    } else {
      file.warnings.push_back(fmt::format(
          "its space group says images and its MZ says a volume; it is taken as a volume unless "
          "the frame is {}x{}",
          header.word(2), header.word(1)));
    }
  }
}

// Two values in a byte, the lower first. Each row begins with a new byte.
Conversion from_four_bits(Count width) {
  const Count row_bytes = divide_up(width, 2);
  return {row_bytes, width, [=](std::span<const std::byte> from, std::span<std::byte> to) {
            for (Count index = 0; index < std::ssize(to); ++index) {
              const Count column = index % width;
              to[index] = (from[index / width * row_bytes + column / 2] >> (column % 2 * 4)) &
                          std::byte{15};
            }
          }};
}

// Before 2000 there was no mark. The grid is then the size of the image, with axes 1, 2 and 3.
bool is_mrc(std::string_view beginning) {
  if (magic({"MAP ", "MAP\0"sv}, 208)(beginning)) return true;
  return std::ranges::any_of(std::array{false, true}, [beginning](bool big_endian) {
    const auto word = [&](std::size_t number) {
      return word_at(beginning, 4 * (number - 1), big_endian);
    };
    return word(1) >= 16 && word(1) == word(8) && word(2) == word(9) && word(4) <= 16 &&
           word(17) == 1 && word(18) == 2 && word(19) == 3;
  });
}

SampleFile open_mrc(const StoredFile& stored, const FileOptions& /*options*/) {
  const MrcHeader header(stored);
  const Count mode = header.word(4);
  if (!modes.contains(mode)) {
    throw Refusal(fmt::format(
        "its MRC mode is {}, and those that can be read are 0 to 4, 6, 12, 16 and 101", mode));
  }
  if (header.word(24) < 0) throw Refusal("its extended header has a negative length");
  const Count offset = fixed_header + header.word(24);
  SampleFile file{{{"counts", "true"}}, {header.word(3), header.word(2), header.word(1)}};
  SampleLayout layout = modes.at(mode);
  if (mode == half_float_mode) {
    file.segments = {
        converted(stored.array(offset, file.shape, 2), from_half_floats(header.big_endian()))};
  } else if (mode == four_bit_mode) {
    const std::array packed{header.word(3), header.word(2), divide_up(header.word(1), 2)};
    const std::shared_ptr<Recording> rows = stored.array(offset, packed, 1);
    file.segments = {converted(rows, from_four_bits(header.word(1)))};
  } else {
    layout.format.big_endian = header.big_endian() && layout.format.scalar_bytes() > 1;
    file.segments = {stored.array(offset, file.shape, layout.bytes_of(1))};
  }
  file.type_is_open = mode == 0;
  if (mode == 0 && has_unsigned_bytes(header, file)) layout.format.scalar = Scalar::u8;
  file.describe(layout);
  find_frame(header, extension_of(stored.path()), file);
  return file;
}

}  // namespace

FileFormat mrc_format() {
  return {{{"MRC", ".mrc .mrcs .map .ccp4", is_mrc, open_mrc}}};
}

}  // namespace spectrad
