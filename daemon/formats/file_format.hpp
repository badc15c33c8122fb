// What a file format tells the rest of the program: how its files are recognised and read, and how
// results are written in it.
//
// Each folder here is one format. It defines the function `FileFormat NAME_format()`, and has a
// line in CMakeLists.txt, from which `all_file_formats` is generated.
#pragma once

#include "daemon/formats/output_format.hpp"
#include "daemon/formats/sample_file.hpp"
#include "daemon/formats/signatures.hpp"
#include "daemon/formats/stored_file.hpp"

namespace spectrad {

// Reads a file's header. The caller puts the file's name in front of any Refusal or warning.
using FileReader = SampleFile(const StoredFile& stored, const FileOptions& options);

// For a format whose recordings consist of several files, such as data and a description. These
// functions look at the names in a file's folder. Any of them may be null.
struct Companions {
  // True if the file is of this kind, whatever its content looks like.
  bool (*claims)(const std::filesystem::path& path) = nullptr;

  // True if the file is of this kind, provided that no other kind fits it.
  bool (*adopts)(const std::filesystem::path& path) = nullptr;

  // The file that the user means by a path that does not exist, such as a recording's stem.
  std::optional<std::filesystem::path> (*resolve)(const std::filesystem::path& path) = nullptr;
};

// A kind of input file that spectrad recognises. A kind that it cannot read is listed too, because
// its header would otherwise be taken for samples.
struct FileKind {
  std::string_view name;
  std::string_view extensions;  // With their dots, and separated by spaces.
  Signature signature;          // Empty if only the extension identifies it.
  FileReader* open = nullptr;   // Null if it cannot be read.
  std::string_view advice;      // How to convert a file that cannot be read.
  bool is_a_guess = false;      // True if it has no magic number, so unusual samples could fit.
  bool is_compression = false;  // True if it wraps another file, to which `skip_bytes` applies.
  Companions companions;

  std::string refusal() const;  // Says why it is not read, and what to do.
};

struct FileFormat {
  std::vector<FileKind> inputs;  // The first whose signature fits a file is taken.
  std::vector<OutputFormat> outputs;
};

std::vector<FileFormat> all_file_formats();

// These return null for what is taken to be bare samples. Content counts before the extension.
const FileKind* kind_of_file(const StoredFile& file);
const FileKind* kind_by_content(std::string_view beginning);
const FileKind* kind_by_extension(const std::filesystem::path& path);

// Asks each kind's `Companions::resolve`.
std::optional<std::filesystem::path> resolve_absent_file(const std::filesystem::path& path);

// Reads a file as whichever kind it is. A reader calls this for a file that its own file contains.
FileReader open_by_kind;

}  // namespace spectrad
