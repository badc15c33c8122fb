// Recognises a connection that speaks some other protocol, so that a raw input does not take its
// bytes for samples.
#pragma once

#include <optional>
#include <string_view>

namespace spectrad {

constexpr std::size_t longest_opening = 16;

struct Opening {
  std::optional<std::string_view> protocol;  // What it is, as a phrase: "an HTTP request".
  std::optional<std::string_view> header;    // A header that samples may follow: "a WAV file's".
  bool is_undecided = false;                 // More bytes may yet show one.
};

Opening judge_opening(std::string_view first_bytes);

}  // namespace spectrad
