#include "pipeline/graph/primitives.hpp"

#include <algorithm>
#include <cmath>
#include <span>

namespace spectrad {
namespace {

Count product_of(std::span<const Count> sizes) {
  return std::accumulate(sizes.begin(), sizes.end(), Count{1}, std::multiplies{});
}

}  // namespace

Routine sum_along(const Grid& grid, std::size_t axis, Count terms, bool is_mean) {
  Routine routine{.name = "sum_along",
                  .shape = grid.shape,
                  .complex = grid.complex,
                  .gain = is_mean ? 1 / static_cast<double>(terms) : 1,
                  .terms = static_cast<double>(terms)};
  Count inner = 0;
  if (axis < grid.channel_sizes.size()) {
    const Count later = product_of(std::span(grid.channel_sizes).subspan(axis + 1));
    routine.channels = {terms * later, later};
    inner = later * product_of(grid.shape);
  } else {
    axis -= grid.channel_sizes.size();
    routine.shape[axis] /= terms;
    inner = product_of(std::span(grid.shape).subspan(axis + 1));
  }
  routine.arguments = pack(SumAlong{terms, inner, is_mean ? 1 : 0});
  routine.mean_arguments = pack(SumAlong{terms, inner, 1});
  return routine;
}

Routine gather_rows(const Grid& grid, ChannelMap channels, std::vector<Count> shape,
                    Count row_elements, std::vector<double> rows) {
  const GatherRows arguments{channels, row_elements, std::ssize(rows)};
  return {.name = "gather_rows",
          .shape = std::move(shape),
          .complex = grid.complex,
          .channels = channels,
          .arguments = pack(arguments),
          .tables = {{share(std::move(rows)), DeviceTable::Storage::uint32}},
          .reads_any_source = true};
}

Routine as_series(Count values) {
  return {.name = "as_series",
          .shape = {1},
          .channels = {1, values},
          .reads_any_source = true,
          .filter = {values, values}};
}

Routine matrix_product(const Grid& grid, const Array& matrix) {
  const MatrixProduct arguments{matrix.shape.size() > 2 ? matrix.shape[2] : 1,
                                matrix.complex ? 2 : 1};
  double largest = 0;
  for (const double number : *matrix.table.values) largest = std::max(largest, std::abs(number));
  return {.name = "matrix_product",
          .shape = grid.shape,
          .complex = grid.complex || matrix.complex,
          .channels = {matrix.shape[1], matrix.shape[0]},
          .arguments = pack(arguments),
          .tables = {matrix.table},
          .gain = largest,
          .terms = static_cast<double>(matrix.shape[1])};
}

}  // namespace spectrad
