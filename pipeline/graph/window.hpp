// The tapers of the `window` stage, periodic as scipy.signal.get_window makes them.
#pragma once

#include <vector>

#include "pipeline/base/basics.hpp"

namespace spectrad {

enum class WindowKind { boxcar, hann, hamming, blackman, blackmanharris, flattop, kaiser };

struct WindowShape {
  WindowKind kind = WindowKind::hann;
  double beta = 0;  // Kaiser's only.
};

// Beyond this the Bessel function overflows.
constexpr double largest_kaiser_beta = 700;

std::vector<double> make_window(WindowShape shape, Count size);

// The filter of a polyphase bank: a sinc under the symmetric form of the window, with an energy
// of 1.
std::vector<double> make_prototype(WindowShape shape, Count size, Count taps);

}  // namespace spectrad
