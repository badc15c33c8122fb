// The tapers that windows and filters are made with.
#pragma once

#include <vector>

#include "pipeline/base/options.hpp"

namespace spectrad {

enum class WindowKind { boxcar, hann, hamming, blackman, blackmanharris, flattop, kaiser };

struct WindowShape {
  WindowKind kind = WindowKind::hann;
  double beta = 0;  // Only for the Kaiser window.
};

// The options `name` and `beta`.
const OptionTable& window_shape_options();

// `name` is the window's name. `beta` is null if it was not given.
WindowShape read_window_shape(const Setting& name, const Setting* beta);

// It is periodic, as scipy.signal.get_window makes it.
std::vector<double> make_window(WindowShape shape, Count size);

}  // namespace spectrad
