#include "daemon/io/file/growing_file.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include <algorithm>

#include "daemon/io/file/unbroken_write.hpp"

namespace spectrad {

// With O_APPEND, a write goes to the file's real end, and so leaves no hole after a truncation. It
// is set after opening, since a FUSE or SMB server that saw it would also append what `overwrite`
// sends.
GrowingFile::GrowingFile(const std::filesystem::path& path)
    : file_(check_call(::open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666),
                       "create it")) {
  ::fcntl(file_.get(), F_SETFL, O_APPEND);
  ::flock(file_.get(), LOCK_EX | LOCK_NB);
}

Count GrowingFile::size_on_disk() const {
  struct stat status {};
  check_call(::fstat(file_.get(), &status), "measure it");
  return status.st_size;
}

// If the disk cannot say, the next write will fail with its reason.
GrowingFile::Condition GrowingFile::condition() const {
  struct stat status {};
  if (::fstat(file_.get(), &status) != 0) return Condition::intact;
  if (status.st_nlink == 0) return Condition::deleted;
  if (status.st_size >= bytes_) return Condition::intact;
  return status.st_size == 0 ? Condition::emptied : Condition::truncated;
}

void GrowingFile::append(std::span<const std::byte> bytes) {
  write_at(file_, bytes, bytes_);
  note_appended(std::ssize(bytes));
}

void GrowingFile::append_unbroken(std::span<const std::byte> bytes) {
  write_unbroken(file_, bytes, bytes_);
  note_appended(std::ssize(bytes));
}

void GrowingFile::note_appended(Count bytes) {
  const Count size = size_on_disk();
  if (size < bytes_ + bytes) {
    check_call(::ftruncate(file_.get(), std::max<Count>(0, size - bytes)), "take back a write");
    throw Truncated();
  }
  bytes_ = size;
}

void GrowingFile::cut_back(Count bytes) {
  bytes_ = bytes;
  if (size_on_disk() > bytes)
    check_call(::ftruncate(file_.get(), bytes), "take back a failed write");
}

// On Linux, O_APPEND overrides the offset of a write.
void GrowingFile::overwrite(std::span<const std::byte> bytes, Count offset) {
  check_call(::fcntl(file_.get(), F_SETFL, 0), "write in place");
  try {
    write_at(file_, bytes, offset);
  } catch (const std::system_error&) {
    ::fcntl(file_.get(), F_SETFL, O_APPEND);
    throw;
  }
  ::fcntl(file_.get(), F_SETFL, O_APPEND);
}

void GrowingFile::reserve(Count bytes) const {
  ::fallocate(file_.get(), FALLOC_FL_KEEP_SIZE, bytes_, bytes);
}

// The size must not grow even for a moment, or a kill could leave zeros that look like rows.
void GrowingFile::try_room(Count bytes) const {
  const auto lack = [](int code) { return std::system_error(code, std::generic_category()); };
  if (rlimit limit{}; ::getrlimit(RLIMIT_FSIZE, &limit) == 0 &&
                      static_cast<rlim_t>(bytes_ + bytes) > limit.rlim_cur)
    throw lack(EFBIG);
  const int error = ::fallocate(file_.get(), FALLOC_FL_KEEP_SIZE, bytes_, bytes) == 0 ? 0 : errno;
  if (error == EOPNOTSUPP) {
    struct statvfs disk {};
    check_call(::fstatvfs(file_.get(), &disk), "measure its disk");
    if (disk.f_blocks > 0 && static_cast<Count>(disk.f_bavail * disk.f_frsize) < bytes)
      throw lack(ENOSPC);
    return;
  }
  check_call(::ftruncate(file_.get(), size_on_disk()), "give back room");
  if (error != 0) throw lack(error);
}

bool is_in_use(const Descriptor& file) {
  return ::flock(file.get(), LOCK_SH | LOCK_NB) != 0 && errno == EWOULDBLOCK;
}

}  // namespace spectrad
