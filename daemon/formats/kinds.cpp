#include "daemon/formats/kinds.hpp"

#include <fmt/core.h>

namespace spectrad {
namespace {

using namespace std::string_view_literals;

constexpr std::string_view to_npy = "save its array with numpy.save";
constexpr std::string_view to_wav = "turn it into WAV or FLAC, for example with ffmpeg";
constexpr std::string_view to_tiff = "save it as TIFF";
constexpr std::string_view by_baseband =
    "read it with the Python package baseband, and save the samples with numpy.save";
constexpr std::string_view by_bio_formats = "turn it into OME-TIFF with Bio-Formats' bfconvert";
constexpr std::string_view by_instrument = "export its samples, and save them with numpy.save";
constexpr std::string_view by_replay = "send its packets over UDP to a vita49 input";

const FileKindEntry sigmf_pair{"SigMF", ".sigmf-meta .sigmf-data", {}, open_sigmf_pair};

// The first signature that fits decides, so a special case stands before the general one.
const std::vector<FileKindEntry> file_kinds{
    sigmf_pair,
    {"SigMF in tar", ".sigmf .tar", magic({"ustar"}, 257), open_sigmf_archive},
    {"a NumPy archive", ".npz", is_npz, nullptr, "save the array that is wanted with numpy.save"},
    {"SigMF in zip", ".zip", magic({"PK\3\4"}), open_sigmf_archive},
    {"gzip", ".gz .tgz", is_gzip, open_compressed},
    {"bzip2", ".bz2", both(magic({"BZh"}), magic({"1AY&SY"}, 4)), open_compressed},
    {"xz", ".xz", magic({"\xfd\x37zXZ"}), open_compressed},
    {"LZMA", ".lzma", is_lzma, open_compressed},
    {"zstd", ".zst", magic({"\x28\xb5\x2f\xfd"}), open_compressed},
    {"LZ4", ".lz4", magic({"\x04\x22\x4d\x18"}), open_compressed},
    {"NumPy", ".npy", magic({"\x93NUMPY"}), open_npy},
    {"TIFF", ".tif .tiff .btf .tf8 .lsm .stk", is_tiff, open_tiff},
    {"MRC", ".mrc .mrcs .map .ccp4", is_mrc, open_mrc},
    {"DADA", ".dada", is_dada, open_dada},
    {"SDRangel's sdriq", ".sdriq", is_sdriq, open_sdriq},
    {"WAV", ".wav .rf64 .bwf .bw64",
     both(magic({"RIFF", "RIFX", "RF64", "BW64"}), magic({"WAVE"}, 8)), open_wav},

    // The other containers of libsndfile.
    {"Wave64", ".w64", magic({"riff\x2e\x91\xcf\x11"}), open_sound},
    {"FLAC", ".flac", magic({"fLaC"}), open_sound},
    {"AIFF", ".aiff .aif .aifc", both(magic({"FORM"}), magic({"AIFF", "AIFC"}, 8)), open_sound},
    {"Amiga IFF", "", both(magic({"FORM"}), magic({"8SVX", "16SV"}, 8)), open_sound},
    {"CAF", ".caf", magic({"caff\0\1"sv}), open_sound},
    {"Sun AU", "", magic({".snd", "dns."}), open_sound},
    {"Ogg", ".ogg .oga .opus", magic({"OggS"}), open_sound},
    {"MP3", ".mp3 .mp2", is_mp3, open_sound},
    {"NIST SPHERE", "", magic({"NIST_1A"}), open_sound},
    {"Creative VOC", "", magic({"Creative Voice File"}), open_sound},
    {"Ensoniq PARIS", "", magic({" paf", "fap "}), open_sound},
    {"IRCAM", "",
     magic({"\x64\xa3\1\0"sv, "\x64\xa3\2\0"sv, "\x64\xa3\3\0"sv, "\x64\xa3\4\0"sv,
            "\0\1\xa3\x64"sv, "\0\2\xa3\x64"sv, "\0\3\xa3\x64"sv}),
     open_sound},
    {"Portable Voice", "", magic({"PVF1\n"}), open_sound},
    {"FastTracker XI", "", magic({"Extended Instrument:"}), open_sound},
    {"HTK", ".htk", {}, open_sound},
    {"MIDI Sample Dump", "", both(magic({"\xf0\x7e"}), magic({"\xf7\xf0\x7e"}, 20)), open_sound},
    {"AVR", "", magic({"2BIT"}), open_sound},
    {"Sound Designer II", ".sd2", {}, open_sound},
    {"Psion WVE", "", magic({"ALawSoundFile"}), open_sound},
    {"Akai MPC 2000", "", is_mpc2000, open_sound, {}, true},
    {"sound in a MAT-file", "", magic({"samplerate\0"sv}, 20), open_sound},
    {"sound in a MAT-file", "", magic({"MATLAB 5.0 MAT-file, written by libsndfile"}), open_sound},

    // Those that are refused.
    {"a MATLAB file", ".mat", magic({"MATLAB 5.0", "MATLAB 7.3"}), nullptr,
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
    {"a Tektronix RSA recording", "", magic({"Tektronix RSA", "RSASIQHT", "<DataFile "}), nullptr,
     by_instrument},
    {"a Keysight waveform", "", magic({"AG10", "AG01", "AG03"}), nullptr, by_instrument},
    {"a Rohde & Schwarz waveform", "", magic({"{TYPE:"}), nullptr, by_instrument},
    {"Midas BLUE", "", magic({"BLUEEEEI", "BLUEIEEE"}), nullptr, "turn it into SigMF"},
    {"SatDump's ZIQ", ".ziq", magic({"ZIQ_", "ZIQ2"}), nullptr, "have SatDump save it as cs16"},
    {"a dump of rtl_tcp", "", magic({"RTL0\0\0\0"sv}), nullptr,
     "skip 12 bytes, and the rest is cu8"},
    {"from GNU Radio's File Meta Sink", "", is_gnuradio_meta, nullptr,
     "its headers lie between the samples, so copy it from a File Meta Source to a File Sink"},
    {"a packet capture (pcap)", ".pcap",
     magic({"\xd4\xc3\xb2\xa1", "\xa1\xb2\xc3\xd4", "\x4d\x3c\xb2\xa1", "\xa1\xb2\x3c\x4d"}),
     nullptr, by_replay},
    {"a packet capture (pcapng)", ".pcapng", magic({"\n\r\r\n"}), nullptr, by_replay},
    {"VITA 49 packets", ".vita49 .vrt", is_vita49, nullptr, by_replay, true},
    {"SPEAD packets", "", magic({"\x53\4\2\6\0\0"sv, "\x53\4\3\5\0\0"sv}), nullptr,
     "read it with the Python package spead2, and save the samples with numpy.save"},
    {"GUPPI raw", "", is_guppi, nullptr, by_baseband},
    {"Mark 5B", ".m5b", magic({"\xed\xde\xad\xab"}), nullptr, by_baseband},
    {"VDIF", ".vdif", is_vdif, nullptr, by_baseband, true},
    {"a SIGPROC filterbank or time series", ".fil", magic({"\x0c\0\0\0HEADER_START"sv}), nullptr,
     "a filterbank file holds spectra, and not samples; save a time series with numpy.save"},
    {"a SigMF collection", ".sigmf-collection", {}, nullptr, "name its recordings"},
    {"a PNG picture", ".png", magic({"\x89PNG"}), nullptr, to_tiff},
    {"a JPEG picture", ".jpg .jpeg", both(magic({"\xff\xd8\xff"}), magic({"JFIF", "Exif"}, 6)),
     nullptr, to_tiff},
    {"a GIF picture", "", magic({"GIF87a", "GIF89a"}), nullptr, to_tiff},
    {"a BMP picture", ".bmp", both(magic({"BM"}), magic({"\0\0\x28\0\0\0"sv}, 12)), nullptr,
     to_tiff},
    {"a Netpbm picture (PGM or the like)", ".pgm .ppm .pbm .pnm .pfm", is_netpbm, nullptr, to_tiff},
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
     "read its numbers with numpy.loadtxt, and save them with numpy.save", true}};

}  // namespace

std::string FileKindEntry::refusal() const {
  return fmt::format("it is {}, which spectrad does not read; {}{}", name, advice,
                     is_a_guess ? ". If it is binary samples that only look so, give bare" : "");
}

const FileKindEntry* kind_by_content(std::string_view beginning) {
  const auto found = std::ranges::find_if(file_kinds, [beginning](const FileKindEntry& kind) {
    return kind.signature && kind.signature(beginning);
  });
  return found != file_kinds.end() ? &*found : nullptr;
}

const FileKindEntry* kind_by_extension(const std::filesystem::path& path) {
  const std::string word = extension_of(path) + " ";
  const auto found = std::ranges::find_if(file_kinds, [&word](const FileKindEntry& kind) {
    return word.size() > 1 && (std::string(kind.extensions) + " ").find(word) != std::string::npos;
  });
  return found != file_kinds.end() ? &*found : nullptr;
}

const FileKindEntry* kind_of_file(const StoredFile& file) {
  // A SigMF description says what its data are, and is itself text.
  const std::filesystem::path described =
      std::filesystem::path(file.path()).replace_extension(".sigmf-meta");
  const std::string extension = extension_of(file.path());
  std::error_code ignored;
  if (extension == ".sigmf-meta" ||
      (extension == ".sigmf-data" && std::filesystem::exists(described, ignored))) {
    return &sigmf_pair;
  }
  const FileKindEntry* by_content = kind_by_content(file.beginning(telling_bytes));
  const FileKindEntry* by_name = kind_by_extension(file.path());
  // Many formats begin with text, and their own readers say best what is wrong with one.
  if (by_content != nullptr && (!by_content->is_a_guess || by_name == nullptr)) return by_content;
  if (by_name != nullptr) return by_name;
  return is_sigmf_dataset(file.path()) ? &sigmf_pair : nullptr;
}

}  // namespace spectrad
