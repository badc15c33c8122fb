// Bare samples from a named pipe or the standard input.
#include <fcntl.h>
#include <fmt/core.h>
#include <poll.h>
#include <unistd.h>

#include <chrono>
#include <cstring>

#include "daemon/formats/bare_samples.hpp"
#include "daemon/formats/file_format.hpp"
#include "pipeline/base/text.hpp"
#include "pipeline/link/descriptor.hpp"

namespace spectrad {
namespace {

constexpr std::chrono::milliseconds pipe_patience{200};

std::string why_not_through_a_pipe(const FileKind& kind) {
  if (kind.open == nullptr) return kind.refusal();
  const std::string_view extension = kind.extensions.substr(0, kind.extensions.find(' '));
  return fmt::format(
      "it begins as a {} file does ({}), and only bare samples can come through a pipe; save it, "
      "and name the file{}",
      extension.empty() ? "sound" : extension, kind.name,
      kind.is_a_guess ? ". If it is samples that only look so, give bare" : "");
}

// The first bytes are held back until they have been compared with the signatures, so that no part
// of a header is passed on. From a slow writer they are held only briefly, and compared again as
// more come.
class Pipe final : public Recording {
 public:
  Pipe(const std::filesystem::path& path, const FileOptions& options)
      : name_(path == "-" ? "the standard input" : printable(path.native())),
        path_(path),
        unwanted_(options.skip_bytes),
        watches_for_header_(!options.bare && options.skip_bytes == 0) {
    if (path != "-" && ::access(path.c_str(), R_OK) != 0) throw Refusal(std::strerror(errno));
  }

  std::string name() const override { return name_; }
  std::optional<Count> size() const override { return std::nullopt; }
  void rewind() override {}

  std::optional<Count> read(std::span<std::byte> room) override {
    if (watches_for_header_ && passed_on_ == beginning_.size()) gather_beginning();
    if (passed_on_ < beginning_.size()) {
      const std::size_t bytes = std::min(room.size(), beginning_.size() - passed_on_);
      std::memcpy(room.data(), &beginning_[passed_on_], bytes);
      passed_on_ += bytes;
      return bytes;
    }
    if (has_ended_) return std::nullopt;
    if (watches_for_header_) return 0;
    if (unwanted_ == 0) return take(room);
    unwanted_ -= take(room.first(std::min(unwanted_, std::ssize(room))));
    return 0;
  }

 private:
  // What comes within the patience, which may be nothing.
  Count take(std::span<std::byte> room) {
    // No sooner: a pipe that is opened and closed again ends its writer. And it must not wait for
    // one.
    if (!file_) {
      file_ = Descriptor(check_call(path_ == "-"
                                        ? ::dup(STDIN_FILENO)
                                        : ::open(path_.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK),
                                    "read " + name_));
    }
    pollfd readable{file_.get(), POLLIN};
    if (::poll(&readable, 1, pipe_patience.count()) <= 0) return 0;
    const Count bytes = ::read(file_.get(), room.data(), room.size());
    if (bytes < 0 && errno != EAGAIN && errno != EINTR) throw_errno("read " + name_);
    has_ended_ = bytes == 0;
    return std::max<Count>(0, bytes);
  }

  void gather_beginning() {
    const auto deadline = std::chrono::steady_clock::now() + pipe_patience;
    std::vector<char> room(telling_bytes);
    do {
      const std::span rest = std::span(room).subspan(beginning_.size());
      beginning_.append(rest.data(), take(std::as_writable_bytes(rest)));
      watches_for_header_ = !has_ended_ && std::ssize(beginning_) < telling_bytes;
    } while (watches_for_header_ && passed_on_ == 0 && std::chrono::steady_clock::now() < deadline);
    if (const FileKind* kind = kind_by_content(beginning_))
      throw Refusal(fmt::format("cannot read {}: {}", name_, why_not_through_a_pipe(*kind)));
  }

  const std::string name_;
  const std::filesystem::path path_;
  Descriptor file_;
  Count unwanted_;
  bool watches_for_header_;
  bool has_ended_ = false;
  std::string beginning_;
  std::size_t passed_on_ = 0;  // Of that.
};

}  // namespace

SampleFile open_pipe(const std::filesystem::path& path, const FileOptions& options) {
  SampleFile file{.segments = {std::make_shared<Pipe>(path, options)}};
  read_format_extension(path, file);
  read_recorder_name(path, file);
  return file;
}

}  // namespace spectrad
