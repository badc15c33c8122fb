#include "daemon/formats/signatures.hpp"

#include <algorithm>
#include <array>
#include <boost/crc.hpp>
#include <cstring>
#include <regex>
#include <sstream>
#include <utility>

#include "daemon/formats/key_values.hpp"

namespace spectrad {
namespace {

using namespace std::string_view_literals;

constexpr std::string_view digits = "0123456789";

// Shorter or empty past the end.
std::string_view field(std::string_view bytes, std::size_t offset, std::size_t length) {
  return bytes.substr(std::min(offset, bytes.size()), length);
}

// 0 past the end.
std::uint32_t word_at(std::string_view bytes, std::size_t offset, bool big_endian = false) {
  std::uint32_t word = 0;
  if (offset + sizeof(word) <= bytes.size()) std::memcpy(&word, &bytes[offset], sizeof(word));
  return big_endian ? __builtin_bswap32(word) : word;
}

bool is_printable(std::string_view bytes) {
  return std::ranges::all_of(bytes, [](char letter) { return letter >= ' ' && letter <= '~'; });
}

bool has_only(std::string_view bytes, std::string_view letters) {
  return bytes.find_first_not_of(letters) == std::string_view::npos;
}

bool has_any(std::string_view bytes, std::string_view letters) {
  return bytes.find_first_of(letters) != std::string_view::npos;
}

bool is_plain_text(std::string_view bytes) {
  const auto is_control = [](unsigned char letter) {
    return letter < ' ' && "\t\n\f\r\x1a"sv.find(static_cast<char>(letter)) == std::string::npos;
  };
  const auto beyond_ascii =
      std::ranges::count_if(bytes, [](unsigned char one) { return one > '~'; });
  // A few random bytes could otherwise pass.
  const Count most_beyond_ascii = bytes.size() < 128 ? 0 : std::ssize(bytes) / 4;
  if (bytes.size() < 16 || std::ranges::any_of(bytes, is_control) ||
      beyond_ascii > most_beyond_ascii || !has_any(bytes, digits)) {
    return false;
  }
  // A smooth signal cannot reach a line break without passing the control codes next to it.
  return has_any(bytes, "\r\n") ||
         (has_any(bytes, ",; \t") && has_only(bytes, "0123456789+-.eE,; \t[]()j"));
}

// With one high byte for each letter beyond Latin-1.
std::string from_utf16(std::string_view bytes, bool big_endian) {
  const std::size_t low = big_endian ? 1 : 0;
  std::string narrow;
  for (std::size_t place = 0; place + 1 < bytes.size(); place += 2)
    narrow += bytes[place + 1 - low] == '\0' ? bytes[place + low] : '\x80';
  return narrow;
}

}  // namespace

Signature magic(std::vector<std::string_view> marks, std::size_t offset) {
  return [marks = std::move(marks), offset](std::string_view bytes) {
    return std::ranges::any_of(
        marks, [&](std::string_view mark) { return field(bytes, offset, mark.size()) == mark; });
  };
}

Signature both(Signature one, Signature other) {
  return [one = std::move(one), other = std::move(other)](std::string_view bytes) {
    return one(bytes) && other(bytes);
  };
}

bool is_dada(std::string_view beginning) {
  return beginning.starts_with("HEADER ") ||
         !KeyValues::words(beginning.substr(0, 4096)).text("HDR_SIZE").empty();
}

// The version, and after two names a date and a time such as 25.12.2611.00.00.
bool is_edf(std::string_view beginning) {
  return (beginning.starts_with("0       ") || beginning.starts_with("\xff\x42IOSEMI")) &&
         field(beginning, 170, 1) == "." && has_only(field(beginning, 168, 16), "0123456789.");
}

// A serialised dictionary whose keys are symbols.
bool is_gnuradio_meta(std::string_view beginning) {
  const std::string_view header = beginning.substr(0, 256);
  return header.starts_with("\x09\x07\x02\0"sv) && header.find("rx_rate") != std::string_view::npos;
}

// Cards of 80 letters, as in FITS.
bool is_guppi(std::string_view beginning) {
  return field(beginning, 8, 2) == "= " && field(beginning, 88, 2) == "= " &&
         is_printable(beginning.substr(0, 160));
}

// The mark has only three bytes, so the reserved flags and the level have to fit too.
bool is_gzip(std::string_view beginning) {
  return beginning.size() > 10 && beginning.starts_with("\x1f\x8b\x08") &&
         (beginning[3] & 0xe0) == 0 && (beginning[8] & ~6) == 0;
}

// There is no mark. These are the usual properties, a dictionary's size, and "length unknown".
bool is_lzma(std::string_view beginning) {
  return beginning.starts_with("]\0\0"sv) && word_at(beginning, 1) != 0 &&
         field(beginning, 5, 9) == "\xff\xff\xff\xff\xff\xff\xff\xff\0"sv;
}

// A sequence number, a quality, the names of the station and the channel, and a year.
bool is_miniseed(std::string_view beginning) {
  const auto is_year = [](std::uint32_t year) { return year >= 1900 && year <= 2200; };
  return beginning.size() > 48 && has_only(beginning.substr(0, 6), digits) &&
         has_only(beginning.substr(6, 1), "DRQM") && is_printable(beginning.substr(8, 12)) &&
         (is_year(word_at(beginning, 20, true) >> 16) || is_year(word_at(beginning, 20) & 0xffff));
}

// A frame's own mark is eleven set bits, as small negative samples have. So this looks for a tag.
bool is_mp3(std::string_view beginning) {
  if (magic({"ID3\2\0"sv, "ID3\3\0"sv, "ID3\4\0"sv})(beginning)) return true;
  return word_at(beginning, 0, true) >> 21 == 0x7ff &&
         std::ranges::any_of(std::array{13, 21, 36}, [beginning](std::size_t offset) {
           return magic({"Xing", "Info", "VBRI"}, offset)(beginning);
         });
}

// A name padded with spaces, a level, a tuning, and 0 or 1 for stereo.
bool is_mpc2000(std::string_view beginning) {
  return beginning.size() > 42 && beginning.starts_with("\1\4") &&
         is_printable(beginning.substr(2, 16)) && (beginning[21] & ~1) == 0;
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

// A mark such as P5, perhaps lines of comment, and then the width and the height as text.
bool is_netpbm(std::string_view beginning) {
  static const std::regex header(R"(P[1-6Ff]\s+(#.*\s+)*\d+\s+\d+\s|P7\n(#|WIDTH ))");
  return beginning.starts_with('P') &&
         std::regex_search(std::string(beginning.substr(0, 512)), header,
                           std::regex_constants::match_continuous);
}

// A zip archive whose first member is a .npy file.
bool is_npz(std::string_view beginning) {
  return beginning.starts_with("PK\3\4") &&
         field(beginning, 30, word_at(beginning, 26) & 0xffff).ends_with(".npy");
}

// The protocol's number. From 4 on, a frame and its length follow. Before that, a class of NumPy or
// pandas follows, or an empty dictionary or list.
bool is_pickle(std::string_view beginning) {
  if (magic({"\x80\4\x95", "\x80\5\x95"})(beginning))
    return word_at(beginning, 3) != 0 && field(beginning, 7, 4) == "\0\0\0\0"sv;
  return magic({"\x80\2", "\x80\3"})(beginning) &&
         magic({"cnumpy", "cpandas", "}q\0("sv, "}q\0X"sv, "]q\0("sv}, 2)(beginning);
}

// The header ends with its own CRC.
bool is_sdriq(std::string_view beginning) {
  if (beginning.size() < 32 || (word_at(beginning, 20) != 16 && word_at(beginning, 20) != 24))
    return false;
  boost::crc_32_type crc;
  crc.process_bytes(beginning.data(), 28);
  return crc.checksum() == word_at(beginning, 28);
}

bool is_text(std::string_view beginning) {
  if (beginning.starts_with("\xff\xfe"))
    return is_plain_text(from_utf16(beginning.substr(2), false));
  if (beginning.starts_with("\xfe\xff"))
    return is_plain_text(from_utf16(beginning.substr(2), true));
  return is_plain_text(beginning) || is_plain_text(from_utf16(beginning, false)) ||
         is_plain_text(from_utf16(beginning, true));
}

// "II*" and a zero are also the samples 18761 and 42. A first directory that lies within the bytes
// at hand has to have a likely number of entries.
bool is_tiff(std::string_view beginning) {
  if (magic({"II+\0\x08\0\0\0"sv, "MM\0+\0\x08\0\0"sv, "MM\0*"sv})(beginning)) return true;
  const std::uint32_t directory = word_at(beginning, 4);
  return beginning.starts_with("II*\0"sv) && directory >= 8 &&
         (word_at(beginning, directory) & 0xffff) < 1000;
}

// Two lines: -1, and the number of a data set, with a "b" if its values are binary.
bool is_universal_file(std::string_view beginning) {
  if (!beginning.starts_with("    -1")) return false;
  std::istringstream lines(std::string(field(beginning, 6, 200)));
  std::string rest;
  std::string number;
  return std::getline(lines, rest) && has_only(rest, " \r") && lines >> number &&
         has_only(number, "0123456789b");
}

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
  return field(beginning, length, 16) != field(beginning, 0, 16);
}

// Packets end to end, each with its length, and with a counter that goes up by one.
bool is_vita49(std::string_view beginning) {
  Count counted = 0;
  std::array<std::optional<std::uint32_t>, 6> last;  // Header, by type of packet.
  for (std::size_t place = 0; place + 8 <= beginning.size();) {
    const std::uint32_t header = word_at(beginning, place, true);
    const std::uint32_t type = header >> 28;
    if (type >= last.size() || (header & 0xffff) < 4) return false;
    const std::optional<std::uint32_t> before = std::exchange(last.at(type), header);
    const bool has_stream_id = type != 0 && type != 2;
    if (before && has_stream_id && (*before ^ header) >> 20 == 0 &&
        (((header >> 16) - (*before >> 16)) & 15) == 1 && (*before & 0xffff) == (header & 0xffff) &&
        word_at(beginning, place + 4) == word_at(beginning, 4)) {
      ++counted;
    }
    place += 4 * std::size_t{header & 0xffff};
  }
  return counted >= 2;
}

}  // namespace spectrad
