#include "pipeline/link/descriptor.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include <cerrno>
#include <string>
#include <system_error>

namespace spectrad {

Descriptor::~Descriptor() {
  if (number_ >= 0) ::close(number_);
}

void throw_errno(std::string_view attempt) {
  const int code = errno;
  throw std::system_error(code, std::generic_category(), "cannot " + std::string(attempt));
}

Descriptor memory_file(const char* name) {
  return Descriptor(
      check_call(::memfd_create(name, MFD_CLOEXEC | MFD_ALLOW_SEALING), "create a file in memory"));
}

void write_at(const Descriptor& file, std::span<const std::byte> bytes, Count offset) {
  while (!bytes.empty()) {
    const Count written = check_call(
        TEMP_FAILURE_RETRY(::pwrite(file.get(), bytes.data(), bytes.size(), offset)), "write");
    bytes = bytes.subspan(written);
    offset += written;
  }
}

}  // namespace spectrad
