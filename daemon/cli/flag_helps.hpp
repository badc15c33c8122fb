// The flags that several commands share, each with its line of help.
#pragma once

#include <vector>

namespace spectrad {

struct FlagHelp {
  const char* key;
  const char* value;
  const char* text;
};

inline const std::vector<FlagHelp> layout_flags{
    {"format", "FORMAT", "cu8, ci8, ci16_le, cf32_le, rf32_le, ...; default: the file's own"},
    {"bit_order", "high|low",
     "Where in a byte a packed format, such as ri10, begins; default high"},
    {"levels", "[X,Y,...]", "The value of each code, from code 0 on"},
    {"sample_rate", "RATE", "Such as 2.4e6 or 2.4M"},
    {"center_frequency", "HZ", "The frequency of bin 0; default 0"},
    {"channels", "N|AXES",
     "Such as 2 or '[antenna: 4, polarization: 2]'; interleaved unless planar"},
    {"planar", "N", "N samples of one channel, then N of the next"},
    {"skip_bytes", "N", "Of a header; the rest is bare samples, whatever the file's name"},
    {"date", "DAY", "Within 500 days of a Mark 5B recording, such as 2026-12-25"},
    {"sync_time", "TIME", "Of timestamp 0 in SPEAD packets, such as 2026-12-25T11:00:00Z"},
    {"capture", "N", "Of SigMF or VITA 49, the one to take, counted from 0"}};

inline const std::vector<FlagHelp> signal_flags{
    {"sideband", "upper|lower", "lower makes the frequency axis run downwards"},
    {"subband_width", "HZ", "The step in frequency along the channel axis named subband"},
    {"bins", "N", "Each sample of a channel is a whole spectrum, of so many values"},
    {"bin_width", "HZ", "The step from each bin of those to the next"},
    {"channel_names", "A,B", "A name for each channel"},
    {"scale", "X|[X,Y]", "A factor, or one for each channel"},
    {"unit", "UNIT", "What the scale leads to; default FS, or counts for unscaled values"},
    {"start_time", "TIME", "Of the first sample, such as 2026-12-25T11:00:00Z"},
    {"when_missing", "gap|flag", "With flag, what a file has lost is left out of sums"},
    {"buffer", "SIZE", "The ring's size, such as 256MiB"}};

constexpr FlagHelp frame_flag{"frame", "N|NxM",
                              "Samples in a frame, or its shape; default: the file's, or 1024"};

inline const std::vector<FlagHelp> product_flags{
    {"observation", "MAP", "Such as '{source: B0329+54, ra: 03:32:59.4, dec: +54:34:43.6}'"},
    {"bits", "8|32", "Of each value in a .fil file; default 32"},
    frame_flag,
    {"overlap", "50%|0.5|N", "Of one frame with the next; default none"},
    {"precision", "single|double", "Default single"},
    {"stages", "LIST", "Default '[window: hann, fft, power: density, average: all]'"},
    {"engine", "auto|cufft", "cufft keeps to the general path, with no fused kernels"},
    {"cpu_threads", "N", "Of each CPU device"},
    {"device_memory", "SIZE", "The most that one worker takes"}};

constexpr FlagHelp devices_flag{"devices", "LIST",
                                "Such as cuda:0,cuda:1 or cpu; default: every GPU, else the CPU"};

constexpr FlagHelp trace_flag{"trace", "FILE",
                              "Write a timeline of the devices, for ui.perfetto.dev"};

constexpr FlagHelp token_flag{"token_file", "FILE", "Holds the token, if the port needs one"};

constexpr FlagHelp nats_flag{"nats", "OPTIONS",
                             "For a broker, such as '{credentials: me.creds, ca: ca.pem}'"};

}  // namespace spectrad
