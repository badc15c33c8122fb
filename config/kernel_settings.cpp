#include "config/kernel_settings.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cstring>
#include <fstream>

#include "pipeline/base/text.hpp"
#include "pipeline/base/values.hpp"

namespace spectrad {
namespace {

const Words given_names{"x", "i", "n", "position", "shape", "channel", "frame", "sample"};

UserKernel from_file(const Setting& setting, const std::filesystem::path& folder) {
  const std::filesystem::path path = as_path(setting, folder);
  std::ifstream file(path, std::ios::binary);
  std::string body(limits::kernel_bytes + 1, '\0');
  file.read(body.data(), std::ssize(body));
  if (!file.is_open() || file.bad()) {
    setting.refuse(fmt::format("cannot read {}: {}", path.string(), std::strerror(errno)));
  }
  body.resize(file.gcount());
  if (constexpr std::string_view mark = "\uFEFF"; body.starts_with(mark))
    body.erase(0, mark.size());
  return {body, path, 1};
}

UserKernel from_text(const Setting& setting, const std::filesystem::path& folder) {
  if (setting.kind != Setting::Kind::text) setting.expected("an expression such as \"x * 2 + 1\"");
  if (std::error_code unusable; setting.text.find('.') != std::string::npos &&
                                std::filesystem::is_regular_file(folder / setting.text, unusable)) {
    setting.refuse(fmt::format("for the code in a file, write kernel: {{file: {}}}", setting.text));
  }
  const std::size_t colon = setting.place.rfind(':');
  if (colon == std::string::npos) return {setting.text, setting.place};
  // Text of several lines begins below its key.
  const Count below = setting.text.find('\n') != std::string::npos ? 1 : 0;
  return {setting.text, setting.place.substr(0, colon),
          std::stoll(setting.place.substr(colon + 1)) + below};
}

void read_parameters(const Setting& map, UserKernel& kernel) {
  if (map.kind != Setting::Kind::map || map.children.size() > limits::kernel_parameters) {
    map.expected(fmt::format("a map of up to {} names to numbers, such as {{gain: 2}}",
                             limits::kernel_parameters));
  }
  for (const Setting& parameter : map.children) {
    const std::string& name = parameter.key;
    const auto fits = [](unsigned char letter) {
      return std::isalnum(letter) != 0 || letter == '_';
    };
    if (name.empty() || std::isalpha(static_cast<unsigned char>(name[0])) == 0 ||
        !std::ranges::all_of(name, fits)) {
      parameter.refuse(
          fmt::format("a parameter's name is a letter and then letters, digits and _, not {}",
                      in_quotes(name)));
    }
    if (std::ranges::count(given_names, name) > 0) {
      parameter.refuse(fmt::format("every kernel already has {}; give the parameter another name",
                                   in_quotes(name)));
    }
    kernel.parameter_names.push_back(name);
    kernel.parameter_values.push_back(as_number(parameter));
  }
}

}  // namespace

Stage read_kernel(const Keys& options, const std::filesystem::path& folder) {
  const Setting& source = options.one_of({"code", "file"});
  stage::Kernel kernel{source.key == "file" ? from_file(source, folder)
                                            : from_text(source, folder)};
  const std::string& body = kernel.code.body;
  if (std::ssize(body) > limits::kernel_bytes) {
    source.refuse(fmt::format("a kernel can have at most {}", format_bytes(limits::kernel_bytes)));
  }
  if (body.find_first_not_of(" \t\r\n") == std::string::npos) source.refuse("the kernel is empty");
  if (body.find('\0') != std::string::npos) source.refuse("the kernel is not UTF-8 text");
  if (const Setting* parameters = options.find("params")) read_parameters(*parameters, kernel.code);
  if (const auto output =
          options.read("output", as_choice, Words{"real", "complex", "magnitude", "power"})) {
    kernel.output = static_cast<stage::Kernel::Output>(*output);
  }
  kernel.unit = options.read("unit", as_text);
  return kernel;
}

}  // namespace spectrad
