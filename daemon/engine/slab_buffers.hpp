// The places in the slab store for one round's slabs.
//
// Every worker can write there, so a slab buffer that a lost worker had is not leased again until
// that worker has been reaped. Its slab is done again in a spare one.
#pragma once

#include <memory>
#include <set>

#include "pipeline/graph/round.hpp"

namespace spectrad {

class SlabBuffers : public std::enable_shared_from_this<SlabBuffers> {
 public:
  SlabBuffers(const Round& round, std::byte* store) : store_(store) {
    for (Count index = 0; index < round.slab_buffers.count; ++index) {
      free_.insert(store + round.slab_buffers.first + index * round.slab_bytes());
    }
  }

  bool has_room() const { return !free_.empty(); }
  Count offset_of(const std::byte* slab_buffer) const { return slab_buffer - store_; }

  // The lowest, so that neighbouring slabs lie side by side and can be copied together.
  std::shared_ptr<std::byte> lease() {
    return {
        free_.extract(free_.begin()).value(),
        [self = shared_from_this()](std::byte* slab_buffer) { self->free_.insert(slab_buffer); }};
  }

 private:
  std::byte* store_;
  std::set<std::byte*> free_;
};

}  // namespace spectrad
