#include "daemon/live/picture.hpp"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <limits>

namespace spectrad {
namespace {

template <class Real>
void append(std::span<const std::byte> bytes, bool complex, std::vector<float>& values) {
  const auto* reals = reinterpret_cast<const Real*>(bytes.data());
  const std::size_t count = bytes.size() / sizeof(Real);
  if (!complex) {
    values.insert(values.end(), reals, reals + count);
    return;
  }
  for (std::size_t index = 0; index < count; index += 2) {
    const double real = reals[index];
    const double imaginary = reals[index + 1];
    values.push_back(static_cast<float>(std::sqrt(real * real + imaginary * imaginary)));
  }
}

Range part_of(Range range, Count index, Count parts) {
  const Count first = range.count * index / parts;
  return {range.first + first, range.count * (index + 1) / parts - first};
}

bool is_search(const Description& description) {
  return description.has_events && description.axes.size() == 3;
}

std::vector<Axis> stored_axes(const Description& description) {
  return description.axes.empty() ? std::vector{description.last_axis_of(0)} : description.axes;
}

Picture plane_of(const Description& description) {
  const std::vector<Axis>& axes = description.axes;
  return {axes.size() > 1 ? axes[axes.size() - 2].size : 1, axes.empty() ? 1 : axes.back().size};
}

}  // namespace

std::vector<Axis> Picture::axes_of(const Description& description) {
  return is_search(description) ? std::vector{description.axes[1]} : stored_axes(description);
}

Picture Picture::shape_of(const Description& description) {
  return is_search(description) ? Picture{1, description.axes[1].size} : plane_of(description);
}

Picture Picture::of(const Results& results, Count result, const Description& description,
                    Count channel, Count plane) {
  Picture picture = plane_of(description);
  const std::vector<Axis>& axes = description.axes;
  const Count planes = axes.size() == 3 ? axes.front().size : 1;
  const Count stored_plane = planes > 1 ? (plane + axes.front().roll) % planes : 0;
  const Count bytes = description.result_bytes() / description.channels / planes;
  std::vector<float>& values = picture.values;
  values.reserve(picture.height * picture.width);
  for (const auto& piece : results.pieces(
           {((result * description.channels + channel) * planes + stored_plane) * bytes, bytes})) {
    description.with_stored_type(
        [&]<class Stored>(Stored /*type*/) { append<Stored>(piece, description.complex, values); });
  }
  if (axes.empty()) return picture;
  if (is_search(description))
    return {1, picture.height,
            picture.shrunk({0, picture.height}, {0, picture.width}, picture.height, 1).values};
  for (auto row = values.begin(); row != values.end(); row += picture.width) {
    std::rotate(row, row + axes.back().roll, row + picture.width);
  }
  if (axes.size() > 1) {
    std::rotate(values.begin(), values.begin() + axes[axes.size() - 2].roll * picture.width,
                values.end());
  }
  return picture;
}

void Picture::raise_to(const Picture& other) {
  if (values.empty()) *this = other;
  std::ranges::transform(values, other.values, values.begin(),
                         [](float one, float another) { return std::fmax(one, another); });
}

Picture Picture::shrunk(Range rows, Range columns, Count to_height, Count to_width,
                        bool least) const {
  const float sign = least ? -1 : 1;
  Picture small{to_height, to_width,
                std::vector(to_height * to_width, -std::numeric_limits<float>::infinity())};
  for (Count to_row = 0; to_row < to_height; ++to_row) {
    const Range own_rows = part_of(rows, to_row, to_height);
    for (Count to_column = 0; to_column < to_width; ++to_column) {
      const Range own_columns = part_of(columns, to_column, to_width);
      float& best = small.values[to_row * to_width + to_column];
      for (Count row = own_rows.first; row < own_rows.end(); ++row) {
        for (const float value :
             std::span(values).subspan(row * width + own_columns.first, own_columns.count))
          best = std::max(best, sign * value);
      }
      best *= sign;
    }
  }
  return small;
}

std::array<Count, 2> Picture::place_of_greatest(Range rows, Range columns) const {
  auto best = values.begin() + rows.first * width + columns.first;
  for (Count row = rows.first; row < rows.end(); ++row) {
    const auto first = values.begin() + row * width + columns.first;
    const auto own = std::max_element(first, first + columns.count);
    if (*own > *best) best = own;
  }
  return {(best - values.begin()) / width, (best - values.begin()) % width};
}

}  // namespace spectrad
