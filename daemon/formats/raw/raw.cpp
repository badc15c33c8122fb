// Bare samples in a file.
#include <fmt/core.h>

#include "daemon/formats/bare_samples.hpp"
#include "daemon/formats/file_format.hpp"
#include "daemon/formats/raw/side_files.hpp"
#include "pipeline/base/text.hpp"

namespace spectrad {
namespace {

// Those of GNU Radio, UHD, URH and SoX, beside the names of the formats themselves.
const std::map<std::string, std::string> usual_extensions{
    {"cfile", "cf32"},      {"fc32", "cf32"},       {"fc64", "cf64"},      {"sc16", "ci16"},
    {"sc8", "ci8"},         {"complex", "cf32"},    {"complex16u", "cu8"}, {"complex16s", "ci8"},
    {"complex32u", "cu16"}, {"complex32s", "ci16"}, {"u8", "ru8"},         {"s8", "ri8"},
    {"u16", "ru16"},        {"s16", "ri16"},        {"s32", "ri32"},       {"f32", "rf32"},
    {"f64", "rf64"}};

}  // namespace

void read_format_extension(const std::filesystem::path& path, SampleFile& file) {
  std::string extension = extension_of(path).erase(0, 1);
  if (usual_extensions.contains(extension)) extension = usual_extensions.at(extension);
  if (const std::optional<SampleFormat> format = find_sample_format(extension))
    file.supplement("format", format->name(), "its name");
}

SampleFile open_raw(const StoredFile& stored, const FileOptions& options) {
  const Count first = options.skip_bytes;
  if (first > stored.size())
    throw Refusal(fmt::format("it has only {}, and {} are to be skipped",
                              plural(stored.size(), "byte"), first));
  SampleFile file{.segments = {stored.recording({{first, stored.size() - first}})}};
  read_portapack_side_file(stored.path(), file);
  read_gnuradio_header(stored.path(), file);
  read_format_extension(stored.path(), file);
  read_recorder_name(stored.path(), file);
  return file;
}

// Bare samples have no signature. What is listed here is a near relative that cannot be read.
FileFormat raw_format() {
  return {
      {{"from GNU Radio's File Meta Sink", "", is_gnuradio_meta, nullptr,
        "its headers lie between the samples, so copy it from a File Meta Source to a File Sink"}}};
}

}  // namespace spectrad
