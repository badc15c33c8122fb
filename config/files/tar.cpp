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

}  // namespace

std::map<std::string, Range> list_tar(const StoredFile& archive) {
  std::map<std::string, Range> entries;
  std::map<std::string, std::string> extended;
  for (Count offset = 0;;) {
    const std::string header = archive.text({offset, block});
    if (header.front() == '\0') break;
    if (header.substr(257, 5) != "ustar")
      throw Refusal("it is not a plain tar archive; if it is compressed, unpack it");
    const auto field = [&header](std::size_t first, std::size_t size) {
      return std::string(header.substr(first, size).c_str());
    };
    const Count size = extended.contains("size") ? number_in(extended["size"], 10)
                       : header[124] == '\x80'   ? archive.number<Count>(offset + 128, true)
                                                 : number_in(field(124, 12), 8);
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
    if (type == 'L') extended["path"] = archive.text(body).c_str();
    if (type == '0' || type == '\0') {
      const std::string folder = header[262] == '\0' ? field(345, 155) : "";
      entries[extended.contains("path") ? extended["path"]
                                        : folder + (folder.empty() ? "" : "/") + field(0, 100)] =
          body;
    }
    if (!extends) extended.clear();
    offset = round_up(body.end(), block);
  }
  return entries;
}

}  // namespace spectrad
