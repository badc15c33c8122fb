#include "pipeline/graph/window.hpp"

#include <cmath>
#include <numbers>

namespace spectrad {
namespace {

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

std::vector<double> make_prototype(WindowShape shape, Count size, Count taps) {
  std::vector<double> weights = make_window(shape, size * taps - 1);
  weights.push_back(weights.front());
  long double energy = 0;
  for (Count index = 0; index < size * taps; ++index) {
    const double angle = std::numbers::pi * static_cast<double>(2 * index + 1 - size * taps) /
                         static_cast<double>(2 * size);
    weights[index] *= angle == 0 ? 1 : std::sin(angle) / angle;
    energy += weights[index] * weights[index];
  }
  for (double& weight : weights) weight /= std::sqrt(static_cast<double>(energy));
  return weights;
}

}  // namespace spectrad
