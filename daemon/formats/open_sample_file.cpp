// Opens a path as whichever kind of file it is, and applies what the user has said of it.
#include "daemon/formats/sample_file.hpp"

#include <fmt/core.h>

#include "daemon/formats/bare_samples.hpp"
#include "daemon/formats/file_format.hpp"
#include "pipeline/base/text.hpp"

namespace spectrad {
namespace {

namespace fs = std::filesystem;

SampleFile open_path(const fs::path& path, const FileOptions& options) {
  std::error_code ignored;
  if (path == "-" || fs::is_other(path, ignored)) return open_pipe(path, options);
  if (!fs::exists(path, ignored) && !options.bare && options.skip_bytes == 0) {
    if (const std::optional<fs::path> meant = resolve_absent_file(path))
      return open_by_kind(StoredFile(*meant), options);
    const FileKind* kind = kind_by_extension(path);
    if (kind != nullptr && kind->open == nullptr) throw Refusal(kind->refusal());
  }
  return open_by_kind(StoredFile(path), options);
}

void pair_channels(SampleFile& file) {
  if (!file.layout) {
    if (file.keys.contains("format") && file.keys["format"].starts_with('r')) {
      throw Refusal(
          "iq is for files that name their channels; give bare samples a format that begins with "
          "c");
    }
    return;
  }
  SampleLayout layout = *file.layout;
  if (layout.format.complex) return;
  const bool planar = file.keys.contains("planar");
  if (layout.channels % 2 != 0 || planar) {
    throw Refusal(fmt::format("iq takes pairs of interleaved channels, and it has {}",
                              plural(layout.channels, planar ? "planar channel" : "channel")));
  }
  layout.channels /= 2;
  layout.format.complex = true;
  file.describe(layout);
}

}  // namespace

SampleFile open_sample_file(const fs::path& path, const FileOptions& options) {
  const std::string name = path == "-" ? "the standard input" : printable(path.native());
  try {
    SampleFile file = open_path(path, options);
    if (options.capture && !file.has_captures)
      throw Refusal("only SigMF and VITA 49 have captures");
    if (options.iq) pair_channels(file);
    if (!options.channels && !options.has_frequency && !options.iq) {
      for (const auto& [key, value] : file.subband_keys) file.keys[key] = value;
    }
    if (file.layout && file.shape.empty()) read_recorder_name(path, file);
    for (std::string& warning : file.warnings) warning.insert(0, name + ": ");
    return file;
  } catch (const std::runtime_error& error) {
    throw Refusal(fmt::format("cannot read {}: {}", name, error.what()));
  }
}

}  // namespace spectrad
