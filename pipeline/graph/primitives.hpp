// Routines that every kind of device has, for the stages that need no kernel of their own. Each
// function here makes the step. The kernels are in cpu/primitives.cpp and cuda/primitives.cu.
#pragma once

#include "pipeline/graph/recipe.hpp"

namespace spectrad {

// The sizes of one frame: its channel axes, and then its own. They lie in memory in that order.
struct Grid {
  std::vector<Count> channel_sizes;
  std::vector<Count> shape;
  bool complex = false;
};

// Adds up each `terms` neighbours along one axis, whose size must be a multiple of that, or
// takes their mean. The axis counts the grid's channel axes first.
Routine sum_along(const Grid& grid, std::size_t axis, Count terms, bool is_mean);

// Copies rows of values. The source's channels are taken in groups of `channels.inputs`, and each
// group is cut into rows of `row_elements`. `rows` lists those that a group gives, in their order.
Routine gather_rows(const Grid& grid, ChannelMap channels, std::vector<Count> shape,
                    Count row_elements, std::vector<double> rows);

// out[b] = sum of matrix[b, c] * x[c] over all the channels c. The matrix may have a third axis,
// with a number for each place along the frame's last.
Routine matrix_product(const Grid& grid, const Array& matrix);

// A filter that makes a channel of each of an array's values, with that value of every array in
// turn.
Routine as_series(Count values);

// What their kernels are given as `RoutineCall::arguments`.
struct SumAlong {
  Count terms = 1;
  Count inner = 1;  // The values from one term to the next.
  Count is_mean = 0;

  // What the sum of so many terms gives. With none, the value is missing.
  SPECTRAD_HOST_DEVICE double result(double sum, double counted) const {
    return counted == 0 ? __builtin_nan("") : is_mean != 0 ? sum / counted : sum;
  }
};

struct GatherRows {
  ChannelMap channels;
  Count row_elements = 1;
  Count rows = 1;  // That one group gives.
};

struct MatrixProduct {
  Count bins = 1;   // The size of the matrix's third axis.
  Count parts = 1;  // The reals in one of its numbers.
};

}  // namespace spectrad
