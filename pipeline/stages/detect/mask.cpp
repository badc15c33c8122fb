#include "pipeline/stages/detect/mask.hpp"

#include <fmt/core.h>

#include <cmath>
#include <limits>
#include <regex>

#include "pipeline/base/text.hpp"
#include "pipeline/base/values.hpp"
#include "pipeline/stages/common/text_rows.hpp"

namespace spectrad::stages {
namespace {

constexpr double unwatched = std::numeric_limits<double>::infinity();

// A band that holds one of the mask's ends is watched too. People write 2.5 kHz for the band whose
// centre is at 2512 Hz.
double watched_at(const Axis& axis, Count place, double offset, std::span<const double> points) {
  const double centre = offset + axis.value(place);
  if (axis.edges.empty()) return centre;
  const double nearest = std::clamp(centre, points.front(), points.back());
  const auto [low, high] = axis.edges[place];
  return offset + low < nearest && nearest < offset + high ? nearest : centre;
}

// Straight lines join the points. At a step, where two have one frequency, the lower level holds.
std::vector<double> between_points(std::vector<double> frequencies, std::vector<double> levels,
                                   const Signal& signal) {
  if (frequencies.front() > frequencies.back()) {
    std::ranges::reverse(frequencies);
    std::ranges::reverse(levels);
  }
  if (frequencies.size() < 2) throw Refusal("needs a mask of two or more points");
  if (const auto stray = std::ranges::is_sorted_until(frequencies); stray != frequencies.end()) {
    throw Refusal(
        fmt::format("needs a mask's points in the order of their frequencies, and has {} beside {}",
                    format_si(*stray, "Hz", 9), format_si(stray[-1], "Hz", 9)));
  }
  const Axis& axis = signal.axes.back().axis;
  std::vector<double> offsets = signal.channel_frequencies();
  if (offsets.empty()) offsets = {0};
  std::vector<double> limits;
  for (const double offset : offsets) {
    for (Count place = 0; place < axis.size; ++place) {
      const double frequency = watched_at(axis, place, offset, frequencies);
      const auto [first, end] = std::equal_range(frequencies.begin(), frequencies.end(), frequency);
      const Count next = first - frequencies.begin();
      double& limit = limits.emplace_back(unwatched);
      if (first != end) {
        limit = std::ranges::min(std::span(levels).subspan(next, end - first));
      } else if (next > 0 && first != frequencies.end()) {
        limit = std::lerp(levels[next - 1], levels[next],
                          (frequency - first[-1]) / (*first - first[-1]));
      }
    }
  }
  if (std::ranges::min(limits) < unwatched) return limits;
  throw Refusal(fmt::format("has a mask from {} to {}, where the spectrum has no bin",
                            format_si(frequencies.front(), "Hz", 9),
                            format_si(frequencies.back(), "Hz", 9)));
}

// What a heading has in brackets, as "limit (dBm)" has. Or else what matches `bare`, as in
// "freq_mhz".
std::string unit_in_heading(const Setting& heading, const char* bare) {
  if (heading.text.size() > 200) heading.expected("a heading of up to 200 characters");
  const std::regex unit(fmt::format(R"([(\[] *(.*[^ ]) *[)\]]|({}))", bare), std::regex::icase);
  const std::regex bracketed(R"((?:^|[^B])[(\[] *(.*[^ ]) *[)\]])");
  std::smatch found;
  if (std::regex_search(heading.text, found, bracketed)) return found[1];
  return std::regex_search(heading.text, found, unit) ? found.str(1) + found.str(2) : "";
}

// In Hz. None if the heading names no unit.
std::optional<double> frequency_unit(const Setting& heading) {
  const std::string unit = unit_in_heading(heading, "[kmg]?hz|[rc]pm");
  if (unit.empty()) return std::nullopt;
  const Words known{"hz", "khz", "mhz", "ghz"};
  const auto found = std::ranges::find(known, lower_case(unit));
  if (found == known.end())
    heading.refuse(fmt::format("a mask's frequencies are in Hz, kHz, MHz or GHz, and not in {}",
                               in_quotes(unit)));
  return std::pow(1000, found - known.begin());
}

}  // namespace

Mask::Mask(const StageOptions& options) {
  const Setting& given = options.require("mask");
  if (const auto file = options.files.find("mask"); file != options.files.end()) {
    array_ = file->second.array;
    if (!array_.table) read_rows(text_rows(file->second, true), given);
  } else if (given.kind == Setting::Kind::map) {
    for (const Setting& entry : given.children) {
      names_.push_back(entry.key);
      add_level(entry);
    }
  } else {
    std::vector<std::vector<Setting>> rows;
    for (const Setting& item : given.items())
      rows.emplace_back(item.items().begin(), item.items().end());
    read_rows(rows, given);
  }
  if (levels_.empty() && !array_.table) given.expected(type().description);
}

ValueType Mask::type() {
  return {.description =
              "a level, one for each bin or band, [frequency, level] points, or a file of those",
          .schema = R"({"type":["number","string","array","object"]})",
          .file = ValueType::File::table};
}

void Mask::read_rows(std::span<const std::vector<Setting>> rows, const Setting& whole) {
  const auto is_word = [](const Setting& field) {
    return !field.text.empty() && std::isalpha(static_cast<unsigned char>(field.text[0])) != 0;
  };
  const std::size_t columns = rows.empty() ? 0 : rows.front().size();
  std::optional<double> unit;
  bool has_names = false;
  if (whole.kind == Setting::Kind::text && rows.size() > 1 &&
      std::ranges::all_of(rows.front(), is_word)) {
    const std::vector<Setting>& heading = rows.front();
    units_.insert(unit_in_heading(heading.back(), "db.*"));
    if (columns > 1) unit = frequency_unit(heading.front());
    has_names = !unit && lower_case(heading.front().text).starts_with("band");
    rows = rows.subspan(1);
  }
  for (const std::vector<Setting>& row : rows) {
    if (row.empty() || row.size() > 2 || row.size() != columns) {
      (row.empty() ? whole : row.front())
          .refuse(fmt::format("each row of a mask is a level, or each is a frequency and a level, "
                              "and this has {}{}",
                              plural(std::ssize(row), "field"),
                              row.size() > columns || row.size() > 2
                                  ? "; leave out other columns, and put semicolons between numbers "
                                    "with decimal commas"
                                  : ""));
    }
    add_level(row.back());
    if (row.size() == 1) continue;
    const Setting& place = row.front();
    if (has_names) {
      names_.push_back(place.text);
      continue;
    }
    const bool is_bare =
        !place.text.empty() && std::isalpha(static_cast<unsigned char>(place.text.back())) == 0;
    // A frequency on the mask's end has to fall on its bin, so this rounds to a microhertz.
    frequencies_.push_back(is_bare && unit ? std::round(as_number(place) * *unit * 1e6) / 1e6
                                           : as_frequency(place));
  }
}

std::optional<std::pair<double, double>> Mask::range() const {
  if (frequencies_.empty()) return std::nullopt;
  return std::pair(std::ranges::min(frequencies_), std::ranges::max(frequencies_));
}

void Mask::add_level(const Setting& setting) {
  const Level level(setting);
  levels_.push_back(level.value);
  units_.insert(level.unit);
}

std::vector<double> Mask::by_name(const Axis& axis) const {
  std::vector<double> limits(axis.size, unwatched);
  for (std::size_t index = 0; index < names_.size(); ++index) {
    const auto found = std::ranges::find(axis.labels, names_[index]);
    if (found == axis.labels.end()) {
      throw Refusal(
          fmt::format("has a mask for {}, which is no band{}", in_quotes(names_[index]),
                      axis.labels.empty()
                          ? ""
                          : suggest(names_[index], Words(axis.labels.begin(), axis.labels.end()))));
    }
    limits[found - axis.labels.begin()] = levels_[index];
  }
  return limits;
}

std::vector<double> Mask::limits_for(const Signal& signal) const {
  const Axis& axis = signal.axes.back().axis;
  std::vector<double> levels = levels_;
  std::vector<double> frequencies = frequencies_;
  if (array_.table) {
    const std::vector<Count>& shape = array_.shape;
    const bool is_by_value =
        shape == std::vector{axis.size} || shape == std::vector{signal.channels(), axis.size};
    if (array_.complex || (!is_by_value && (shape.size() != 2 || shape[1] != 2))) {
      throw Refusal(fmt::format(
          "needs a real mask of shape [{0}], [{1}, {0}] or [points, 2]; its table is {2}",
          axis.size, signal.channels(), format_shape(shape)));
    }
    for (Count index = 0; index < array_.table.size(); ++index)
      (is_by_value || index % 2 == 1 ? levels : frequencies)
          .push_back((*array_.table.values)[index]);
  }
  for (const std::string& unit : units_) check_level(0, unit, signal);
  check_level(std::ranges::min(levels), "", signal);
  if (!frequencies.empty()) return between_points(frequencies, levels, signal);
  if (!names_.empty()) return by_name(axis);
  if (levels.size() == 1) levels.resize(axis.size, levels.front());
  if (array_.table || std::ssize(levels) == axis.size) return levels;
  throw Refusal(fmt::format("has {} in its mask, and {} in a result",
                            plural(std::ssize(levels), "level"),
                            plural(axis.size, axis.edges.empty() ? "bin" : "band")));
}

}  // namespace spectrad::stages
