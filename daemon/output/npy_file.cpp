#include "daemon/output/npy_file.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>
#include <unistd.h>

#include "daemon/output/wire.hpp"
#include "pipeline/plan/text.hpp"

namespace spectrad {
namespace {

namespace fs = std::filesystem;

// Room for any shape, so that the header never moves the data.
constexpr Count header_bytes = 192;

fs::path notes_path(const fs::path& path) {
  return path.string() + ".jsonl";
}

fs::path with_time(const fs::path& pattern) {
  constexpr std::string_view field = "{time}";
  std::string name = pattern.filename();
  if (const std::size_t at = name.find(field); at != std::string::npos) {
    name.replace(at, field.size(), Timestamp::now().compact());
  }
  return pattern.parent_path() / name;
}

fs::path numbered(const fs::path& path, Count number) {
  if (number == 0) return path;
  return path.parent_path() /
         fmt::format("{}-{}{}", path.stem().string(), number, path.extension().string());
}

// None if the name is taken.
Descriptor create_new(const fs::path& path) {
  Descriptor file(::open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666));
  if (!file && errno != EEXIST) throw_errno("create it");
  return file;
}

void cut_back(const Descriptor& file, Count bytes) {
  check_call(::ftruncate(file.get(), bytes), "take back a failed write");
}

}  // namespace

NpyFile::NpyFile(const FileTarget& target, Description description)
    : description_(std::move(description)),
      replace_(target.replace),
      path_(with_time(target.path)) {
  try {
    if (replace_ && fs::is_directory(path_))
      throw std::system_error(EISDIR, std::generic_category());
    const fs::path first = replace_ ? fs::path(path_.string() + ".part") : path_;
    for (Count number = 0; !create(numbered(first, number));) ++number;
    if (!replace_) path_ = written_path_;
    write_header(0);
    note(wire::line(description_));
  } catch (const std::system_error& error) {
    remove();
    throw Refusal(
        fmt::format("cannot write {}: {}", printable(path_.string()), error.code().message()));
  }
}

NpyFile::~NpyFile() {
  if (!keep_) remove();
}

void NpyFile::remove() const {
  if (orphaned()) return;  // The name may be another file's by now.
  std::error_code ignored;
  if (data_) fs::remove(written_path_, ignored);
  if (notes_) fs::remove(notes_path(written_path_), ignored);
}

bool NpyFile::orphaned() const {
  struct stat status {};
  return ::fstat(data_.get(), &status) == 0 && status.st_nlink == 0;
}

bool NpyFile::create(const fs::path& path) {
  written_path_ = path;
  data_ = create_new(path);
  notes_ = data_ ? create_new(notes_path(path)) : Descriptor();
  if (!notes_) remove();
  return static_cast<bool>(notes_);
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

void NpyFile::note(const std::string& line) {
  try {
    write_at(notes_, std::as_bytes(std::span(line)), notes_bytes_);
  } catch (const std::system_error&) {
    cut_back(notes_, notes_bytes_);
    throw;
  }
  if (notes_bytes_ > 0 && !replace_) keep_ = true;
  notes_bytes_ += std::ssize(line);
}

void NpyFile::append(const Results& results) {
  const Count start = header_bytes + rows_ * description_.result_bytes();
  try {
    Count offset = start;
    for (const auto& piece : results.payload) {
      write_at(data_, piece, offset);
      offset += std::ssize(piece);
    }
    if (last_frames_ == 0) note(wire::segment_line(results, rows_));
    write_header(rows_ + results.count);
  } catch (const std::system_error&) {
    cut_back(data_, start);
    throw;
  }
  rows_ += results.count;
  last_frames_ = results.frames;
}

void NpyFile::append(const SegmentEnd& end) {
  note(wire::file_line(end, rows_, last_frames_));
  last_frames_ = 0;
}

void NpyFile::append(const Gap& gap) {
  note(wire::file_line(gap, rows_));
  last_frames_ = 0;
}

void NpyFile::finish() {
  if (replace_) {
    fs::rename(notes_path(written_path_), notes_path(path_));
    fs::rename(written_path_, path_);
  }
  keep_ = true;
}

}  // namespace spectrad
