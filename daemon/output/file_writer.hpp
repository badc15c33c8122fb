// Writes a product's deliveries to a series of files. What cannot be written becomes a gap.
#pragma once

#include "daemon/log/log.hpp"
#include "daemon/output/file_series.hpp"
#include "daemon/output/output.hpp"
#include "pipeline/plan/clock.hpp"

namespace spectrad {

// For one thread.
class FileWriter {
 public:
  // Throws Refusal if the first file cannot be created.
  FileWriter(FileTarget target, Description description);

  void write(const Delivery& delivery);
  void switch_to(Description description);
  void revise(FileTarget target) { target_ = std::move(target); }

  // To be called now and then: deletes old files, redraws a picture, and finds out whether there
  // is room again.
  void look_after();

  void close();
  void finish();  // A file that replaces another takes its place only now.

  const OutputStatus& status() const { return status_; }
  const std::filesystem::path& path() const {
    return target_.replace ? target_.path : file_->path();
  }

 private:
  void write_rows(Results rest);
  Timestamp time_of(const Results& results) const;
  Count period_of(Timestamp time) const;
  Count rows_that_fit(const Results& results) const;
  void open_next(Timestamp time);
  void note(const Delivery& line);
  void write_notes();
  void fail(const std::system_error& error);
  void recover();

  FileTarget target_;
  Description description_;
  FileSeries series_;
  std::filesystem::path name_;  // Of the present file, before any number.
  std::unique_ptr<ResultFile> file_;
  bool outdated_ = false;                   // The present file is to have no more rows.
  Count period_ = 0;                        // Of its first row.
  std::optional<SampleIndex> next_sample_;  // If its last row is in a segment that goes on.
  std::deque<Delivery> unnoted_;            // Ends, gaps and events.
  Count lacked_bytes_ = 0;
  Instant next_drawing_;
  OutputStatus status_;
  log::Throttle failures_{log::Level::error};
  log::Throttle recoveries_{log::Level::info};
};

}  // namespace spectrad
