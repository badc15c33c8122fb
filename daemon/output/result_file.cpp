#include "daemon/output/result_file.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "daemon/output/wire.hpp"

namespace spectrad {
namespace {

namespace fs = std::filesystem;

// Taken ahead where the file system can, so that a full disk still has room to say so.
constexpr Count spare_note_bytes = 4 * KiB;

void cut_back(const Descriptor& file, Count bytes) {
  check_call(::ftruncate(file.get(), bytes), "take back a failed write");
}

}  // namespace

fs::path notes_path(const fs::path& path) {
  return path.string() + ".jsonl";
}

// The notes claim the name. The data get it only with their header, so that they always open.
std::unique_ptr<ResultFile> ResultFile::create(const fs::path& path, FileKind kind,
                                               const Description& description) {
  if (fs::exists(fs::symlink_status(path))) return nullptr;
  const fs::path beside = kind == FileKind::events ? path : notes_path(path);
  Descriptor notes(::open(beside.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666));
  if (!notes && errno == EEXIST) return nullptr;
  if (!notes) throw_errno("create it");
  std::unique_ptr<ResultFile> file(
      new ResultFile(path, make_encoding(kind, description), std::move(notes)));
  file->note(wire::line(description), 0);
  file->keep_ = false;
  if (file->encoding().has_rows()) file->replace_by_head();
  return file;
}

ResultFile::ResultFile(fs::path path, std::unique_ptr<Encoding> encoding, Descriptor notes)
    : path_(std::move(path)), encoding_(std::move(encoding)), notes_(std::move(notes)) {}

ResultFile::~ResultFile() {
  if (!keep_) discard();
}

void ResultFile::discard() {
  if (orphaned()) return;  // An orphan's name may be another file's by now.
  if (data_ || !encoding_->has_rows()) ::unlink(path_.c_str());
  if (encoding_->has_rows()) ::unlink(notes_path(path_).c_str());
}

bool ResultFile::orphaned() const {
  struct stat status {};
  return ::fstat(main_file().get(), &status) == 0 && status.st_nlink == 0;
}

void ResultFile::replace_by_head() {
  const std::string head = encoding_->head(rows_);
  const fs::path draft = path_.string() + ".new";
  Descriptor data(check_call(::open(draft.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666),
                             "create it"));
  try {
    write_at(data, std::as_bytes(std::span(head)), 0);
    fs::rename(draft, path_);
  } catch (const std::system_error&) {
    ::unlink(draft.c_str());
    throw;
  }
  data_ = std::move(data);
  bytes_ = std::ssize(head);
  drawn_rows_ = rows_;
}

void ResultFile::redraw() {
  if (encoding_->is_redrawn() && rows_ > drawn_rows_ && !orphaned()) replace_by_head();
}

// The end goes first, since that is what can fail. A line is never shorter than one that it
// replaces.
void ResultFile::note(const std::string& line, Count offset) {
  const std::span bytes = std::as_bytes(std::span(line));
  try {
    write_at(notes_, bytes.subspan(notes_bytes_ - offset), notes_bytes_);
    if (offset < notes_bytes_) write_at(notes_, bytes, offset);
  } catch (const std::system_error&) {
    cut_back(notes_, notes_bytes_);
    throw;
  }
  notes_bytes_ = offset + std::ssize(line);
  ::fallocate(notes_.get(), FALLOC_FL_KEEP_SIZE, notes_bytes_, spare_note_bytes);
  last_gap_.reset();
  keep_ = true;
}

void ResultFile::append(const Results& results) {
  Count offset = bytes_;
  try {
    encoding_->encode(results, rows_, [&](std::span<const std::byte> piece) {
      write_at(data_, piece, offset);
      offset += std::ssize(piece);
    });
    if (last_frames_ == 0) note(wire::segment_line(results, rows_), notes_bytes_);
    if (!encoding_->is_redrawn()) {
      const std::string head = encoding_->head(rows_ + results.count);
      write_at(data_, std::as_bytes(std::span(head)), 0);
    }
  } catch (const std::system_error&) {
    cut_back(main_file(), bytes());
    throw;
  }
  bytes_ = offset;
  rows_ += results.count;
  last_frames_ = results.frames;
}

void ResultFile::append(const SegmentEnd& end) {
  note(wire::file_line(end, rows_, last_frames_), notes_bytes_);
  last_frames_ = 0;
}

void ResultFile::append(const Events& events) {
  note(wire::line(events), notes_bytes_);
}

void ResultFile::append(const Gap& gap) {
  std::pair noted{gap, notes_bytes_};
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
  const int error = ::posix_fallocate(main_file().get(), bytes(), more_bytes);
  cut_back(main_file(), bytes());
  if (error != 0) throw std::system_error(error, std::generic_category());
}

void ResultFile::rename(const fs::path& path) {
  if (data_) fs::rename(notes_path(path_), notes_path(path));
  fs::rename(path_, path);
  path_ = path;
}

}  // namespace spectrad
