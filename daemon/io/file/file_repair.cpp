#include "daemon/io/file/file_repair.hpp"

#include <nlohmann/json.hpp>

#include "daemon/io/file/result_file.hpp"

namespace spectrad {
namespace {

namespace fs = std::filesystem;

// A gap's line grows in place, end first, so a kill can also leave a scrap that ends in a newline.
Count whole_notes(const fs::path& path, Count size) {
  const Count end = whole_lines(path, size);
  const Count last = whole_lines(path, end - 1);
  if (last == 0) return end > 0 ? end : size;  // The description says whose file it is, and stays.
  const auto line = nlohmann::json::parse(read_stretch(path, {last, end - last}), nullptr, false);
  return line.is_object() ? end : last;
}

Count cut_to(const fs::path& path, Count (*whole)(const fs::path& path, Count size)) {
  const auto size = static_cast<Count>(fs::file_size(path));
  const Count kept = whole(path, size);
  if (kept == size) return 0;
  const fs::file_time_type written = fs::last_write_time(path);
  fs::resize_file(path, kept);
  fs::last_write_time(path, written);
  return size - kept;
}

}  // namespace

Count repair_file(const fs::path& path, const OutputFormat& format) {
  const Count cut = cut_to(notes_path(path, format), whole_notes);
  return format.whole_length != nullptr ? cut + cut_to(path, format.whole_length) : cut;
}

}  // namespace spectrad
