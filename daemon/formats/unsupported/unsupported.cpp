// The kinds of file that spectrad recognises but cannot read. Each is refused with advice on how to
// convert it, since its header would otherwise be taken for samples.
#include <algorithm>
#include <array>
#include <regex>
#include <sstream>
#include <utility>

#include "daemon/formats/file_format.hpp"

namespace spectrad {
namespace {

using namespace std::string_view_literals;

constexpr std::string_view to_npy = "save its array with numpy.save";
constexpr std::string_view to_wav = "turn it into WAV or FLAC, for example with ffmpeg";
constexpr std::string_view to_tiff = "save it as TIFF";
constexpr std::string_view by_bio_formats = "turn it into OME-TIFF with Bio-Formats' bfconvert";
constexpr std::string_view by_instrument = "export its samples, and save them with numpy.save";

constexpr std::string_view digits = "0123456789";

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

// The version, and after two names a date and a time such as 25.12.2611.00.00.
bool is_edf(std::string_view beginning) {
  return (beginning.starts_with("0       ") || beginning.starts_with("\xff\x42IOSEMI")) &&
         bytes_at(beginning, 170, 1) == "." &&
         has_only(bytes_at(beginning, 168, 16), "0123456789.");
}

// A sequence number, a quality, the names of the station and the channel, and a year.
bool is_miniseed(std::string_view beginning) {
  const auto is_year = [](std::uint32_t year) { return year >= 1900 && year <= 2200; };
  return beginning.size() > 48 && has_only(beginning.substr(0, 6), digits) &&
         has_only(beginning.substr(6, 1), "DRQM") && is_printable(beginning.substr(8, 12)) &&
         (is_year(word_at(beginning, 20, true) >> 16) || is_year(word_at(beginning, 20) & 0xffff));
}

// A mark such as P5, perhaps lines of comment, and then the width and the height as text.
bool is_netpbm(std::string_view beginning) {
  static const std::regex header(R"(P[1-6Ff]\s+(#.*\s+)*\d+\s+\d+\s|P7\n(#|WIDTH ))");
  return beginning.starts_with('P') &&
         std::regex_search(std::string(beginning.substr(0, 512)), header,
                           std::regex_constants::match_continuous);
}

// The protocol's number. From 4 on, a frame and its length follow. Before that, a class of NumPy or
// pandas follows, or an empty dictionary or list.
bool is_pickle(std::string_view beginning) {
  if (magic({"\x80\4\x95", "\x80\5\x95"})(beginning))
    return word_at(beginning, 3) != 0 && bytes_at(beginning, 7, 4) == "\0\0\0\0"sv;
  return magic({"\x80\2", "\x80\3"})(beginning) &&
         magic({"cnumpy", "cpandas", "}q\0("sv, "}q\0X"sv, "]q\0("sv}, 2)(beginning);
}

bool is_text(std::string_view beginning) {
  if (beginning.starts_with("\xff\xfe"))
    return is_plain_text(from_utf16(beginning.substr(2), false));
  if (beginning.starts_with("\xfe\xff"))
    return is_plain_text(from_utf16(beginning.substr(2), true));
  return is_plain_text(beginning) || is_plain_text(from_utf16(beginning, false)) ||
         is_plain_text(from_utf16(beginning, true));
}

// Two lines: -1, and the number of a data set, with a "b" if its values are binary.
bool is_universal_file(std::string_view beginning) {
  if (!beginning.starts_with("    -1")) return false;
  std::istringstream lines(std::string(bytes_at(beginning, 6, 200)));
  std::string rest;
  std::string number;
  return std::getline(lines, rest) && has_only(rest, " \r") && lines >> number &&
         has_only(number, "0123456789b");
}

}  // namespace

// The first signature that fits decides, so a special case stands before the general one.
FileFormat unsupported_format() {
  return {
      {{"a MATLAB file", ".mat", magic({"MATLAB 5.0", "MATLAB 7.3"}), nullptr,
        "read it with scipy.io.loadmat or h5py, and save the array with numpy.save"},
       {"HDF5", ".h5 .hdf5", magic({"\x89HDF\r\n"}), nullptr,
        "read it with h5py, and save the array with numpy.save"},
       {"netCDF", "", magic({"CDF\1", "CDF\2", "CDF\5"}), nullptr, to_npy},
       {"FITS", ".fits", magic({"SIMPLE  ="}), nullptr,
        "read it with astropy, and save the array with numpy.save"},
       {"Parquet", "", magic({"PAR1"}), nullptr, to_npy},
       {"Apache Arrow (Feather)", ".arrow .arrows .feather", magic({"ARROW1", "FEA1\0\0\0\0"sv}),
        nullptr, "read it with the Python package pyarrow, and save a column with numpy.save"},
       {"a Python pickle", ".pkl .pickle", is_pickle, nullptr,
        "if you trust it, load it in Python, and save the array with numpy.save"},
       {"NI's TDMS", ".tdms", magic({"TDSm", "TDSh"}), nullptr,
        "read it with the Python package npTDMS, and save a channel with numpy.save"},
       {"a Universal File (UFF)", ".uff .unv", is_universal_file, nullptr,
        "read it with the Python package pyuff, and save a data set with numpy.save"},
       {"ASAM MDF", "", magic({"MDF     ", "UnFinMF "}), nullptr,
        "read it with the Python package asammdf, and save a channel with numpy.save"},
       {"EDF or BDF", "", is_edf, nullptr,
        "read it with the Python package pyEDFlib, and save a signal with numpy.save"},
       {"miniSEED", ".mseed", is_miniseed, nullptr,
        "read it with the Python package ObsPy, and save a trace with numpy.save"},
       {"a gravitational-wave frame file", "", magic({"IGWD\0"sv}), nullptr,
        "read it with the Python package GWpy, and save a channel with numpy.save"},
       {"a LeCroy waveform", "", magic({"WAVEDESC"}, 11), nullptr, by_instrument},
       {"a Tektronix waveform", "", magic({":WFM#"}, 2), nullptr, by_instrument},
       {"a Tektronix RSA recording", "", magic({"Tektronix RSA", "RSASIQHT", "<DataFile "}),
        nullptr, by_instrument},
       {"a Keysight waveform", "", magic({"AG10", "AG01", "AG03"}), nullptr, by_instrument},
       {"a Rohde & Schwarz waveform", "", magic({"{TYPE:"}), nullptr, by_instrument},
       {"Midas BLUE", "", magic({"BLUEEEEI", "BLUEIEEE"}), nullptr, "turn it into SigMF"},
       {"SatDump's ZIQ", ".ziq", magic({"ZIQ_", "ZIQ2"}), nullptr, "have SatDump save it as cs16"},
       {"a dump of rtl_tcp", "", magic({"RTL0\0\0\0"sv}), nullptr,
        "skip 12 bytes, and the rest is cu8"},
       {"a SigMF collection", ".sigmf-collection", {}, nullptr, "name its recordings"},
       {"a PNG picture", ".png", magic({"\x89PNG"}), nullptr, to_tiff},
       {"a JPEG picture", ".jpg .jpeg", both(magic({"\xff\xd8\xff"}), magic({"JFIF", "Exif"}, 6)),
        nullptr, to_tiff},
       {"a GIF picture", "", magic({"GIF87a", "GIF89a"}), nullptr, to_tiff},
       {"a BMP picture", ".bmp", both(magic({"BM"}), magic({"\0\0\x28\0\0\0"sv}, 12)), nullptr,
        to_tiff},
       {"a Netpbm picture (PGM or the like)", ".pgm .ppm .pbm .pnm .pfm", is_netpbm, nullptr,
        to_tiff},
       {"a SER video", "", magic({"LUCAM-RECORDER"}), nullptr, to_tiff},
       {"DICOM", "", magic({"DICM"}, 128), nullptr, by_bio_formats},
       {"Zeiss CZI", "", magic({"ZISRAWFILE"}), nullptr, by_bio_formats},
       {"Nikon ND2", "", magic({"\xda\xce\xbe\x0a"}), nullptr, by_bio_formats},
       {"Leica LIF", ".lif", {}, nullptr, by_bio_formats},
       {"DigitalMicrograph", ".dm3 .dm4", {}, nullptr, by_bio_formats},
       {"NIfTI", ".nii", magic({"n+1\0"sv}, 344), nullptr, to_npy},
       {"NRRD", "", magic({"NRRD000"}), nullptr, to_npy},
       {"compressed sound or video (MP4)", ".m4a .mp4 .aac", magic({"ftyp"}, 4), nullptr, to_wav},
       {"compressed sound or video (Matroska)", "", magic({"\x1a\x45\xdf\xa3"}), nullptr, to_wav},
       {"compressed sound (WavPack, APE or WMA)", "",
        magic({"wvpk", "MAC ", "\x30\x26\xb2\x75\x8e\x66"}), nullptr, to_wav},
       {"an AVI video", "", both(magic({"RIFF"}), magic({"AVI "}, 8)), nullptr, to_wav},
       {"a 7z or RAR archive", "", magic({"7z\xbc\xaf\x27\x1c", "Rar!\x1a\x07"}), nullptr,
        "unpack it"},
       {"text", "", is_text, nullptr,
        "read its numbers with numpy.loadtxt, and save them with numpy.save", true}}};
}

}  // namespace spectrad
