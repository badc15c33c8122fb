#include "daemon/output/npy_file.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>
#include <unistd.h>

#include "daemon/output/wire.hpp"

namespace spectrad {
namespace {

namespace fs = std::filesystem;

// Room for any shape, so that the header never moves the data.
constexpr Count header_bytes = 192;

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
std::unique_ptr<NpyFile> NpyFile::create(const fs::path& path, Description description) {
  if (fs::exists(fs::symlink_status(path))) return nullptr;
  Descriptor notes(::open(notes_path(path).c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666));
  if (!notes && errno == EEXIST) return nullptr;
  if (!notes) throw_errno("create it");
  std::unique_ptr<NpyFile> file(new NpyFile(path, std::move(description), std::move(notes)));
  file->note(wire::line(file->description_), 0);
  file->keep_ = false;
  const fs::path draft = path.string() + ".new";
  file->data_ = Descriptor(check_call(
      ::open(draft.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666), "create it"));
  try {
    file->write_header(0);
    fs::rename(draft, path);
  } catch (const std::system_error&) {
    file->data_ = {};
    ::unlink(draft.c_str());
    throw;
  }
  return file;
}

NpyFile::NpyFile(fs::path path, Description description, Descriptor notes)
    : path_(std::move(path)), description_(std::move(description)), notes_(std::move(notes)) {}

NpyFile::~NpyFile() {
  if (!keep_) discard();
}

void NpyFile::discard() {
  if (orphaned()) return;  // An orphan's name may be another file's by now.
  if (data_) ::unlink(path_.c_str());
  ::unlink(notes_path(path_).c_str());
}

Count NpyFile::bytes() const {
  return header_bytes + rows_ * description_.result_bytes();
}

bool NpyFile::orphaned() const {
  struct stat status {};
  return ::fstat(data_.get(), &status) == 0 && status.st_nlink == 0;
}

void NpyFile::write_header(Count rows) const {
  std::string header("\x93NUMPY\x01\x00", 8);
  header += {static_cast<char>(header_bytes - 10), '\0'};
  header += fmt::format("{{'descr': '{}', 'fortran_order': False, 'shape': ({}, {}), }}",
                        description_.dtype(), rows, fmt::join(description_.shape(), ", "));
  header.resize(header_bytes - 1, ' ');
  header += '\n';
  write_at(data_, std::as_bytes(std::span(header)), 0);
}

// The end goes first, since that is what can fail. A line is never shorter than one that it
// replaces.
void NpyFile::note(const std::string& line, Count offset) {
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

void NpyFile::append(const Results& results) {
  try {
    Count offset = bytes();
    for (const auto& piece : results.payload) {
      write_at(data_, piece, offset);
      offset += std::ssize(piece);
    }
    if (last_frames_ == 0) note(wire::segment_line(results, rows_), notes_bytes_);
    write_header(rows_ + results.count);
  } catch (const std::system_error&) {
    cut_back(data_, bytes());
    throw;
  }
  rows_ += results.count;
  last_frames_ = results.frames;
}

void NpyFile::append(const SegmentEnd& end) {
  note(wire::file_line(end, rows_, last_frames_), notes_bytes_);
  last_frames_ = 0;
}

void NpyFile::append(const Gap& gap) {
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

void NpyFile::try_room(Count more_bytes) const {
  const int error = ::posix_fallocate(data_.get(), bytes(), more_bytes);
  cut_back(data_, bytes());
  if (error != 0) throw std::system_error(error, std::generic_category());
}

void NpyFile::rename(const fs::path& path) {
  fs::rename(notes_path(path_), notes_path(path));
  fs::rename(path_, path);
  path_ = path;
}

}  // namespace spectrad
