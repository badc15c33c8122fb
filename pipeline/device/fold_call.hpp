// The arguments with which one array of frames is folded into the sums of several products. Where
// products differ only in their reductions, this reads their frames once for all of them. A kernel
// takes the arguments by value.
#pragma once

#include "pipeline/graph/reduction.hpp"
#include "pipeline/graph/table.hpp"

namespace spectrad {

// Consecutive frames, of which each `sum_frames` fold into one row of sums.
struct FoldPiece {
  Range frames;
  Count sum_frames = 1;
  Folding folding;
  double* sums = nullptr;
  Count cleared = 0;  // So many of the sums are set to their `empty_sum` first.
};

struct FoldCall {
  static constexpr int most_pieces = 16;

  Precision precision = Precision::single;
  const std::byte* values = nullptr;  // [frames, reals]
  Count frames = 0;
  Count reals = 0;  // Of one frame, in all its channels.
  int piece_count = 0;
  FoldPiece pieces[most_pieces];  // NOLINT(modernize-avoid-c-arrays)
};

}  // namespace spectrad
