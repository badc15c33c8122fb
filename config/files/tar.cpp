#include "config/files/tar.hpp"

#include <charconv>

namespace spectrad {
namespace {

constexpr Count block = 512;
constexpr Count longest_extension = MiB;
constexpr std::size_t most_entries = 100'000;

Count number_in(std::string_view text, int base) {
  Count number = -1;
  text.remove_prefix(std::min(text.size(), text.find_first_not_of(' ')));
  std::from_chars(text.begin(), text.end(), number, base);
  if (number < 0) throw Refusal("its tar headers are damaged");
  return number;
}

// Lines of "LENGTH KEY=VALUE", which stand in for the fields of the next header.
std::map<std::string, std::string> read_pax(std::string_view text) {
  std::map<std::string, std::string> fields;
  while (!text.empty()) {
    const std::string_view line = text.substr(0, std::max<Count>(1, number_in(text, 10)));
    const std::size_t start = line.find(' ') + 1;
    const std::size_t equals = line.find('=');
    if (equals == std::string::npos || equals < start) throw Refusal("its tar headers are damaged");
    fields[std::string(line.substr(start, equals - start))] =
        line.substr(equals + 1, line.size() - equals - 2);
    text.remove_prefix(line.size());
  }
  return fields;
}

std::string up_to_nul(const std::string& text) {
  return text.substr(0, text.find('\0'));
}

// Only POSIX's headers have a field for the folder.
std::string name_in(const std::string& header) {
  const std::string folder = header[262] == '\0' ? up_to_nul(header.substr(345, 155)) : "";
  return folder + (folder.empty() ? "" : "/") + up_to_nul(header.substr(0, 100));
}

// GNU tar writes a large one in binary.
Count size_in(const std::string& header, const StoredFile& archive, Count offset) {
  return header[124] == '\x80' ? archive.number<Count>(offset + 128, true)
                               : number_in(header.substr(124, 12), 8);
}

}  // namespace

std::map<std::string, Range> list_tar(const StoredFile& archive) {
  std::map<std::string, Range> entries;
  std::map<std::string, std::string> extended;
  for (Count offset = 0;;) {
    const std::string header = archive.text({offset, block});
    if (header.front() == '\0') break;
    if (header.substr(257, 5) != "ustar")
      throw Refusal("it is not a plain tar archive; if it is compressed, unpack it");
    const Count size = extended.contains("size") ? number_in(extended["size"], 10)
                                                 : size_in(header, archive, offset);
    const Range body{offset + block, size};
    const char type = header[156];
    const bool extends = type == 'x' || type == 'L';
    if (size < 0 || size > archive.size() - body.first) throw Refusal("it is cut short");
    if ((extends && size > longest_extension) || entries.size() == most_entries)
      throw Refusal("it has too many files, or too long a header");
    if (type == 'S' || extended.contains("GNU.sparse.major") ||
        extended.contains("GNU.sparse.size"))
      throw Refusal("it has a sparse file; unpack it");
    if (type == 'x') extended = read_pax(archive.text(body));
    if (type == 'L') extended["path"] = up_to_nul(archive.text(body));
    if (type == '0' || type == '\0')
      entries[extended.try_emplace("path", name_in(header)).first->second] = body;
    if (!extends) extended.clear();
    offset = round_up(body.end(), block);
  }
  return entries;
}

}  // namespace spectrad
