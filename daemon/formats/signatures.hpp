// A signature is a test that recognises a kind of file by its first bytes. It must never fit bare
// samples, however quiet or regular they are. So a magic number needs four bytes or more, or else
// several fields of the header have to agree.
#pragma once

#include <functional>
#include <string_view>
#include <vector>

#include "pipeline/base/basics.hpp"

namespace spectrad {

// A signature sees this many bytes from the start of a file, or all of a shorter file.
constexpr Count telling_bytes = 32 * KiB;

using SignatureTest = bool(std::string_view beginning);
using Signature = std::function<SignatureTest>;

// Fits if one of the marks stands at the offset.
Signature magic(std::vector<std::string_view> marks, std::size_t offset = 0);
Signature both(Signature one, Signature other);

// These help to write other tests.
std::string_view bytes_at(std::string_view bytes, std::size_t offset,
                          std::size_t length);  // Fewer past the end.
std::uint32_t word_at(std::string_view bytes, std::size_t offset,
                      bool big_endian = false);  // 0 past the end.
bool is_printable(std::string_view bytes);

}  // namespace spectrad
