#include "daemon/input/file_reader.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <cstring>

#include "pipeline/link/descriptor.hpp"
#include "pipeline/plan/text.hpp"

namespace spectrad {
namespace {

// Read as samples, their headers would give wrong spectra and no error.
constexpr std::array containers{".wav",  ".rf64", ".npy", ".tif", ".tiff", ".sigmf", ".sigmf-meta",
                                ".dada", ".mrc",  ".map", ".fil", ".gz",   ".zip"};

class RawFile final : public Recording {
 public:
  explicit RawFile(const std::filesystem::path& path)
      : name_(path == "-" ? "the standard input" : printable(path.string())),
        // Without O_NONBLOCK, opening a named pipe would wait for its writer.
        file_(path == "-" ? ::dup(STDIN_FILENO)
                          : ::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK)) {
    struct stat status {};
    if (!file_ || ::fstat(file_.get(), &status) != 0) refuse(std::strerror(errno));
    if (S_ISDIR(status.st_mode)) refuse("it is a folder");
    if (S_ISREG(status.st_mode)) size_ = status.st_size;
  }

  std::string name() const override { return name_; }
  std::optional<Count> size() const override { return size_; }

  std::optional<Count> read(std::span<std::byte> room) override {
    pollfd readable{file_.get(), POLLIN};
    if (!size_ && ::poll(&readable, 1, 200) <= 0) return 0;
    const Count bytes = ::read(file_.get(), room.data(), room.size());
    if (bytes < 0 && errno != EAGAIN && errno != EINTR) throw_errno("read " + name_);
    return bytes == 0 ? std::nullopt : std::optional(std::max<Count>(bytes, 0));
  }

  void rewind() override { check_call(::lseek(file_.get(), 0, SEEK_SET), "rewind " + name_); }

 private:
  [[noreturn]] void refuse(std::string_view why) const {
    throw Refusal(fmt::format("cannot read {}: {}", name_, why));
  }

  std::string name_;
  Descriptor file_;
  std::optional<Count> size_;
};

}  // namespace

std::optional<std::string> why_not_raw(const std::filesystem::path& path) {
  const std::string extension = lower_case(path.extension().string());
  if (std::ranges::find(containers, extension) == containers.end()) return std::nullopt;
  return fmt::format("cannot read {}: a {} file is not bare samples, and only those can be read",
                     printable(path.string()), extension);
}

std::shared_ptr<Recording> open_raw_file(const std::filesystem::path& path) {
  if (const std::optional<std::string> why = why_not_raw(path)) throw Refusal(*why);
  return std::make_shared<RawFile>(path);
}

}  // namespace spectrad
