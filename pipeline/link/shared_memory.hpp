// Memory that the daemon owns and its workers map: a memfd and its mapping.
#pragma once

#include <functional>
#include <memory>
#include <span>
#include <string>

#include "pipeline/link/descriptor.hpp"

namespace spectrad {

class SharedMemory {
 public:
  // A mirrored memory is mapped twice, end to end, so that a range over its end is contiguous.
  enum class Mapping { plain, mirrored };

  static SharedMemory create(const std::string& name, Count bytes,
                             Mapping mapping = Mapping::plain);
  explicit SharedMemory(Descriptor file, Mapping mapping = Mapping::plain);

  // The same, but `holding` can find it for as long as it lives.
  static std::shared_ptr<SharedMemory> create_listed(const std::string& name, Count bytes);
  static std::shared_ptr<const SharedMemory> holding(const std::byte* address);  // Or null.

  // Another process can map this descriptor, but cannot write through it.
  Descriptor for_reading() const;

  // Takes all the pages now, so that they are not found missing later. Reports the bytes done.
  void take_pages(const std::function<void(Count)>& progress = {}) const;

  std::byte* data() const { return data_.get(); }
  Count size() const { return size_; }
  std::span<std::byte> bytes() const { return {data(), static_cast<std::size_t>(size_)}; }
  const Descriptor& file() const { return file_; }

 private:
  struct Unmap {
    Count bytes;
    void operator()(std::byte* data) const;
  };

  Descriptor file_;
  Count size_;
  std::unique_ptr<std::byte, Unmap> data_;
};

}  // namespace spectrad
