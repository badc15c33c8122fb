#include "daemon/io/capture/capture_shelf.hpp"

#include <fstream>
#include <nlohmann/json.hpp>

#include "daemon/io/capture/capture_file.hpp"
#include "daemon/log/log.hpp"

namespace spectrad {

void CaptureShelf::take_up(const std::filesystem::path& pattern, const std::string& recorder,
                           FolderIndex& folder) {
  const nlohmann::json::json_pointer key("/global/core:recorder");
  for (const FolderIndex::Entry& entry : folder.find(pattern.filename())) {
    const std::filesystem::path path = pattern.parent_path() / entry.name;
    const auto meta = nlohmann::json::parse(std::ifstream(path), nullptr, false);
    if (meta.contains(key) && meta.at(key) == recorder) add(path);
  }
  std::ranges::sort(files_, {}, [](const Finished& file) {
    return std::tuple(file.written, file.meta.native().size(), file.meta.native());
  });
}

void CaptureShelf::add(const std::filesystem::path& meta) {
  std::error_code error;
  Finished file{std::filesystem::last_write_time(meta, error), meta};
  for (const std::filesystem::path& path : {meta, data_beside(meta)}) {
    const auto bytes = static_cast<Count>(std::filesystem::file_size(path, error));
    if (!error) file.bytes += bytes;
  }
  bytes_ += file.bytes;
  files_.push_back(std::move(file));
}

void CaptureShelf::trim(const FileLimit& keep) {
  for (; !files_.empty(); files_.pop_front()) {
    const Finished& oldest = files_.front();
    if (!keep.is_passed(oldest.written, files_.size() > 1 ? bytes_ : 0, std::ssize(files_))) return;
    bytes_ -= oldest.bytes;
    // One that has been written since may be another's, under a name that was free again.
    std::error_code error;
    if (std::filesystem::last_write_time(oldest.meta, error) != oldest.written) continue;
    if (std::filesystem::remove(oldest.meta, error))
      std::filesystem::remove(data_beside(oldest.meta), error);
    if (error) log::warning("cannot delete {}: {}", oldest.meta.native(), error.message());
  }
}

}  // namespace spectrad
