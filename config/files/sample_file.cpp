#include "config/files/sample_file.hpp"

#include <fmt/core.h>

#include "config/files/kinds.hpp"
#include "pipeline/plan/text.hpp"

namespace spectrad {
namespace {

namespace fs = std::filesystem;
using namespace std::string_view_literals;

const std::map<std::string, decltype(&open_raw)> readers{{".sigmf-meta", open_sigmf_pair},
                                                         {".sigmf-data", open_sigmf_pair},
                                                         {".sigmf", open_sigmf_archive},
                                                         {".wav", open_wav},
                                                         {".rf64", open_wav},
                                                         {".bwf", open_wav},
                                                         {".npy", open_npy},
                                                         {".tif", open_tiff},
                                                         {".tiff", open_tiff},
                                                         {".dada", open_dada},
                                                         {".mrc", open_mrc},
                                                         {".mrcs", open_mrc},
                                                         {".map", open_mrc}};

// Read as samples, these would give wrong spectra and no error.
const std::map<std::string, std::string> unreadable{
    {".gz", "it is compressed; unpack it, or pipe zcat into -"},
    {".xz", "it is compressed; unpack it, or pipe xzcat into -"},
    {".bz2", "it is compressed; unpack it, or pipe bzcat into -"},
    {".zst", "it is compressed; unpack it, or pipe zstdcat into -"},
    {".zip", "it is compressed; unpack it"},
    {".npz", "it is an archive of arrays; save the one that is wanted with numpy.save"},
    {".flac", "it is compressed sound; turn it into WAV"},
    {".mp3", "it is compressed sound; turn it into WAV"},
    {".ogg", "it is compressed sound; turn it into WAV"},
    {".png", "it is a picture; save it as TIFF"},
    {".jpg", "it is a picture; save it as TIFF"},
    {".fits", "FITS cannot be read; save its array with numpy.save"},
    {".h5", "HDF5 cannot be read; save its array with numpy.save"},
    {".fil", "a filterbank file holds spectra, and not samples"},
    {".sigmf-collection", "it is a collection; name its recordings"}};

std::string kind_of(const fs::path& path) {
  std::error_code ignored;
  std::string extension = lower_case(path.extension().string());
  if (!fs::exists(path, ignored) && fs::exists(path.native() + ".sigmf-meta", ignored))
    return ".sigmf-meta";
  if (readers.contains(extension) || unreadable.contains(extension) || path == "-" ||
      !fs::is_regular_file(path, ignored)) {
    return extension;
  }
  const StoredFile file(path);
  const std::string by_content =
      extension_by_content(file.text({0, std::min(telling_bytes, file.size())}));
  return by_content.empty() ? extension : by_content;
}

void pair_channels(SampleFile& file) {
  const auto channels = file.keys.find("channels");
  if (channels == file.keys.end() || file.keys["format"].starts_with('c')) return;
  const Count count = std::stoll(channels->second);
  if (count % 2 != 0 || file.keys.contains("planar")) {
    throw Refusal(
        fmt::format("iq takes pairs of interleaved channels, and it has {}",
                    plural(count, file.keys.contains("planar") ? "planar channel" : "channel")));
  }
  channels->second = std::to_string(count / 2);
  file.keys["format"].front() = 'c';
}

}  // namespace

void SampleFile::describe(const SampleLayout& layout) {
  keys["format"] = layout.format.name();
  keys["channels"] = std::to_string(layout.channels);
  if (layout.channels > 1 && layout.run > 1) keys["planar"] = std::to_string(layout.run);
}

void SampleFile::describe(const std::string& key, double value) {
  keys[key] = fmt::format("{}", value);
}

// Only marks of four bytes or more, which samples all but never begin with.
std::string extension_by_content(std::string_view beginning) {
  for (const auto& [mark, extension] : {std::pair{"RF64"sv, ".wav"},
                                        {"\x93NUMPY"sv, ".npy"},
                                        {"MM\0*"sv, ".tif"},
                                        {"II*\0\x08\0\0\0"sv, ".tif"},
                                        {"HEADER "sv, ".dada"},
                                        {"\x0c\0\0\0HEADER_S"sv, ".fil"},
                                        {"fLaC"sv, ".flac"},
                                        {"PK\3\4"sv, ".zip"}}) {
    if (beginning.starts_with(mark)) return extension;
  }
  return beginning.starts_with("RIFF") && beginning.ends_with("WAVE") ? ".wav" : "";
}

SampleFile open_sample_file(const fs::path& path, const FileOptions& options) {
  const std::string name = path == "-" ? "the standard input" : printable(path.native());
  try {
    const std::string kind = options.skip_bytes ? "" : kind_of(path);
    if (unreadable.contains(kind)) throw Refusal(unreadable.at(kind));
    if (options.capture && !kind.starts_with(".sigmf")) throw Refusal("only SigMF has captures");
    SampleFile file = (readers.contains(kind) ? readers.at(kind) : open_raw)(path, options);
    if (options.iq) pair_channels(file);
    for (std::string& warning : file.warnings) warning.insert(0, name + ": ");
    return file;
  } catch (const std::runtime_error& error) {
    throw Refusal(fmt::format("cannot read {}: {}", name, error.what()));
  }
}

}  // namespace spectrad
