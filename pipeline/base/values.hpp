// Reads numbers, sizes, durations and words as people type them, and refuses what is ambiguous.
#pragma once

#include <chrono>
#include <filesystem>

#include "pipeline/base/setting.hpp"

namespace spectrad {

double as_number(const Setting& setting);
double as_positive(const Setting& setting);
double as_decibels(const Setting& setting);  // 10, 10 dB
// A number, and whatever unit stands behind it: -60 dBm
std::optional<std::pair<double, std::string>> as_measure(const Setting& setting);
double as_frequency(const Setting& setting);  // 145e6, 145M, 145 MHz
double as_rate(const Setting& setting);       // 2.4e6, 2.4M, 2.4 MS/s
Count as_integer(const Setting& setting, Count least, Count most);
Count as_bytes(const Setting& setting);                             // 64MiB, 1.5 GB
std::chrono::duration<double> as_duration(const Setting& setting);  // 500ms, 2 h
double as_seconds(const Setting& setting);  // Of any sign: -1.5us, or a plain number.
bool is_duration(const Setting& setting);
bool as_flag(const Setting& setting);
std::string as_text(const Setting& setting);
std::filesystem::path as_path(const Setting& setting, const std::filesystem::path& folder);

// The sizes in a shape. "1040x1392" is the same as [1040, 1392].
std::vector<Setting> shape_sizes(const Setting& setting);

// Which of `words` it is, in any letter case.
std::size_t as_choice(const Setting& setting, const Words& words);

// The key of a stream or a product, which goes into logs, addresses and file names.
std::string name_of(const Setting& entry);

}  // namespace spectrad
