#include "pipeline/stages/common/window_shapes.hpp"

#include <fmt/core.h>

#include <cmath>
#include <numbers>

#include "pipeline/base/values.hpp"

namespace spectrad {
namespace {

// Beyond this the Bessel function overflows.
constexpr double largest_kaiser_beta = 700;

std::vector<double> cosine_terms(WindowKind kind) {
  switch (kind) {
    case WindowKind::hann: return {0.5, -0.5};
    case WindowKind::hamming: return {0.54, -0.46};
    case WindowKind::blackman: return {0.42, -0.5, 0.08};
    case WindowKind::blackmanharris: return {0.35875, -0.48829, 0.14128, -0.01168};
    case WindowKind::flattop:
      return {0.21557895, -0.41663158, 0.277263158, -0.083578947, 0.006947368};
    default: return {1};
  }
}

double cosine_sum(const std::vector<double>& terms, double position) {
  double sum = 0;
  for (std::size_t order = 0; order < terms.size(); ++order) {
    sum += terms[order] * std::cos(2 * std::numbers::pi * static_cast<double>(order) * position);
  }
  return sum;
}

}  // namespace

const OptionTable& window_shape_options() {
  static const OptionTable options{
      {.name = "name",
       .type = value_type::choice(
           {"boxcar", "hann", "hamming", "blackman", "blackmanharris", "flattop", "kaiser"}),
       .help = "The window, as scipy.signal.get_window names it.",
       .is_required = true},
      {"beta", value_type::number(), "", "The shape of the kaiser window, from 0 to 700."}};
  return options;
}

WindowShape read_window_shape(const Setting& name, const Setting* beta) {
  WindowShape shape{
      static_cast<WindowKind>(as_choice(name, window_shape_options().front().type.choices))};
  if (shape.kind != WindowKind::kaiser) {
    if (beta != nullptr) beta->refuse("beta is only for the kaiser window");
  } else if (beta == nullptr) {
    name.refuse("the kaiser window needs its beta: write window: {name: kaiser, beta: 8.6}");
  } else {
    shape.beta = as_number(*beta);
    if (shape.beta < 0 || shape.beta > largest_kaiser_beta)
      beta->expected(fmt::format("from 0 to {}", largest_kaiser_beta));
  }
  return shape;
}

std::vector<double> make_window(WindowShape shape, Count size) {
  std::vector<double> window(size, 1.0);
  if (size == 1) return window;
  const std::vector<double> terms = cosine_terms(shape.kind);
  const double peak = std::cyl_bessel_i(0, shape.beta);
  for (Count index = 0; index <= size / 2; ++index) {
    const double position = static_cast<double>(index) / static_cast<double>(size);
    window[index] =
        shape.kind == WindowKind::kaiser
            ? std::cyl_bessel_i(0, 2 * shape.beta * std::sqrt(position * (1 - position))) / peak
            : cosine_sum(terms, position);
    window[(size - index) % size] = window[index];
  }
  return window;
}

}  // namespace spectrad
