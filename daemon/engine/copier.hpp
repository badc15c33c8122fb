// Makes the copies of sums and results that the engine's thread needs. Some have 100 MB, and no
// task is handed out meanwhile. So several threads copy, into memory that was used before, since
// fresh pages would cost several times as much as the copy.
#pragma once

#include <memory>
#include <span>

#include "pipeline/base/basics.hpp"

namespace spectrad {

struct Copy {
  std::shared_ptr<std::byte> data;  // Any thread may let go of it.
  Count size = 0;

  std::span<std::byte> bytes() const { return {data.get(), static_cast<std::size_t>(size)}; }
};

class Copier {
 public:
  Copier();

  Copy copy(std::span<const std::byte> bytes);

 private:
  struct Spares;

  std::shared_ptr<Spares> spares_;
};

}  // namespace spectrad
