// Quantities and other people's text, written for a person to read.
#pragma once

#include <chrono>
#include <span>
#include <string>
#include <string_view>

#include "pipeline/base/basics.hpp"

namespace spectrad {

std::string format_bytes(Count bytes);                                       // "1.5 MiB"
std::string format_si(double value, std::string_view unit, int digits = 4);  // "2.4 MS/s"
std::string format_duration(std::chrono::duration<double> duration);         // "54.6 ms"
std::string format_shape(std::span<const Count> shape);                      // "[1, 4096]"
std::string plural(Count count, std::string_view noun);  // "1 block", "2 blocks"

// "a, b or c", with `conjunction` before the last.
std::string join_words(std::span<const std::string_view> words, std::string_view conjunction);

// `text` with control characters escaped, so that it cannot forge a log line or steer a terminal.
std::string printable(std::string_view text);

// `text` printable, in double quotes, and cut short if it is long.
std::string in_quotes(std::string_view text);

// FNV-1a, and short: it tells of a change, and too little to find a secret by.
std::string digest_of(std::string_view text);

std::string lower_case(std::string_view text);

}  // namespace spectrad
