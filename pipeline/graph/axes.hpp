// What the axes of a frame stand for, as transforms and views change them.
#pragma once

#include "pipeline/graph/description.hpp"
#include "pipeline/graph/input_signal.hpp"

namespace spectrad {

// What the transform along an axis did, which `power` needs to scale it and `ifft` to undo it.
struct Spectrum {
  Axis source;
  double carrier = 0;
  double direction = 1;
  bool half = false;
  Count first_bin = 0;
  double taper_sum = 0;
  double taper_energy = 0;
  bool from_carrier = false;
  std::vector<double> taper;
};

struct AxisState {
  Axis axis;
  double carrier = 0;         // The frequency that a transform's bin 0 will stand for,
  double direction = 1;       // and whether its bins will run upwards.
  std::vector<double> taper;  // The windows since the last transform; empty for none.
  std::optional<Spectrum> spectrum;
  bool full = false;          // Holds all of a two-sided spectrum, so it can be shifted.
  bool from_carrier = false;  // The band begins at the carrier, and does not lie around it.

  bool half() const { return spectrum && spectrum->half; }

  void transform(bool halved, double sample_rate);
  void invert(Count length);
  void roll(Count distance);
  bool is_shifted() const {
    return full && axis.roll != (spectrum->from_carrier ? 0 : (axis.size + 1) / 2 % axis.size);
  }

  // False if what is kept has no even spacing, so that the axis now gives bin numbers.
  bool slice(Range kept);
};

std::vector<AxisState> sample_axes(const InputSignal& signal, const std::vector<Count>& frame);

// False if that loses a window or a transform, by which powers would have to be scaled.
bool reshape_axes(std::vector<AxisState>& axes, const std::vector<Count>& shape);

}  // namespace spectrad
