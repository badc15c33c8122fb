#include "daemon/io/file/file_repair.hpp"

#include <algorithm>
#include <cstring>
#include <fstream>
#include <nlohmann/json.hpp>

#include "daemon/io/file/result_file.hpp"

namespace spectrad {
namespace {

namespace fs = std::filesystem;

std::string read_stretch(const fs::path& path, Range bytes) {
  std::string text(bytes.count, '\0');
  if (!std::ifstream(path).seekg(bytes.first).read(text.data(), bytes.count))
    throw std::system_error(EIO, std::generic_category());
  return text;
}

// The offset after the last newline that lies before `end`, or 0.
Count whole_lines(const fs::path& path, Count end) {
  while (end > 0) {
    const Count first = std::max<Count>(0, end - 64 * KiB);
    const std::size_t at = read_stretch(path, {first, end - first}).rfind('\n');
    if (at != std::string::npos) return first + static_cast<Count>(at) + 1;
    end = first;
  }
  return 0;
}

// A gap's line grows in place, end first, so a kill can also leave a scrap that ends in a newline.
Count whole_notes(const fs::path& path, Count size) {
  const Count end = whole_lines(path, size);
  const Count last = whole_lines(path, end - 1);
  if (last == 0) return end > 0 ? end : size;  // The description says whose file it is, and stays.
  const auto line = nlohmann::json::parse(read_stretch(path, {last, end - last}), nullptr, false);
  return line.is_object() ? end : last;
}

// The product may have changed since, so the size of a row is read from the file's own header.
Count whole_filterbank_rows(const fs::path& path, Count size) {
  const std::string head = read_stretch(path, {0, std::min(size, KiB)});
  std::size_t at = 0;
  const auto go_past = [&](std::string_view key) {
    const std::string counted = std::string{static_cast<char>(key.size()), 0, 0, 0}.append(key);
    at = head.find(counted, at);
    if (at != std::string::npos) at += counted.size();
    return at != std::string::npos;
  };
  Count row_bytes = sizeof(float);
  for (const char* key : {"nbits", "nifs", "nchans"}) {
    std::int32_t value = 0;
    if (!go_past(key) || at + sizeof(value) > head.size()) return size;
    std::memcpy(&value, &head[at], sizeof(value));
    if (value <= 0) return size;
    row_bytes = key == std::string_view("nbits") ? value / 8 : row_bytes * value;
  }
  if (row_bytes <= 0 || !go_past("HEADER_END")) return size;
  return size - (size - static_cast<Count>(at)) % row_bytes;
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

// The head of a .npy counts only whole rows, and a picture is replaced in one step.
Count repair_file(const fs::path& path, FileKind kind) {
  Count cut = cut_to(notes_path(path, kind), whole_notes);
  if (kind == FileKind::filterbank) cut += cut_to(path, whole_filterbank_rows);
  if (kind == FileKind::rtl_power) cut += cut_to(path, whole_lines);
  return cut;
}

}  // namespace spectrad
