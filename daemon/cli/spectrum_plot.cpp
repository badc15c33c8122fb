#include "daemon/cli/spectrum_plot.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "daemon/cli/summary.hpp"
#include "pipeline/base/text.hpp"

namespace spectrad {
namespace {

constexpr int label_width = 9;

std::vector<double> columns_of(const std::vector<double>& levels, Count width) {
  std::vector<double> columns(width);
  const Count size = std::ssize(levels);
  for (Count column = 0; column < width; ++column) {
    const Count first = column * size / width;
    const Count end = std::max(first + 1, (column + 1) * size / width);
    columns[column] = *std::max_element(levels.begin() + first, levels.begin() + end);
  }
  return columns;
}

std::string axis_line(const Axis& axis, int width) {
  const auto label = [&](Count index) {
    return printable(format_on_axis(axis.value(index), axis));
  };
  const int third = width / 3;
  if (third < 16) return fmt::format("{} to {}", label(0), label(axis.size - 1));
  return fmt::format("{:{}}{:<{}}{:^{}}{:>{}}", "", label_width + 1, label(0), third,
                     label(axis.size / 2), width - 2 * third, label(axis.size - 1), third);
}

}  // namespace

PlottedSpectrum::PlottedSpectrum(const Description& description, Count channel,
                                 const std::vector<double>& result)
    : axis(description.last_axis_of(channel)),
      unit(printable(description.unit)),
      levels(axis.size, std::numeric_limits<float>::lowest()) {
  for (Count index = 0; index < std::ssize(result); ++index) {
    double& level = levels[(index + axis.size - axis.roll) % axis.size];
    if (std::isfinite(result[index])) {
      level = std::max(level, result[index]);
    } else {
      ++non_finite;
    }
  }
  peak_index = (std::ranges::max_element(levels) - levels.begin() + axis.roll) % axis.size;
  if (axis.name == "frequency" && !unit.starts_with("dB") && std::ranges::min(levels) >= 0) {
    const double factor = unit.find("^2") != std::string::npos ? 10 : 20;
    for (double& level : levels) level = std::max(decibel_floor, factor * std::log10(level));
    unit = "dB(" + unit + ")";
  }
  axis.roll = 0;
}

std::string PlottedSpectrum::describe_peak() const {
  if (non_finite > 0) {
    return fmt::format("no peak: {} overflowed; check the input's format and scale",
                       plural(non_finite, "value"));
  }
  const auto peak = std::ranges::max_element(levels);
  const std::string level =
      unit.starts_with("dB") ? fmt::format("{:.3f}", *peak) : fmt::format("{:.6g}", *peak);
  const std::string where = format_on_axis(axis.value(peak - levels.begin()), axis);
  return fmt::format(
      "peak {} {} at {} (bin {})", level, unit,
      printable(axis.name == "band" && !axis.labels.empty() ? axis.labels[peak_index] : where),
      peak_index);
}

std::vector<std::string> SpectrumPlot::draw(const PlottedSpectrum& spectrum, int width,
                                            int height) {
  constexpr std::array blocks{" ", "▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"};
  constexpr double narrowing = 0.02;
  width = std::max(width - label_width - 1, 3);
  height = std::max(height - 1, 2);
  const std::vector<double> columns = columns_of(spectrum.levels, width);
  const auto [least, most] = std::ranges::minmax(columns);
  const double margin = most > least ? (most - least) / 10 : 1;
  auto [bottom, top] = scale_.value_or(std::pair(least - margin, most + margin));
  if (least < bottom || least > bottom + 3 * margin)
    bottom = std::min(least - margin, std::lerp(bottom, least, narrowing));
  if (most > top || most < top - 3 * margin)
    top = std::max(most + margin, std::lerp(top, most, narrowing));
  scale_ = {bottom, top};

  std::vector<std::string> lines;
  const double row_height = (top - bottom) / height;
  for (int row = height - 1; row >= 0; --row) {
    const double floor = bottom + row * row_height;
    std::string line = row % 3 == 0 ? fmt::format("{:>{}.4g}┤", floor + row_height / 2, label_width)
                                    : fmt::format("{:{}}│", "", label_width);
    for (const double level : columns) {
      line += blocks.at(std::lround(8 * std::clamp((level - floor) / row_height, 0.0, 1.0)));
    }
    lines.push_back(std::move(line));
  }
  lines.push_back(axis_line(spectrum.axis, width));
  return lines;
}

}  // namespace spectrad
