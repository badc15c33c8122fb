#include "daemon/io/file/folder_index.hpp"

#include <algorithm>

#include "pipeline/base/timestamp.hpp"

namespace spectrad {
namespace {

// The stem itself, and each way to read a part of it as a {time}.
std::vector<std::string> readings_of(const std::string& stem) {
  static const std::string form = Timestamp{}.compact();
  const auto alike = [](unsigned char one, unsigned char other) {
    return one == other || (std::isdigit(one) != 0 && std::isdigit(other) != 0);
  };
  std::vector readings{stem};
  for (std::size_t at = 0; at + form.size() <= stem.size(); ++at) {
    if (std::ranges::equal(std::string_view(stem).substr(at, form.size()), form, alike))
      readings.emplace_back(stem).replace(at, form.size(), time_field);
  }
  return readings;
}

bool is_file_number(std::string_view text) {
  return !text.empty() && text.size() <= 10 && text.front() != '0' &&
         text.find_first_not_of("0123456789") == std::string_view::npos;
}

}  // namespace

std::vector<FolderIndex::Entry> FolderIndex::find(const std::string& pattern) {
  const std::scoped_lock lock(mutex_);
  if (!patterns_) patterns_ = list();
  const auto found = patterns_->find(pattern);
  return found != patterns_->end() ? found->second : std::vector<Entry>{};
}

// A folder that may be written to but not read counts as empty.
FolderIndex::Patterns FolderIndex::list() const {
  Patterns patterns;
  for (const auto& entry : std::filesystem::directory_iterator(
           folder_ / ".", std::filesystem::directory_options::skip_permission_denied)) {
    const std::filesystem::path name = entry.path().filename();
    const auto add = [&](const std::string& stem, Count number) {
      for (const std::string& reading : readings_of(stem))
        patterns[reading + name.extension().native()].push_back({name, number});
    };
    const std::string stem = name.stem();
    add(stem, 0);
    const std::size_t dash = stem.rfind('-');
    if (dash != std::string::npos && is_file_number(stem.substr(dash + 1)))
      add(stem.substr(0, dash), std::stoll(stem.substr(dash + 1)));
  }
  return patterns;
}

std::shared_ptr<FolderIndex> FolderIndexes::of(const std::filesystem::path& folder) {
  std::shared_ptr<FolderIndex>& index = indexes_[folder];
  if (!index) index = std::make_shared<FolderIndex>(folder);
  return index;
}

}  // namespace spectrad
