// The finished captures of one output, of which `keep` deletes the oldest.
#pragma once

#include <deque>

#include "daemon/io/file/file_target.hpp"
#include "daemon/io/file/folder_index.hpp"

namespace spectrad {

class CaptureShelf {
 public:
  // Takes up those of earlier runs: the files that fit the pattern, and name that recorder. Throws
  // std::system_error.
  void take_up(const std::filesystem::path& pattern, const std::string& recorder,
               FolderIndex& folder);

  void add(const std::filesystem::path& meta);
  void trim(const FileLimit& keep);  // Unless it is too old, the newest always stays.

 private:
  struct Finished {
    std::filesystem::file_time_type written;
    std::filesystem::path meta;
    Count bytes = 0;
  };

  std::deque<Finished> files_;  // The oldest first.
  Count bytes_ = 0;
};

}  // namespace spectrad
