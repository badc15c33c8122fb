// The table of the kinds of file that spectrad knows: those that it reads, and those that it
// refuses by name because their headers would otherwise be taken for samples.
#pragma once

#include "daemon/formats/readers.hpp"
#include "daemon/formats/signatures.hpp"

namespace spectrad {

struct FileKindEntry {
  std::string_view name;
  std::string_view extensions;  // With their dots, between spaces.
  Signature signature;          // Empty if only its extension tells.
  FileReader* open = nullptr;   // Null if it cannot be read.
  std::string_view advice;      // Then how to convert it.
  bool is_a_guess = false;      // It has no magic number, so unusual samples could look like it.

  std::string refusal() const;  // Why it is not read, and what to do.
};

// These give null for what is taken to be bare samples. Content comes before the extension.
const FileKindEntry* kind_of_file(const StoredFile& file);
const FileKindEntry* kind_by_content(std::string_view beginning);
const FileKindEntry* kind_by_extension(const std::filesystem::path& path);

}  // namespace spectrad
