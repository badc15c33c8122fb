// A growing .npy file of results, and the .jsonl beside it.
//
// Rows are written before the header counts them, so the file opens at any moment, and after a
// crash, with whole results only.
#pragma once

#include "config/config.hpp"
#include "daemon/engine/delivery.hpp"
#include "pipeline/link/descriptor.hpp"

namespace spectrad {

class NpyFile {
 public:
  // Throws Refusal if the files cannot be created.
  NpyFile(const FileTarget& target, Description description);
  NpyFile(const NpyFile&) = delete;
  NpyFile& operator=(const NpyFile&) = delete;
  ~NpyFile();

  const std::filesystem::path& path() const { return path_; }

  // It has been deleted, so nobody could read what is appended.
  bool orphaned() const;

  // These throw std::system_error, and then leave both files as they were.
  void append(const Results& results);
  void append(const SegmentEnd& end);
  void append(const Gap& gap);

  // A file that replaces another takes its place only now. Without this, it is removed; and so is
  // any other that nothing was appended to.
  void finish();

 private:
  bool create(const std::filesystem::path& path);
  void remove() const;
  void write_header(Count rows) const;
  void note(const std::string& line);

  const Description description_;
  const bool replace_;
  std::filesystem::path path_;
  std::filesystem::path written_path_;
  Descriptor data_;
  Descriptor notes_;
  Count notes_bytes_ = 0;
  Count rows_ = 0;
  Count last_frames_ = 0;  // Of the last row, if that is in the present segment.
  bool keep_ = false;
};

}  // namespace spectrad
