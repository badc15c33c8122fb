// The names in a folder, sorted by the patterns of file outputs that they fit. The outputs that
// begin together share one, so the folder is listed once however many they are.
#pragma once

#include <filesystem>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <vector>

#include "pipeline/base/timestamp.hpp"

namespace spectrad {

constexpr std::string_view time_field = "{time}";

inline std::filesystem::path with_time(const std::filesystem::path& pattern, Timestamp time) {
  std::string name = pattern.filename();
  if (const std::size_t at = name.find(time_field); at != std::string::npos)
    name.replace(at, time_field.size(), time.compact());
  return pattern.parent_path() / name;
}

class FolderIndex {
 public:
  struct Entry {
    std::string name;
    Count number = 0;  // As the 7 in out-7.npy, or 0.
  };

  explicit FolderIndex(std::filesystem::path folder) : folder_(std::move(folder)) {}

  // The files that fit a name such as "at-{time}.npy". The first call lists the folder. It is for
  // any thread that a disk may block. Throws std::system_error.
  std::vector<Entry> find(const std::string& pattern);

 private:
  using Patterns = std::map<std::string, std::vector<Entry>>;

  Patterns list() const;

  const std::filesystem::path folder_;
  std::mutex mutex_;
  std::optional<Patterns> patterns_;
};

// Those of one start or reload, for the thread that makes its outputs.
class FolderIndexes {
 public:
  std::shared_ptr<FolderIndex> of(const std::filesystem::path& folder);

 private:
  std::map<std::filesystem::path, std::shared_ptr<FolderIndex>> indexes_;
};

}  // namespace spectrad
