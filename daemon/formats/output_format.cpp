#include "daemon/formats/output_format.hpp"

#include <fmt/core.h>

#include <fstream>

#include "daemon/formats/file_format.hpp"
#include "pipeline/base/text.hpp"

namespace spectrad {
namespace {

const std::vector<OutputFormat>& output_formats() {
  static const std::vector<OutputFormat> all = [] {
    std::vector<OutputFormat> outputs;
    for (const FileFormat& format : all_file_formats())
      outputs.insert(outputs.end(), format.outputs.begin(), format.outputs.end());
    return outputs;
  }();
  return all;
}

}  // namespace

std::optional<std::string> OutputFormat::refusal_of(const Description& description) const {
  const std::optional<std::string> lacked = lacks != nullptr ? lacks(description) : std::nullopt;
  if (!lacked) return std::nullopt;
  const auto general = std::ranges::find_if(
      output_formats(), [](const OutputFormat& format) { return format.lacks == nullptr; });
  return fmt::format("this kind of file needs {} (a {} file holds any product)", *lacked,
                     general->extension);
}

Timestamp start_of_row(const Description& description, const Rows& results, Count index) {
  const Count later = index * results.samples;
  const double rate = description.sample_rate;
  const Timestamp undated =
      Timestamp{}.after(results.first_sample + later, rate).value_or(Timestamp{});
  const Timestamp first =
      results.time ? results.time->after(later, rate).value_or(undated) : undated;
  return first.after(description.span - description.hop, 2 * rate).value_or(first);
}

const OutputFormat* find_output_format(const std::filesystem::path& path,
                                       std::string_view variant) {
  const std::string extension = extension_of(path);
  const auto found = std::ranges::find_if(output_formats(), [&](const OutputFormat& format) {
    return format.extension == extension && (variant.empty() || format.variant == variant);
  });
  return found != output_formats().end() ? &*found : nullptr;
}

std::string output_extensions() {
  std::vector<std::string_view> extensions;
  for (const OutputFormat& format : output_formats()) {
    if (std::ranges::count(extensions, format.extension) == 0)
      extensions.push_back(format.extension);
  }
  return join_words(extensions, "or");
}

std::string read_stretch(const std::filesystem::path& path, Range bytes) {
  std::string text(bytes.count, '\0');
  if (!std::ifstream(path).seekg(bytes.first).read(text.data(), bytes.count))
    throw std::system_error(EIO, std::generic_category());
  return text;
}

Count whole_lines(const std::filesystem::path& path, Count end) {
  while (end > 0) {
    const Count first = std::max<Count>(0, end - 64 * KiB);
    const std::size_t at = read_stretch(path, {first, end - first}).rfind('\n');
    if (at != std::string::npos) return first + static_cast<Count>(at) + 1;
    end = first;
  }
  return 0;
}

}  // namespace spectrad
