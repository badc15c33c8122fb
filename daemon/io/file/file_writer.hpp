// Writes a product's deliveries to a series of files. What cannot be written becomes a gap.
#pragma once

#include "daemon/io/file/file_series.hpp"
#include "daemon/io/output.hpp"
#include "daemon/log/log.hpp"
#include "pipeline/base/clock.hpp"

namespace spectrad {

// For one thread, which the disk may block in any call but the constructor.
class FileWriter {
 public:
  FileWriter(FileTarget target, Description description, std::shared_ptr<FolderIndex> folder);

  // Creates the first file. If it cannot, the status has a problem and `look_after` tries again.
  // It also throws Refusal then, unless the cause may pass by itself.
  void open();

  // No old file is deleted before this, since the configuration may yet be refused.
  void start();

  void write(Loan& loan);
  void switch_to(Description description);
  void revise(FileTarget target) { target_ = std::move(target); }

  // To be called now and then: deletes old files, redraws a picture, and finds out whether there
  // is room again.
  void look_after();

  void close();
  void finish();  // A file that replaces another takes its place only now.

  const OutputStatus& status() const { return status_; }
  const std::filesystem::path& path() const {
    return file_ && !target_.replace ? file_->path() : name_;
  }

 private:
  void write_rows(Loan& loan);
  bool needs_new_file(const Results& next) const;
  Timestamp time_of(const Results& results) const;
  Count period_of(Timestamp time) const;
  Count rows_that_fit(const Results& results) const;
  Count room() const;
  bool can_append() const;
  void open_next(Timestamp time);
  void retire(std::unique_ptr<ResultFile> file);
  void expire(bool gets_content);
  void note(const Delivery& line);
  void write_notes();
  void write_events(Events& some);
  void fail(const std::system_error& error);
  void recover();

  FileTarget target_;
  Description description_;
  FileSeries series_;
  std::filesystem::path name_;        // Of the present file, before any number.
  std::unique_ptr<ResultFile> file_;  // Null while none can be created.
  bool has_started_ = false;
  bool last_row_is_short_ = false;          // The `end` that says so has to be in the same file.
  bool outdated_ = false;                   // The present file is to have no more rows.
  Count period_ = 0;                        // Of its first row.
  std::optional<SampleIndex> next_sample_;  // If its last row is in a segment that goes on.
  std::optional<Timestamp>
      next_time_;                 // Where the last row ends. It names a file that events begin.
  std::deque<Delivery> unnoted_;  // Ends, gaps, events and changes.
  Count lacked_bytes_ = 0;
  Instant next_drawing_;
  OutputStatus status_;
  log::Throttle failures_{log::Level::error};
  log::Throttle recoveries_{log::Level::info};
};

}  // namespace spectrad
