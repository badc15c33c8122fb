#include "daemon/io/file/file_series.hpp"

#include <fcntl.h>
#include <fmt/core.h>

#include <algorithm>
#include <fstream>

#include "daemon/io/file/file_repair.hpp"
#include "daemon/io/wire.hpp"
#include "daemon/log/log.hpp"
#include "pipeline/base/text.hpp"

namespace spectrad {
namespace {

namespace fs = std::filesystem;

// How the notes of every file of this product begin.
std::string first_words_of(const Description& description) {
  const std::string line = wire::line(description);
  return line.substr(0, line.find(",\"dtype\""));
}

bool begins_with(std::istream& notes, const std::string& words) {
  std::string head(words.size(), '\0');
  return notes.read(head.data(), std::ssize(head)) && head == words;
}

bool tells_of_content(std::istream& notes) {
  for (std::string line; std::getline(notes, line);) {
    if (line.starts_with(R"({"type":"segment")") || line.starts_with(R"({"type":"event")"))
      return true;
  }
  return false;
}

}  // namespace

FileSeries::FileSeries(fs::path pattern, const std::string& variant, const Description& description,
                       std::shared_ptr<FolderIndex> folder)
    : pattern_(std::move(pattern)),
      format_(*find_output_format(pattern_, variant)),
      product_(description.name()),
      folder_(std::move(folder)),
      last_name_(pattern_) {}

void FileSeries::take_up_earlier_files(const Description& description) {
  const std::string first_words = first_words_of(description);
  for (const auto& [name, number] : folder_->find(pattern_.filename())) {
    const fs::path path = pattern_.parent_path() / name;
    std::ifstream notes(notes_path(path, format_));
    if (!begins_with(notes, first_words)) continue;
    next_number_ = std::max(next_number_, number + 1);
    if (!is_in_use(Descriptor(::open(notes_path(path, format_).c_str(), O_RDONLY | O_CLOEXEC))))
      add_finished(path, tells_of_content(notes));
  }
  folder_.reset();
  for (Pile* pile : {&with_content_, &without_content_}) {
    // Files that were written within one tick of the clock are in the order of their numbers.
    std::ranges::sort(pile->files, {}, [](const Finished& file) {
      return std::tuple(file.written, file.path.native().size(), file.path.native());
    });
    // A kill during a file's first rows leaves no note of them, so that file is among the others.
    if (!pile->files.empty()) repair(pile->files.back().path);
  }
}

void FileSeries::repair(const fs::path& path) const try {
  if (const Count cut = repair_file(path, format_); cut > 0) {
    log::warning("{}: {} ended in an unfinished write; cut off {}", product_, path.native(),
                 plural(cut, "byte"));
  }
} catch (const std::system_error& error) {
  log::warning("{}: cannot repair {}: {}", product_, path.native(), error.code().message());
}

fs::path FileSeries::name_at(Timestamp time) const {
  return with_time(pattern_, time);
}

std::unique_ptr<ResultFile> FileSeries::create(const fs::path& name,
                                               const Description& description) {
  if (folder_) take_up_earlier_files(description);
  if (std::exchange(last_name_, name) != name) next_number_ = 0;
  for (;; ++next_number_) {
    const std::string numbered =
        fmt::format("{}-{}{}", name.stem().native(), next_number_, name.extension().native());
    if (auto file = ResultFile::create(next_number_ == 0 ? name : name.parent_path() / numbered,
                                       format_, description))
      return file;
  }
}

void FileSeries::add_finished(const fs::path& path, bool has_content) {
  std::error_code error;
  Finished file{fs::last_write_time(path, error), path,
                static_cast<Count>(fs::file_size(path, error))};
  if (error) return;
  if (format_.has_rows()) {
    for (const fs::path& beside : {notes_path(path, format_), weights_path(path)}) {
      const auto bytes = static_cast<Count>(fs::file_size(beside, error));
      if (!error) file.bytes += bytes;
    }
  }
  Pile& pile = has_content ? with_content_ : without_content_;
  pile.bytes += file.bytes;
  pile.files.push_back(std::move(file));
}

void FileSeries::expire(const FileLimit& keep, Present present) {
  trim(with_content_, keep, present.has_content ? 1 : 0, present.has_content ? present.bytes : 0);
  trim(without_content_, keep, std::ssize(with_content_.files) + 1,
       with_content_.bytes + present.bytes);
}

// Deletes the pile's oldest files until the rest, together with those others, are within `keep`.
void FileSeries::trim(Pile& pile, const FileLimit& keep, Count other_files, Count other_bytes) {
  for (; !pile.files.empty(); pile.files.pop_front()) {
    const Finished& oldest = pile.files.front();
    if (!keep.is_passed(oldest.written, pile.bytes + other_bytes,
                        std::ssize(pile.files) + other_files))
      return;
    pile.bytes -= oldest.bytes;
    // One that has been written since may be another's, under a name that was free again.
    std::error_code error;
    if (fs::last_write_time(oldest.path, error) != oldest.written) continue;
    if (fs::remove(oldest.path, error)) {
      if (format_.has_rows()) fs::remove(weights_path(oldest.path), error);
      fs::remove(notes_path(oldest.path, format_), error);
    }
    if (error) {
      log::warning("{}: cannot delete {}: {}", product_, oldest.path.native(), error.message());
    } else {
      log::routine(fmt::format("{}: deleted {}, as \"keep\" says", product_, oldest.path.native()));
    }
  }
}

}  // namespace spectrad
