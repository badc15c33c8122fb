// Bare samples from a file, a pipe or the standard input.
#include <fcntl.h>
#include <fmt/core.h>
#include <poll.h>
#include <unistd.h>

#include <cstring>

#include "config/files/kinds.hpp"
#include "pipeline/plan/text.hpp"

namespace spectrad {
namespace {

// Those of GNU Radio, UHD, URH and SoX, beside the names of the formats themselves.
const std::map<std::string, std::string> usual_extensions{
    {"cfile", "cf32"},      {"fc32", "cf32"},       {"fc64", "cf64"},      {"sc16", "ci16"},
    {"sc8", "ci8"},         {"complex", "cf32"},    {"complex16u", "cu8"}, {"complex16s", "ci8"},
    {"complex32u", "cu16"}, {"complex32s", "ci16"}, {"u8", "ru8"},         {"s8", "ri8"},
    {"u16", "ru16"},        {"s16", "ri16"},        {"s32", "ri32"},       {"f32", "rf32"},
    {"f64", "rf64"}};

class Pipe final : public Recording {
 public:
  Pipe(const std::filesystem::path& path, std::optional<Count> skip_bytes)
      : name_(path == "-" ? "the standard input" : printable(path.native())),
        path_(path),
        unwanted_(skip_bytes.value_or(0)),
        watches_for_header_(!skip_bytes) {
    if (path != "-" && ::access(path.c_str(), R_OK) != 0) throw Refusal(std::strerror(errno));
  }

  std::string name() const override { return name_; }
  std::optional<Count> size() const override { return std::nullopt; }
  void rewind() override {}

  std::optional<Count> read(std::span<std::byte> room) override {
    // No sooner: a pipe that is opened and closed again ends its writer. And it must not wait for
    // one.
    if (!file_) {
      file_ = Descriptor(check_call(path_ == "-"
                                        ? ::dup(STDIN_FILENO)
                                        : ::open(path_.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK),
                                    "read " + name_));
    }
    pollfd readable{file_.get(), POLLIN};
    if (::poll(&readable, 1, 200) <= 0) return 0;
    const Count bytes =
        ::read(file_.get(), room.data(),
               unwanted_ > 0 ? std::min(unwanted_, std::ssize(room)) : std::ssize(room));
    if (bytes < 0 && errno != EAGAIN && errno != EINTR) throw_errno("read " + name_);
    if (bytes <= 0) return bytes == 0 ? std::nullopt : std::optional<Count>(0);
    if (unwanted_ > 0) {
      unwanted_ -= bytes;
      return 0;
    }
    if (watches_for_header_) look_for_header(room.first(bytes));
    return bytes;
  }

 private:
  void look_for_header(std::span<const std::byte> bytes) {
    beginning_.append(reinterpret_cast<const char*>(bytes.data()),
                      std::min(telling_bytes - std::ssize(beginning_), std::ssize(bytes)));
    watches_for_header_ = std::ssize(beginning_) < telling_bytes;
    if (const std::string kind = extension_by_content(beginning_); !kind.empty()) {
      throw Refusal(
          fmt::format("cannot read {}: it begins as a {} file does, and only bare samples can come "
                      "through a pipe; name the file, or say how many bytes to skip",
                      name_, kind));
    }
  }

  const std::string name_;
  const std::filesystem::path path_;
  Descriptor file_;
  Count unwanted_;
  bool watches_for_header_;
  std::string beginning_;
};

}  // namespace

SampleFile open_raw(const std::filesystem::path& path, const FileOptions& options) {
  SampleFile file;
  std::string extension = lower_case(path.extension().string());
  extension.erase(0, 1);
  if (usual_extensions.contains(extension)) extension = usual_extensions.at(extension);
  if (const std::optional<SampleFormat> format = find_sample_format(extension))
    file.keys["format"] = format->name();
  if (options.iq && file.keys.contains("format") && file.keys["format"].starts_with('r'))
    throw Refusal(
        "iq is for files that name their channels; give bare samples a format that begins with c");

  std::error_code ignored;
  if (path == "-" || std::filesystem::is_other(path, ignored)) {
    file.segments = {std::make_shared<Pipe>(path, options.skip_bytes)};
    return file;
  }
  const StoredFile stored(path);
  const Count first = options.skip_bytes.value_or(0);
  if (first > stored.size())
    throw Refusal(fmt::format("it has only {}, and {} are to be skipped",
                              plural(stored.size(), "byte"), first));
  file.segments = {stored.recording({{first, stored.size() - first}})};
  return file;
}

}  // namespace spectrad
