// One trip through the devices of a frame that is too large for any of them.
//
// The frame is cut along its first axis, and each slab takes the steps that need no other slab.
// Their outputs wait in the stream's slab store. The next round cuts those along the second axis,
// the one after it along the first again, and so on until no step is left.
//
// With a reduction, a frame's rounds end with one that folds it into sums. The later rounds begin
// with those sums, once for each result.
#pragma once

#include <algorithm>
#include <array>

#include "pipeline/graph/program.hpp"

namespace spectrad {

struct Round {
  enum class Role : std::uint8_t {
    plain,
    survey,  // Finds the mean of each slab's own planes, for the `Detrend` that begins the next.
    folds,   // Its output is sums in double precision, which go on from those of the frame before.
  };
  using Mean = std::array<double, 2>;  // As the values are stored: real and imaginary.
  static constexpr Count samples = -1;

  Role role = Role::plain;
  Count source = samples;  // The round whose outputs it reads.
  Program program;         // For one slab, whose output has the frame's own order of axes.
  int axis = 0;
  Count planes = 1;       // Of the frame, along that axis.
  Count thickness = 1;    // Of every slab.
  Count across = 1;       // The output's size along the other of the first two axes.
  Count cell_bytes = 0;   // Of the output, at one place on those two axes.
  Count input_bytes = 0;  // The most that a slab uploads.
  Range slab_buffers;     // In the slab store: the first one's offset, and how many.

  Count slabs() const { return divide_up(planes, thickness); }
  Count slab_bytes() const {
    return role == Role::survey ? Count{sizeof(Mean)} : thickness * across * cell_bytes;
  }

  // So many frames can have their slabs of this round in the store at once.
  Count tenants() const { return role == Role::folds ? 2 : 1; }

  // The last slab reaches back into the one before, so that all have one shape and one plan.
  Count first_plane(Count slab) const { return std::min(slab * thickness, planes - thickness); }

  // The planes that a slab has, and no earlier one.
  Range own_planes(Count slab) const {
    return {slab * thickness, std::min(thickness, planes - slab * thickness)};
  }

  // Of a cell within a slab's output.
  Count offset_of(Count slab, Count plane, Count place_across) const {
    const Count within = plane - first_plane(slab);
    return (axis == 0 ? within * across + place_across : place_across * thickness + within) *
           cell_bytes;
  }

  bool operator==(const Round&) const = default;
};

}  // namespace spectrad
