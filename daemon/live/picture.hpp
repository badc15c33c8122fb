// One channel of a result as the page shows it: real, in the order of its axes' values, and shrunk
// by taking the greatest or least of neighbours, so that no single bin can vanish.
#pragma once

#include <array>

#include "daemon/engine/delivery.hpp"
#include "pipeline/graph/description.hpp"

namespace spectrad {

struct Picture {
  // `plane` is along the first of three axes. Complex values become their magnitudes.
  static Picture of(const Results& results, Count result, const Description& description,
                    Count channel, Count plane);
  static Picture shape_of(const Description& description);  // Without values.

  // The axes that are shown. Of a search for pulses, that is only the trials, each with its best
  // S/N.
  static std::vector<Axis> axes_of(const Description& description);

  void raise_to(const Picture& other);

  // Part `i` of `n` in a range begins `range.count * i / n` into it.
  Picture shrunk(Range rows, Range columns, Count to_height, Count to_width,
                 bool least = false) const;

  std::array<Count, 2> place_of_greatest(Range rows, Range columns) const;

  Count height = 1;
  Count width = 0;
  std::vector<float> values;
};

}  // namespace spectrad
