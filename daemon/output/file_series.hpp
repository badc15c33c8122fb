// The files of one pattern: what the next is called, and which of the old ones have to go.
#pragma once

#include <deque>

#include "config/config.hpp"
#include "daemon/output/result_file.hpp"

namespace spectrad {

class FileSeries {
 public:
  // It takes for its own only files that fit the pattern, and whose notes name this product.
  FileSeries(std::filesystem::path pattern, const Description& description);

  std::filesystem::path name_at(Timestamp time) const;

  // Under that name, or the first free one that is numbered after it. Throws std::system_error.
  std::unique_ptr<ResultFile> create(const std::filesystem::path& name,
                                     const Description& description);

  void add_finished(const ResultFile& file);

  // The present file counts towards the limits, but always stays.
  void expire(const FileLimit& keep, Count present_bytes);

 private:
  struct Finished {
    std::filesystem::file_time_type written;
    std::filesystem::path path;
    Count bytes = 0;
  };

  void add(const std::filesystem::path& path);

  const std::filesystem::path pattern_;
  const std::string product_;
  std::deque<Finished> finished_;  // The oldest first.
  Count bytes_ = 0;
  std::filesystem::path last_name_;
  Count next_number_ = 0;  // After that name. Counting on keeps the order when old files go.
};

}  // namespace spectrad
