// A file whose size is known, and stretches of it as a recording.
#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <filesystem>
#include <memory>
#include <vector>

#include "config/files/recording.hpp"
#include "pipeline/link/descriptor.hpp"

namespace spectrad {

// All of this throws Refusal, also for what lies past the end.
class StoredFile {
 public:
  explicit StoredFile(const std::filesystem::path& path);

  const std::string& name() const { return name_; }
  Count size() const { return size_; }
  int descriptor() const { return file_->get(); }

  void read(Count offset, std::span<std::byte> room) const;
  std::string text(Range bytes) const;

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
  std::shared_ptr<const Descriptor> file_;
  Count size_ = 0;
};

}  // namespace spectrad
