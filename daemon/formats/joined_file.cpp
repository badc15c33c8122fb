#include "daemon/formats/joined_file.hpp"

namespace spectrad {

StoredFile joined(const StoredFile& file, std::vector<Range> stretches) {
  struct Index {
    std::vector<Range> stretches;
    std::vector<Count> ends;  // Of each, once they are joined.
  };
  const auto index = std::make_shared<Index>(Index{std::move(stretches)});
  Count size = 0;
  for (const Range& stretch : index->stretches) index->ends.push_back(size += stretch.count);
  return file.unpacked(file.path(), size, [file, index](Count offset, std::span<std::byte> room) {
    const auto end = std::ranges::upper_bound(index->ends, offset);
    const Count left = *end - offset;
    room = room.first(std::min(left, std::ssize(room)));
    file.read(index->stretches[end - index->ends.begin()].end() - left, room);
    return std::ssize(room);
  });
}

}  // namespace spectrad
