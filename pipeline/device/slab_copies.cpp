#include "pipeline/device/slab_copies.hpp"

namespace spectrad {

std::vector<SlabCopy> slab_copies(const Task& task, const RingPlan& plan, const std::byte* input) {
  const Round& round = task.round(plan);
  const Round& before = plan.products[task.jobs.front().product].rounds[round.source];
  const std::span slab_buffers(reinterpret_cast<const Count*>(input), before.slabs());
  const Count first = round.first_plane(task.slab.index);
  const Count cell = before.cell_bytes;

  // What one old slab gives is a block of rows, one for each place on the frame's first axis.
  const auto block_from = [&](Count slab) {
    const Range planes = before.own_planes(slab);
    const Count from = slab_buffers[slab] + before.offset_of(slab, planes.first, first);
    if (round.axis == 0) {
      return SlabCopy{from,
                      before.thickness * cell,
                      planes.first * cell,
                      before.planes * cell,
                      planes.count * cell,
                      round.thickness};
    }
    const Count width = round.thickness * cell;
    return SlabCopy{from, before.across * cell, planes.first * width, width, width, planes.count};
  };

  // Small copies waste the link. Old slabs mostly lie side by side, and then one copy can take the
  // same row of them all.
  std::vector<SlabCopy> copies;
  for (Count slab = 0, run = 0; slab < std::ssize(slab_buffers); slab += run) {
    const SlabCopy block = block_from(slab);
    const auto continues = [&](const SlabCopy& next) {
      return next.from == block.from + run * before.slab_bytes() && next.width == block.width &&
             next.rows == block.rows;
    };
    run = 1;
    while (slab + run < std::ssize(slab_buffers) && continues(block_from(slab + run))) ++run;
    if (run <= block.rows) {
      for (Count index = 0; index < run; ++index) copies.push_back(block_from(slab + index));
      continue;
    }
    for (Count row = 0; row < block.rows; ++row) {
      copies.push_back({block.from + row * block.from_pitch, before.slab_bytes(),
                        block.to + row * block.to_pitch, block_from(slab + 1).to - block.to,
                        block.width, run});
    }
  }
  return copies;
}

}  // namespace spectrad
