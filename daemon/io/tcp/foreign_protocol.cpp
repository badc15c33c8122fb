#include "daemon/io/tcp/foreign_protocol.hpp"

#include <algorithm>
#include <array>

namespace spectrad {
namespace {

using namespace std::string_view_literals;

// Each fixes at least five bytes, so that samples begin with it about once in 10^12 connections.
// A question mark stands for any byte.
struct KnownOpening {
  std::string_view pattern;
  std::string_view name;
  bool is_header = false;
};

constexpr std::string_view http_request =
    "an HTTP request; the page and the health have an address of their own";
constexpr std::string_view framed_line =
    "a line of JSON, which needs an input with protocol: framed";

constexpr std::array known_openings{
    KnownOpening{"GET /", http_request},
    KnownOpening{"GET http", http_request},
    KnownOpening{"HEAD /", http_request},
    KnownOpening{"POST /", http_request},
    KnownOpening{"PUT /", http_request},
    KnownOpening{"PATCH /", http_request},
    KnownOpening{"DELETE /", http_request},
    KnownOpening{"TRACE /", http_request},
    KnownOpening{"OPTIONS ", http_request},
    KnownOpening{"CONNECT ", http_request},
    KnownOpening{"PRI * HTTP", http_request},
    KnownOpening{"HTTP/1.", "an HTTP reply"},
    KnownOpening{"\x16\x03???\x01\0??\x03"sv, "a TLS handshake; a raw input has no TLS"},
    KnownOpening{"SSH-2.0-", "an SSH greeting"},
    KnownOpening{"\xff\0\0\0\0\0\0\0?\x7f"sv, "a ZeroMQ greeting, which needs a zeromq input"},
    KnownOpening{"INFO {\"", "a NATS greeting, which needs a nats input"},
    KnownOpening{"{\"type\"", framed_line},
    KnownOpening{"{\"first_sample\"", framed_line},
    KnownOpening{"{\"bytes\"", framed_line},
    KnownOpening{"{\"sender\"", framed_line},
    KnownOpening{"RIFF????WAVE", "a WAV file's; spectrad send reads such files", true},
    KnownOpening{"RF64????WAVE", "a WAV file's; spectrad send reads such files", true},
    KnownOpening{"\x93NUMPY", "a .npy file's; spectrad send reads such files", true},
    KnownOpening{"RTL0\0\0\0"sv, "rtl_tcp's; an rtl_tcp input reads it", true},
};

}  // namespace

Opening judge_opening(std::string_view first_bytes) {
  Opening opening;
  const auto fits = [](char wanted, char byte) { return wanted == '?' || wanted == byte; };
  for (const auto& [pattern, name, is_header] : known_openings) {
    const std::size_t size = std::min(pattern.size(), first_bytes.size());
    if (!std::ranges::equal(pattern.substr(0, size), first_bytes.substr(0, size), fits)) continue;
    if (size == pattern.size()) return is_header ? Opening{.header = name} : Opening{name};
    opening.is_undecided = true;
  }
  return opening;
}

}  // namespace spectrad
