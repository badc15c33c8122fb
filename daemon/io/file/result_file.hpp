// A growing file of results, with the .jsonl and any weights beside it. A file of events is such
// notes alone.
//
// Rows are written before a head counts them, so the file opens at any moment, and after a crash,
// with every whole result.
#pragma once

#include "daemon/io/file/row_file.hpp"
#include "daemon/io/file/weights_file.hpp"
#include "pipeline/graph/description.hpp"

namespace spectrad {

// Where the notes of an output file are. For a file of events, that is the file itself.
std::filesystem::path notes_path(const std::filesystem::path& path, const OutputFormat& format);

class ResultFile {
 public:
  using Condition = GrowingFile::Condition;

  // Null if the name is taken. Throws std::system_error.
  static std::unique_ptr<ResultFile> create(const std::filesystem::path& path,
                                            const OutputFormat& format,
                                            const Description& description);

  ResultFile(const ResultFile&) = delete;
  ResultFile& operator=(const ResultFile&) = delete;
  ~ResultFile();

  const std::filesystem::path& path() const { return path_; }

  Count rows() const { return rows_; }
  Count bytes() const;
  const OutputFormat& format() const { return format_; }
  Count most_row_bytes() const;
  bool is_used() const { return keep_; }
  bool has_content() const { return rows_ > 0 || has_events_; }

  // The worst of its files'. Unless it is intact, nobody could read what is appended.
  Condition condition() const;

  // These throw std::system_error, and then leave the files as they were.
  void append(Loan& loan, Range results);
  void append(const SegmentEnd& end);
  void append(const Gap& gap);  // One that goes on from the last line's takes that line's place.
  void append(const Change& change);
  void append_events(std::string_view lines);
  void try_room(Count more_bytes) const;
  void redraw();  // If its encoding does so, and there are new rows.

  // For when no more is to be appended. If another program has emptied both files, they are
  // removed, and their name is free again. Emptied data alone get their head back, so that they
  // open.
  void tidy_up();

  // A file that nothing was appended to is removed at its end, unless it is kept.
  void keep(bool keep) { keep_ = keep; }
  void rename(const std::filesystem::path& path);

 private:
  ResultFile(std::filesystem::path path, const OutputFormat& format, const Description& description,
             GrowingFile notes);

  Condition condition_of_rows() const {
    return data_ ? data_->file().condition() : Condition::intact;
  }
  void note(std::string_view line, Count offset);

  std::filesystem::path path_;
  const OutputFormat& format_;
  const Description description_;
  GrowingFile notes_;
  std::unique_ptr<RowFile> data_;  // Null if the format has no rows.
  std::optional<WeightsFile> weights_;
  Count rows_ = 0;
  Count last_frames_ = 0;   // Of the last row, if that is in the present segment.
  Count last_samples_ = 0;  // From that row to the next.
  std::optional<std::pair<Gap, Count>> last_gap_;  // If it is the last line, and where that begins.
  bool has_events_ = false;
  bool keep_ = false;
};

}  // namespace spectrad
