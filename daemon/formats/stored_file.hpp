// A file whose size is known, and stretches of it as a recording.
#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <filesystem>
#include <functional>
#include <memory>
#include <vector>

#include "daemon/formats/recording.hpp"

namespace spectrad {

// In lower case, with its dot.
std::string extension_of(const std::filesystem::path& path);

// Copies share one open file, and are for one thread at a time. All of this throws Refusal, also
// for what lies past the end.
class StoredFile {
 public:
  // Reads some bytes from an offset, and returns their number: 0 at the end.
  using ReadAt = std::function<Count(Count offset, std::span<std::byte> room)>;

  explicit StoredFile(const std::filesystem::path& path);

  // What this compressed file or archive holds. `path` is the name that it would have on its own.
  StoredFile unpacked(std::filesystem::path path, Count size, ReadAt read_at) const;
  StoredFile part(std::filesystem::path path, Range bytes) const;

  const std::string& name() const { return name_; }  // Of the file on the disk, for messages.
  const std::filesystem::path& path() const { return path_; }
  Count size() const { return size_; }
  bool is_unpacked() const { return is_unpacked_; }  // Then going backwards in it is slow.

  void read(Count offset, std::span<std::byte> room) const;
  std::string text(Range bytes) const;
  std::string beginning(Count most_bytes) const { return text({0, std::min(most_bytes, size_)}); }

  template <class Number>
  Number number(Count offset, bool big_endian = false) const {
    std::array<std::byte, sizeof(Number)> bytes{};
    read(offset, bytes);
    if (big_endian) std::ranges::reverse(bytes);
    return std::bit_cast<Number>(bytes);
  }

  std::shared_ptr<Recording> recording(std::vector<Range> stretches,
                                       std::optional<Timestamp> time = {},
                                       Count missing_before = 0) const;

  // All from `offset` on, which has to be an array of that shape and no more.
  std::shared_ptr<Recording> array(Count offset, std::span<const Count> shape,
                                   Count value_bytes) const;

 private:
  std::string name_;
  std::filesystem::path path_;
  ReadAt read_at_;
  Count size_ = 0;
  bool is_unpacked_ = false;
};

}  // namespace spectrad
