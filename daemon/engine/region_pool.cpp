#include "daemon/engine/region_pool.hpp"

#include <algorithm>

namespace spectrad {
namespace {

Count region_count(const RingPlan& plan, Count slots) {
  // Beyond the slots, two are for results on their way to the outputs.
  return 1 + plan.tasks_per_block() + std::max(slots + 2, plan.tasks_per_block());
}

}  // namespace

Count RegionPool::bytes_for(const RingPlan& plan, Count slots) {
  return region_count(plan, slots) * plan.sizes.output_bytes;
}

RegionPool::RegionPool(const RingPlan& plan, Count slots, std::shared_ptr<std::byte> memory)
    : memory_(std::move(memory)), tasks_per_block_(plan.tasks_per_block()) {
  for (Count index = region_count(plan, slots); index-- > 0;) {
    free_.push_back(memory_.get() + index * plan.sizes.output_bytes);
  }
}

bool RegionPool::has_room(Claim claim) const {
  const Count kept = claim == Claim::urgent           ? 0
                     : claim == Claim::earliest_block ? 1
                                                      : 1 + tasks_per_block_;
  return std::ssize(free_) > kept;
}

Region RegionPool::lease() {
  std::byte* start = free_.back();
  free_.pop_back();
  return {start, [pool = shared_from_this()](std::byte* region) { pool->free_.push_back(region); }};
}

}  // namespace spectrad
