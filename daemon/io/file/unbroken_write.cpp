#include "daemon/io/file/unbroken_write.hpp"

#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>

namespace spectrad {
namespace {

// It runs in the child, so it makes only system calls. Its exit status is an errno, or 0.
[[noreturn]] void write_and_exit(int file, std::span<const std::byte> bytes, Count offset) {
  // If the disk hangs, the child outlives the daemon, and must not keep its ports open.
  if (file > 0) ::close_range(0, file - 1, 0);
  ::close_range(file + 1, ~0U, 0);
  while (!bytes.empty()) {
    const Count written = TEMP_FAILURE_RETRY(::pwrite(file, bytes.data(), bytes.size(), offset));
    if (written < 0) ::_exit(errno);
    bytes = bytes.subspan(written);
    offset += written;
  }
  ::_exit(0);
}

}  // namespace

void write_unbroken(const Descriptor& file, std::span<const std::byte> bytes, Count offset) {
  constexpr Count page_bytes = 4 * KiB;  // The smallest that Linux has.
  if (offset % page_bytes + std::ssize(bytes) <= page_bytes) return write_at(file, bytes, offset);
  // Unlike fork, vfork copies no page tables. It suspends only this thread.
  const pid_t child = ::vfork();
  if (child == 0) write_and_exit(file.get(), bytes, offset);
  check_call(child, "start a writer");
  int status = 0;
  check_call(TEMP_FAILURE_RETRY(::waitpid(child, &status, 0)), "wait for a writer");
  errno = WIFEXITED(status) ? WEXITSTATUS(status) : EINTR;
  if (errno != 0) throw_errno("write");
}

}  // namespace spectrad
