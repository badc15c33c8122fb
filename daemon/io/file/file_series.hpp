// The files of one pattern: what the next is called, and which of the old ones have to go.
#pragma once

#include <deque>

#include "daemon/io/file/file_target.hpp"
#include "daemon/io/file/folder_index.hpp"
#include "daemon/io/file/result_file.hpp"

namespace spectrad {

class FileSeries {
 public:
  // It does not touch the disk before `create`.
  FileSeries(std::filesystem::path pattern, const std::string& variant,
             const Description& description, std::shared_ptr<FolderIndex> folder);

  std::filesystem::path name_at(Timestamp time) const;

  // Under that name, or the first free one that is numbered after it. Throws std::system_error.
  //
  // The first call takes up the files of earlier runs: those that fit the pattern, whose notes name
  // this product, and that nobody is writing. It repairs the newest.
  std::unique_ptr<ResultFile> create(const std::filesystem::path& name,
                                     const Description& description);

  void add_finished(const std::filesystem::path& path, bool has_content);

  // The file that is being written. It counts towards the limits, but always stays.
  struct Present {
    Count bytes = 0;
    bool has_content = false;  // Rows or events.
  };

  // Files without content go first, and none with content goes for their sake.
  void expire(const FileLimit& keep, Present present);

 private:
  struct Finished {
    std::filesystem::file_time_type written;
    std::filesystem::path path;
    Count bytes = 0;  // With its notes.
  };

  struct Pile {
    std::deque<Finished> files;  // The oldest first.
    Count bytes = 0;
  };

  void take_up_earlier_files(const Description& description);
  void repair(const std::filesystem::path& path) const;
  void trim(Pile& pile, const FileLimit& keep, Count other_files, Count other_bytes);

  const std::filesystem::path pattern_;
  const OutputFormat& format_;
  const std::string product_;
  std::shared_ptr<FolderIndex> folder_;  // Until the earlier files are taken up.
  Pile with_content_;
  Pile without_content_;
  std::filesystem::path last_name_;
  Count next_number_ = 0;  // After that name. Counting on keeps the order when old files go.
};

}  // namespace spectrad
