#include "daemon/io/file/result_file.hpp"

#include <unistd.h>

#include <algorithm>

#include "daemon/formats/result_values.hpp"
#include "daemon/io/wire.hpp"

namespace spectrad {
namespace {

namespace fs = std::filesystem;

// Taken ahead where the file system can, so that a full disk still has room to say so.
constexpr Count spare_note_bytes = 4 * KiB;

std::span<const std::byte> text_bytes(std::string_view text) {
  return std::as_bytes(std::span(text));
}

}  // namespace

fs::path notes_path(const fs::path& path, const OutputFormat& format) {
  return format.has_rows() ? fs::path(path.string() + ".jsonl") : path;
}

// The notes claim the name. The data get it only with their header, so that they always open.
std::unique_ptr<ResultFile> ResultFile::create(const fs::path& path, const OutputFormat& format,
                                               const Description& description) {
  if (fs::exists(fs::symlink_status(path))) return nullptr;
  std::unique_ptr<ResultFile> file;
  try {
    file.reset(new ResultFile(path, format, description, GrowingFile(notes_path(path, format))));
    if (description.has_weights && format.make_encoding != nullptr && !format.is_redrawn)
      file->weights_.emplace(path, description);
  } catch (const std::system_error& error) {
    if (error.code() == std::errc::file_exists) return nullptr;
    throw;
  }
  file->note(wire::line(description), 0);
  file->keep_ = false;
  if (format.has_rows()) file->data_ = RowFile::create(path, format, description);
  return file;
}

ResultFile::ResultFile(fs::path path, const OutputFormat& format, const Description& description,
                       GrowingFile notes)
    : path_(std::move(path)),
      format_(format),
      description_(description),
      notes_(std::move(notes)) {}

// The name of a deleted file may be another file's by now.
ResultFile::~ResultFile() {
  if (keep_) return;
  if (data_ && condition_of_rows() != Condition::deleted) ::unlink(path_.c_str());
  if (weights_ && weights_->file().condition() != Condition::deleted)
    ::unlink(weights_path(path_).c_str());
  if (notes_.condition() != Condition::deleted) ::unlink(notes_path(path_, format_).c_str());
}

Count ResultFile::bytes() const {
  return notes_.bytes() + (data_ ? data_->file().bytes() : 0) +
         (weights_ ? weights_->file().bytes() : 0);
}

Count ResultFile::most_row_bytes() const {
  if (format_.notes_values)
    return 256 + std::ssize(description_.unit) + 32 * reals_in(description_);
  return (data_ ? data_->most_row_bytes() : 1) + (weights_ ? weights_->row_bytes() : 0);
}

// Results whose weights are gone can still be read, so those count only as truncated.
ResultFile::Condition ResultFile::condition() const {
  const bool lacks_weights = weights_ && weights_->file().condition() != Condition::intact;
  return std::max({notes_.condition(), condition_of_rows(),
                   lacks_weights ? Condition::truncated : Condition::intact});
}

void ResultFile::tidy_up() {
  if (data_ && condition_of_rows() != Condition::emptied) return;
  if (notes_.condition() == Condition::emptied) {
    keep_ = false;
  } else if (data_) {
    data_->restore(rows_);
  }
}

void ResultFile::redraw() {
  if (format_.is_redrawn && condition_of_rows() != Condition::deleted) data_->redraw(path_, rows_);
}

// The end goes first, since that is what can fail. A line is never shorter than one that it
// replaces.
void ResultFile::note(std::string_view line, Count offset) {
  const Count before = notes_.bytes();
  try {
    notes_.append(text_bytes(line).subspan(before - offset));
    if (offset < before) notes_.overwrite(text_bytes(line), offset);
  } catch (const std::system_error&) {
    notes_.cut_back(before);
    throw;
  }
  notes_.reserve(spare_note_bytes);
  last_gap_.reset();
  keep_ = true;
}

void ResultFile::append(Loan& loan, Range results) {
  const Results outline = std::get<Results>(loan.outline()).part(results, description_.sample_rate);
  const Count before = data_ ? data_->file().bytes() : 0;
  const Count samples = outline.samples / outline.count;
  try {
    if (weights_) weights_->append(loan, results, rows_);
    if (data_) data_->write(loan, results, rows_);
    const bool has_other_length = outline.frames != last_frames_ || samples != last_samples_;
    if (last_frames_ == 0 || (outline.is_uneven && has_other_length))
      note(wire::segment_line(outline, rows_), notes_.bytes());
    if (format_.notes_values) {
      std::vector<std::byte> payload(results.count * loan.result_bytes());
      loan.read(results.first * loan.result_bytes(), payload);
      note(wire::value_lines(description_, outline, payload), notes_.bytes());
    }
    if (data_) data_->count(rows_ + results.count);
  } catch (const std::system_error&) {
    if (data_) data_->take_back(rows_, before);
    if (weights_) weights_->cut_back(rows_);
    throw;
  }
  rows_ += results.count;
  last_frames_ = outline.frames;
  last_samples_ = samples;
}

void ResultFile::append(const SegmentEnd& end) {
  note(wire::file_line(end, rows_, last_frames_), notes_.bytes());
  last_frames_ = 0;
}

void ResultFile::append(const Change& change) {
  note(wire::line(change), notes_.bytes());
}

void ResultFile::append_events(std::string_view lines) {
  note(lines, notes_.bytes());
  has_events_ = true;
}

void ResultFile::append(const Gap& gap) {
  std::pair noted{gap, notes_.bytes()};
  if (last_gap_ && last_gap_->first.cause == gap.cause &&
      last_gap_->first.end() == gap.first_sample) {
    noted = *last_gap_;
    noted.first.samples += gap.samples;
  }
  note(wire::file_line(noted.first, rows_), noted.second);
  last_gap_ = noted;
  last_frames_ = 0;
}

void ResultFile::try_room(Count more_bytes) const {
  (data_ ? data_->file() : notes_).try_room(more_bytes);
}

void ResultFile::rename(const fs::path& path) {
  if (data_) fs::rename(notes_path(path_, format_), notes_path(path, format_));
  if (weights_) fs::rename(weights_path(path_), weights_path(path));
  fs::rename(path_, path);
  path_ = path;
}

}  // namespace spectrad
