// The copies that gather a slab out of those of the round before: the transposition of a frame
// that no device can hold.
#pragma once

#include <span>

#include "pipeline/graph/task.hpp"

namespace spectrad {

// `rows` pieces of `width` bytes, evenly spaced in the slab store and in the slab.
struct SlabCopy {
  Count from = 0;
  Count from_pitch = 0;
  Count to = 0;
  Count to_pitch = 0;
  Count width = 0;
  Count rows = 0;
};

// `input` is the task's input: the slab buffer of each slab of its round's source.
std::vector<SlabCopy> slab_copies(const Task& task, const RingPlan& plan, const std::byte* input);

}  // namespace spectrad
