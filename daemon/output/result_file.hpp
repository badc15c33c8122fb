// A growing file of results, and the .jsonl beside it. A file of events is such notes alone.
//
// Rows are written before a head counts them, so the file opens at any moment, and after a crash,
// with every whole result.
#pragma once

#include <filesystem>

#include "daemon/output/formats/encoding.hpp"
#include "pipeline/link/descriptor.hpp"
#include "pipeline/plan/description.hpp"

namespace spectrad {

std::filesystem::path notes_path(const std::filesystem::path& path);

class ResultFile {
 public:
  // Null if the name is taken. Throws std::system_error.
  static std::unique_ptr<ResultFile> create(const std::filesystem::path& path, FileKind kind,
                                            const Description& description);

  ResultFile(const ResultFile&) = delete;
  ResultFile& operator=(const ResultFile&) = delete;
  ~ResultFile();

  const std::filesystem::path& path() const { return path_; }

  Count rows() const { return rows_; }
  Count bytes() const { return data_ ? bytes_ : notes_bytes_; }
  const Encoding& encoding() const { return *encoding_; }
  bool is_used() const { return keep_; }

  // It has been deleted, so nobody could read what is appended.
  bool orphaned() const;

  // These throw std::system_error, and then leave both files as they were.
  void append(const Results& results);
  void append(const SegmentEnd& end);
  void append(const Events& events);
  void append(const Gap& gap);  // One that goes on from the last line's takes that line's place.
  void try_room(Count more_bytes) const;
  void redraw();  // If its encoding does so, and there are new rows.

  // A file that nothing was appended to is removed at its end, unless it is kept.
  void keep(bool keep) { keep_ = keep; }
  void discard();  // Removes it now.
  void rename(const std::filesystem::path& path);

 private:
  ResultFile(std::filesystem::path path, std::unique_ptr<Encoding> encoding, Descriptor notes);

  const Descriptor& main_file() const { return data_ ? data_ : notes_; }
  void replace_by_head();
  void note(const std::string& line, Count offset);

  std::filesystem::path path_;
  const std::unique_ptr<Encoding> encoding_;
  Descriptor notes_;
  Descriptor data_;
  Count notes_bytes_ = 0;
  Count bytes_ = 0;
  Count rows_ = 0;
  Count drawn_rows_ = 0;
  Count last_frames_ = 0;  // Of the last row, if that is in the present segment.
  std::optional<std::pair<Gap, Count>> last_gap_;  // If it is the last line, and where that begins.
  bool keep_ = false;
};

}  // namespace spectrad
