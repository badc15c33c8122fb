// The settings of the output `file`.
#pragma once

#include <chrono>

#include "config/transport.hpp"

namespace spectrad {

// The limits of `rotate` or of `keep`. The first that is passed counts.
struct FileLimit {
  std::optional<std::chrono::duration<double>> time;
  std::optional<Count> bytes;
  std::optional<Count> files;

  // For `keep`: by so many files of so many bytes, of which the oldest was written then.
  bool is_passed(std::filesystem::file_time_type written, Count all_bytes, Count all_files) const {
    return (time && std::filesystem::file_time_type::clock::now() - written > *time) ||
           (bytes && all_bytes > *bytes) || (files && all_files > *files);
  }
};

struct FileTarget final : OutputTarget {
  std::filesystem::path path;  // Its name may have a {time}.
  std::string variant;         // Of its format. Usually empty.
  FileLimit rotate;
  FileLimit keep;
  bool replace = false;  // True to replace an existing file, and false to take the next free name.

  std::unique_ptr<Output> open(const OutputContext& context) const override;
  std::string identity() const override {
    return "file " + path.lexically_normal().native() +
           (variant.starts_with("values") ? " with values" : "");
  }
  std::string summary() const override;
  std::string warning() const override;
};

// A time, a size or a number of files; or a list of those, of which the first to be passed counts.
FileLimit as_limit(const Setting& setting, bool counts_files);
std::string describe_limit(const FileLimit& limit, const std::string& lead);

// Fills in {stream} and {product}, and leaves any {time}. Throws Refusal.
std::filesystem::path as_file_pattern(const Setting& setting, const Description& description,
                                      const std::filesystem::path& folder);

// It is no refusal, because the daemon may run as another user, or have its folder made for it.
std::string warn_unless_writable(const std::filesystem::path& path);

OutputKind file_output_kind();

}  // namespace spectrad
