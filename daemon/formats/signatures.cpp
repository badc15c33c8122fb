#include "daemon/formats/signatures.hpp"

#include <algorithm>
#include <cstring>

namespace spectrad {

Signature magic(std::vector<std::string_view> marks, std::size_t offset) {
  return [marks = std::move(marks), offset](std::string_view bytes) {
    return std::ranges::any_of(
        marks, [&](std::string_view mark) { return bytes_at(bytes, offset, mark.size()) == mark; });
  };
}

Signature both(Signature one, Signature other) {
  return [one = std::move(one), other = std::move(other)](std::string_view bytes) {
    return one(bytes) && other(bytes);
  };
}

std::string_view bytes_at(std::string_view bytes, std::size_t offset, std::size_t length) {
  return bytes.substr(std::min(offset, bytes.size()), length);
}

std::uint32_t word_at(std::string_view bytes, std::size_t offset, bool big_endian) {
  std::uint32_t word = 0;
  if (offset + sizeof(word) <= bytes.size()) std::memcpy(&word, &bytes[offset], sizeof(word));
  return big_endian ? __builtin_bswap32(word) : word;
}

bool is_printable(std::string_view bytes) {
  return std::ranges::all_of(bytes, [](char letter) { return letter >= ' ' && letter <= '~'; });
}

}  // namespace spectrad
