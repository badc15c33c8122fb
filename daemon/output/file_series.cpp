#include "daemon/output/file_series.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <fstream>

#include "daemon/log/log.hpp"
#include "daemon/output/wire.hpp"

namespace spectrad {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view time_field = "{time}";

// The number that `name` has after the pattern: 0 for none. None if it does not fit.
std::optional<Count> number_in(const fs::path& name, const fs::path& pattern) {
  std::string stem = name.stem();
  const std::string wanted = pattern.stem();
  if (const std::size_t at = wanted.find(time_field); at != std::string::npos) {
    const std::string form = Timestamp{}.compact();
    const auto alike = [](char one, char other) {
      return one == other || (std::isdigit(one) != 0 && std::isdigit(other) != 0);
    };
    if (stem.size() < at || !std::ranges::equal(stem.substr(at, form.size()), form, alike))
      return std::nullopt;
    stem.replace(at, form.size(), time_field);
  }
  if (name.extension() != pattern.extension() || !stem.starts_with(wanted)) return std::nullopt;
  const std::string rest = stem.substr(wanted.size());
  if (rest.empty()) return 0;
  const bool numbered = rest.size() > 1 && rest.size() < 12 && rest.front() == '-' &&
                        rest[1] != '0' &&
                        rest.find_first_not_of("0123456789", 1) == std::string::npos;
  return numbered ? std::optional(std::stoll(rest.substr(1))) : std::nullopt;
}

bool is_of(const fs::path& path, const Description& description) {
  const std::string own = wire::line(description);
  const std::string_view names = std::string_view(own).substr(0, own.find(",\"dtype\""));
  std::string head(names.size(), '\0');
  std::ifstream(kind_of_output(path) == FileKind::events ? path : notes_path(path))
      .read(head.data(), std::ssize(head));
  return head == names;
}

}  // namespace

FileSeries::FileSeries(fs::path pattern, const Description& description)
    : pattern_(std::move(pattern)), product_(description.name()), last_name_(pattern_) {
  std::error_code error;
  for (fs::directory_iterator entry(pattern_.parent_path() / ".", error);
       entry != fs::directory_iterator(); entry.increment(error)) {
    const fs::path path = pattern_.parent_path() / entry->path().filename();
    const std::optional<Count> number = number_in(path, pattern_);
    if (!number || !is_of(path, description)) continue;
    add(path);
    next_number_ = std::max(next_number_, *number + 1);
  }
  // Files that were written within one tick of the clock are in the order of their numbers.
  std::ranges::sort(finished_, {}, [](const Finished& file) {
    return std::tuple(file.written, file.path.native().size(), file.path.native());
  });
}

fs::path FileSeries::name_at(Timestamp time) const {
  std::string name = pattern_.filename();
  if (const std::size_t at = name.find(time_field); at != std::string::npos) {
    name.replace(at, time_field.size(), time.compact());
  }
  return pattern_.parent_path() / name;
}

std::unique_ptr<ResultFile> FileSeries::create(const fs::path& name,
                                               const Description& description) {
  if (std::exchange(last_name_, name) != name) next_number_ = 0;
  for (;; ++next_number_) {
    const std::string numbered =
        fmt::format("{}-{}{}", name.stem().native(), next_number_, name.extension().native());
    if (auto file = ResultFile::create(next_number_ == 0 ? name : name.parent_path() / numbered,
                                       kind_of_output(pattern_).value(), description))
      return file;
  }
}

void FileSeries::add_finished(const ResultFile& file) {
  if (!file.orphaned()) add(file.path());
}

void FileSeries::add(const fs::path& path) {
  std::error_code error;
  const Finished file{fs::last_write_time(path, error), path,
                      static_cast<Count>(fs::file_size(path, error))};
  if (error) return;
  finished_.push_back(file);
  bytes_ += file.bytes;
}

void FileSeries::expire(const FileLimit& keep, Count present_bytes) {
  for (; !finished_.empty(); finished_.pop_front()) {
    const Finished& oldest = finished_.front();
    if (!(keep.time && fs::file_time_type::clock::now() - oldest.written > *keep.time) &&
        !(keep.bytes && bytes_ + present_bytes > *keep.bytes) &&
        !(keep.files && std::ssize(finished_) >= *keep.files)) {
      return;
    }
    bytes_ -= oldest.bytes;
    // One that has been written since may be another's, under a name that was free again.
    std::error_code error;
    if (fs::last_write_time(oldest.path, error) != oldest.written) continue;
    if (fs::remove(oldest.path, error)) fs::remove(notes_path(oldest.path), error);
    if (error) {
      log::warning("{}: cannot delete {}: {}", product_, oldest.path.native(), error.message());
    } else {
      log::routine(fmt::format("{}: deleted {}, as \"keep\" says", product_, oldest.path.native()));
    }
  }
}

}  // namespace spectrad
