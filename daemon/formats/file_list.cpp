#include "daemon/formats/file_list.hpp"

#include <fmt/core.h>

#include "daemon/formats/sequence.hpp"
#include "pipeline/base/text.hpp"

namespace spectrad {
namespace {

constexpr std::size_t most_open_files = 16;

// Opens the files of a list when they are needed, and closes others to make room.
class OpenFiles {
 public:
  OpenFiles(std::vector<std::filesystem::path> paths, const FileOptions& options)
      : paths_(std::move(paths)), options_(options) {}

  const SampleFile* find(std::size_t index) const {
    const auto found = open_.find(index);
    return found != open_.end() ? &found->second : nullptr;
  }

  const SampleFile& get(std::size_t index) {
    if (const SampleFile* file = find(index)) return *file;
    if (open_.size() == most_open_files) open_.clear();
    SampleFile file = open_sample_file(paths_[index], options_);
    const std::string now = outline(file);
    if (outlines_.try_emplace(index, now).first->second != now) {
      throw Refusal(fmt::format("cannot read {}: it has changed since the input began",
                                printable(paths_[index].native())));
    }
    return open_.emplace(index, std::move(file)).first->second;
  }

 private:
  // What the stream was planned by, so what has to be the same when a file is opened again.
  static std::string outline(const SampleFile& file) {
    std::string text = fmt::format("{} {}", file.segments.size(), format_shape(file.shape));
    for (const auto& [key, value] : file.keys) text += fmt::format(" {}={}", key, value);
    return text;
  }

  const std::vector<std::filesystem::path> paths_;
  const FileOptions options_;
  std::map<std::size_t, SampleFile> open_;
  std::map<std::size_t, std::string> outlines_;
};

// Stands in for a segment whose file may be closed until it is read.
class ListedSegment final : public Recording {
 public:
  ListedSegment(std::shared_ptr<OpenFiles> files, std::size_t file, std::size_t segment,
                const Recording& real)
      : files_(std::move(files)),
        file_(file),
        segment_(segment),
        name_(real.name()),
        size_(real.size()),
        time_(real.time()),
        missing_before_(real.samples_missing_before()),
        missing_(real.missing()) {}

  std::string name() const override { return name_; }
  std::optional<Count> size() const override { return size_; }
  std::optional<Timestamp> time() const override { return time_; }
  Count samples_missing_before() const override { return missing_before_; }
  std::vector<Missing> missing() const override { return missing_; }

  std::optional<Count> read(std::span<std::byte> room) override {
    return files_->get(file_).segments[segment_]->read(room);
  }

  void rewind() override {
    if (const SampleFile* file = files_->find(file_)) file->segments[segment_]->rewind();
  }

 private:
  const std::shared_ptr<OpenFiles> files_;
  const std::size_t file_;
  const std::size_t segment_;
  const std::string name_;
  const std::optional<Count> size_;
  const std::optional<Timestamp> time_;
  const Count missing_before_;
  const std::vector<Missing> missing_;
};

}  // namespace

std::vector<std::shared_ptr<Recording>> list_segments(
    const std::vector<std::filesystem::path>& paths, const FileOptions& options) {
  const auto files = std::make_shared<OpenFiles>(paths, options);
  Sequence sequence;
  for (std::size_t index = 0; index < paths.size(); ++index) {
    const SampleFile& file = files->get(index);
    std::vector<std::shared_ptr<Recording>> segments;
    segments.reserve(file.segments.size());
    for (const auto& segment : file.segments)
      segments.push_back(std::make_shared<ListedSegment>(files, index, segments.size(), *segment));
    try {
      sequence.append(file, segments);
    } catch (const Refusal& refusal) {
      throw Refusal(
          fmt::format("cannot read {}: {}", printable(paths[index].native()), refusal.what()));
    }
  }
  return sequence.segments();
}

}  // namespace spectrad
