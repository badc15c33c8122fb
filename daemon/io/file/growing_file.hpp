// A file on disk that one thread appends to, and that others may delete or truncate meanwhile, as
// logrotate does. Appending never fills such a file with zeros. The calls throw std::system_error.
#pragma once

#include <filesystem>
#include <system_error>

#include "pipeline/link/descriptor.hpp"

namespace spectrad {

// Thrown by a write that finds its file truncated. The write has been taken back.
struct Truncated : std::system_error {
  Truncated() : std::system_error(ESTALE, std::generic_category()) {}
};

class GrowingFile {
 public:
  // From the least to the most that another program can have done to it.
  enum class Condition { intact, truncated, emptied, deleted };

  // The name must be free. The file is locked while it is open, so that others can tell it is in
  // use.
  explicit GrowingFile(const std::filesystem::path& path);

  Count bytes() const { return bytes_; }
  Condition condition() const;

  // After a failure, a part may have been written; `cut_back` removes it.
  void append(std::span<const std::byte> bytes);
  void append_unbroken(std::span<const std::byte> bytes);  // A kill leaves all of it, or none.
  void cut_back(Count bytes);

  void overwrite(std::span<const std::byte> bytes, Count offset);  // Within the file.
  void begin_again() { bytes_ = 0; }                               // Once it has been emptied.

  void note_growth() { bytes_ = size_on_disk(); }  // A library has written to it.

  // Takes room for so many more bytes, where the file system can. The size stays as it is.
  void reserve(Count bytes) const;
  void try_room(Count bytes) const;  // Throws unless so many more could be appended.

 private:
  Count size_on_disk() const;
  void note_appended(Count bytes);

  Descriptor file_;
  Count bytes_ = 0;
};

// Whether a GrowingFile of any process has that open file.
bool is_in_use(const Descriptor& file);

}  // namespace spectrad
