// Reads a stream's `input`.
#pragma once

#include "config/file_settings.hpp"

namespace spectrad {

SampleFormat as_format(const Setting& setting);
SampleLayout read_layout(const Keys& input, SampleFormat format);

Keys input_keys(const Setting& input);
const Setting& source_of(const Keys& input);
InputConfig read_input(const FileFacts& files, const std::filesystem::path& folder);

}  // namespace spectrad
