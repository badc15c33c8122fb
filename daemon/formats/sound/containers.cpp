// The sound files that libsndfile can read, and how each is recognised.
#include "daemon/formats/file_format.hpp"
#include "daemon/formats/sound/sound.hpp"

namespace spectrad {
namespace {

using namespace std::string_view_literals;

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

}  // namespace

FileFormat sound_format() {
  return {
      {{"WAV", ".wav .rf64 .bwf .bw64",
        both(magic({"RIFF", "RIFX", "RF64", "BW64"}), magic({"WAVE"}, 8)), open_wav},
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
       {"sound in a MAT-file", "", magic({"MATLAB 5.0 MAT-file, written by libsndfile"}),
        open_sound}}};
}

}  // namespace spectrad
