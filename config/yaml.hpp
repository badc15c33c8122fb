// Reads YAML into settings, within limits of size and nesting, and writes a value back.
#pragma once

#include <filesystem>

#include "pipeline/base/setting.hpp"

namespace spectrad {

Setting read_yaml_file(const std::filesystem::path& path);

// For the value of a flag, or text built into the program: `place` stands for all of it.
Setting read_yaml_text(const std::string& text, const std::string& place, const std::string& key);

// The value on one line, with the quotes that it needs.
std::string to_yaml(const Setting& setting);

}  // namespace spectrad
