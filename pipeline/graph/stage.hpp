// The stages of a chain as a user asks for them, before their shapes are checked.
#pragma once

#include <chrono>
#include <optional>
#include <variant>
#include <vector>

#include "pipeline/graph/program.hpp"
#include "pipeline/graph/reduction.hpp"
#include "pipeline/graph/window.hpp"

namespace spectrad {
namespace stage {

// Axes of the frame; negative ones count from the last. Empty means all.
using Axes = std::vector<Count>;

struct Window {
  WindowShape shape;
  Axes axes;
};

struct Polyphase {
  Count taps = 16;
  WindowShape window;
  bool baseband = false;
};

struct Detrend {};

struct Fft {
  Axes axes;
  bool full = false;
};

struct Ifft {
  Axes axes;
  std::optional<bool> real;     // By default, after a half spectrum.
  std::optional<Count> length;  // Of the real axis.
};

struct Reshape {
  std::vector<Count> shape;  // One size may be -1.
};

// `multiply` and `subtract`.
struct Table {
  Operation::Kind kind = Operation::Kind::multiply;
  std::vector<Count> shape;
  bool complex = false;
  Values values;  // Row-major.
};

struct Kernel {
  enum class Output { real, complex, magnitude, power };

  UserKernel code;
  std::optional<Output> output;  // By default these two are as its input's.
  std::optional<std::string> unit;
};

struct Magnitude {};

struct Power {
  enum class Scaling { none, spectrum, density };
  Scaling scaling = Scaling::none;
};

struct Zoom {
  double frequency = 0;
  Count decimate = 1;
};

struct Cross {
  enum class Choice { listed, all, stokes };

  Choice choice = Choice::listed;
  std::vector<std::pair<Count, Count>> pairs;
  Power::Scaling scaling = Power::Scaling::none;
};

struct Detect {
  std::optional<double> false_alarm;
  std::optional<double> above;      // In dB over the noise.
  std::optional<double> noise;      // In the unit of the results.
  std::optional<double> reference;  // In Hz.
  std::vector<std::pair<double, double>> bands;
  std::chrono::duration<double> min_duration{};
};

struct Reduce {
  Reduction reduction = Reduction::average;
  std::variant<Count, std::chrono::duration<double>> length = all_frames;
};

struct Shift {
  Axes axes;  // Empty means those that hold a full spectrum.
  bool inverse = false;
};

struct Slice {
  struct Bounds {
    std::optional<Count> start;
    std::optional<Count> stop;
  };
  std::vector<Bounds> bounds;
};

struct Decibels {
  double reference = 1;
};

}  // namespace stage

using Stage = std::variant<stage::Window, stage::Detrend, stage::Fft, stage::Magnitude,
                           stage::Power, stage::Reduce, stage::Shift, stage::Slice, stage::Decibels,
                           stage::Ifft, stage::Reshape, stage::Table, stage::Kernel,
                           stage::Polyphase, stage::Zoom, stage::Cross, stage::Detect>;

}  // namespace spectrad
