// An axis together with what has been done along it, which later stages need to know: `power`
// scales by the window, and `ifft` gives the axis back what it stood for.
#pragma once

#include <optional>

#include "pipeline/graph/axis.hpp"
#include "pipeline/graph/table.hpp"

namespace spectrad {

// The transform that has made an axis a spectrum.
struct Spectrum {
  Axis source;  // The axis before the transform.
  double carrier = 0;
  double direction = 1;
  bool half = false;    // The input was real, so only the bins from 0 up were kept.
  Count first_bin = 0;  // Of those that slices have left.
  double taper_sum = 0;
  double taper_energy = 0;
  bool from_carrier = false;
  Values taper;
  bool is_scaled = false;  // It has become a level already, so no later power is scaled by it.
};

struct AxisState {
  Axis axis;
  double carrier = 0;    // The frequency that bin 0 of a transform will stand for.
  double direction = 1;  // -1 if the frequencies of its bins will run downwards.
  Values taper;          // The product of the windows since the last transform. Null for none.
  std::optional<Spectrum> spectrum;
  bool full = false;          // It holds all of a two-sided spectrum, so it can be shifted.
  bool from_carrier = false;  // The band begins at the carrier, and does not lie around it.

  bool half() const { return spectrum && spectrum->half; }
  bool is_shifted() const {
    return full && axis.roll != (spectrum->from_carrier ? 0 : (axis.size + 1) / 2 % axis.size);
  }

  // These follow the steps of the same names.
  void transform(bool halved, double sample_rate);
  void invert(Count length);
  void roll(Count distance);
  // Returns false if what is kept wraps round, so that the axis now gives bin numbers.
  bool slice(Range kept);
};

// Gives the axes that shape. Returns false if that loses a window or a transform, by which powers
// would have to be scaled.
bool reshape_axes(std::vector<AxisState>& axes, const std::vector<Count>& shape);

}  // namespace spectrad
