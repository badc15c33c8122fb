#include "daemon/engine/copier.hpp"

#include <algorithm>
#include <list>
#include <mutex>

#include "pipeline/base/parallel.hpp"

namespace spectrad {

struct Copier::Spares {
  static constexpr std::size_t most = 3;

  std::mutex mutex;
  std::list<Copy> copies;  // The latest first.
};

Copier::Copier() : spares_(std::make_shared<Spares>()) {}

Copy Copier::copy(std::span<const std::byte> bytes) {
  const Count size = std::ssize(bytes);
  Copy memory{.size = size};
  {
    const std::scoped_lock lock(spares_->mutex);
    if (const auto spare = std::ranges::find(spares_->copies, size, &Copy::size);
        spare != spares_->copies.end()) {
      memory = std::move(*spare);
      spares_->copies.erase(spare);
    }
  }
  if (!memory.data)
    memory.data = {new std::byte[size],
                   std::default_delete<std::byte[]>()};  // NOLINT(modernize-avoid-c-arrays)
  copy_in_parallel(bytes, memory.data.get());
  const auto keep = [memory, owner = std::weak_ptr(spares_)](std::byte* /*data*/) {
    const std::shared_ptr<Spares> spares = owner.lock();
    if (!spares) return;
    const std::scoped_lock lock(spares->mutex);
    spares->copies.push_front(memory);
    if (spares->copies.size() > Spares::most) spares->copies.pop_back();
  };
  return {{memory.data.get(), keep}, size};
}

}  // namespace spectrad
