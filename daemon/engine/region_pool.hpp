// One worker's result memory for one stream, leased out a region at a time.
//
// No other worker writes there. So whatever a worker does after it was given up for dead, it
// cannot spoil the results of its successor.
#pragma once

#include <memory>
#include <vector>

#include "pipeline/graph/plan.hpp"

namespace spectrad {

// A region returns to its pool when the last copy is gone, and keeps the memory alive until then.
using Region = std::shared_ptr<std::byte>;

class RegionPool : public std::enable_shared_from_this<RegionPool> {
 public:
  // Later blocks can fill every region but those kept for the earliest, whose results they wait
  // behind; and that one leaves a region for the sums and slabs that it waits behind.
  enum class Claim { later_block, earliest_block, urgent };

  static Count bytes_for(const RingPlan& plan, Count slots);

  RegionPool(const RingPlan& plan, Count slots, std::shared_ptr<std::byte> memory);

  bool has_room(Claim claim) const;
  Region lease();
  Count offset_of(const Region& region) const { return region.get() - memory_.get(); }

 private:
  std::shared_ptr<std::byte> memory_;
  Count tasks_per_block_;
  std::vector<std::byte*> free_;
};

}  // namespace spectrad
