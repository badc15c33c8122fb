#include "daemon/formats/sample_file.hpp"

#include <fmt/core.h>

namespace spectrad {

void SampleFile::describe(const SampleLayout& stated) {
  layout = stated;
  if (stated.channels == 1) layout->planar = 1;
  keys["format"] = stated.format.name();
  keys["channels"] = std::to_string(stated.channels);
  if (layout->planar > 1) keys["planar"] = std::to_string(stated.planar);
  if (stated.format.is_packed()) keys["bit_order"] = stated.format.bit_order();
}

void SampleFile::describe_subbands(const std::string& axes, double center_frequency, double width) {
  subband_keys = {{"channels", axes},
                  {"center_frequency", fmt::format("{}", center_frequency)},
                  {"subband_width", fmt::format("{}", width)}};
}

void SampleFile::describe(const std::string& key, double value) {
  keys[key] = fmt::format("{}", value);
  if (key == "sample_rate") rate = value;
}

void SampleFile::supplement(const std::string& key, const std::string& value,
                            const std::string& origin) {
  if (keys.try_emplace(key, value).second) origins[key] = origin;
}

}  // namespace spectrad
