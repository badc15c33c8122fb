#include "pipeline/stages/detect/mask.hpp"

#include <fmt/core.h>

#include <cmath>
#include <limits>

#include "pipeline/base/text.hpp"
#include "pipeline/base/values.hpp"
#include "pipeline/stages/common/text_rows.hpp"

namespace spectrad::stages {
namespace {

constexpr double unwatched = std::numeric_limits<double>::infinity();

// Straight lines join the points. At a step, where two have one frequency, the lower level holds.
std::vector<double> between_points(const std::vector<double>& frequencies,
                                   const std::vector<double>& levels, const Signal& signal) {
  if (frequencies.size() < 2 || !std::ranges::is_sorted(frequencies))
    throw Refusal("needs a mask of two or more points, in the order of their frequencies");
  const Axis& axis = signal.axes.back().axis;
  std::vector<double> offsets = signal.channel_frequencies();
  if (offsets.empty()) offsets = {0};
  std::vector<double> limits;
  for (const double offset : offsets) {
    for (Count place = 0; place < axis.size; ++place) {
      const double frequency = offset + axis.value(place);
      const auto [first, end] = std::ranges::equal_range(frequencies, frequency);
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

// The second column's heading may name the unit of its levels: "limit (dBm)".
std::string unit_in_heading(const std::string& heading) {
  const std::size_t start = lower_case(heading).find("db");
  return start == std::string::npos
             ? ""
             : heading.substr(start, heading.find_first_of(")]", start) - start);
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
  std::string prefix;  // Of the frequencies' unit, from a heading.
  const auto is_word = [](const Setting& field) {
    return !field.text.empty() && std::isalpha(static_cast<unsigned char>(field.text[0])) != 0;
  };
  if (whole.kind == Setting::Kind::text && rows.size() > 1 &&
      std::ranges::all_of(rows.front(), is_word)) {
    units_.insert(unit_in_heading(rows.front().back().text));
    for (const char* unit : {"kHz", "MHz", "GHz"}) {
      if (lower_case(rows.front().front().text).find(lower_case(unit)) != std::string::npos)
        prefix = unit;
    }
    rows = rows.subspan(1);
  }
  for (const std::vector<Setting>& row : rows) {
    if (row.empty() || row.size() > 2 || row.size() != rows.front().size())
      (row.empty() ? whole : row.front())
          .refuse("each row of a mask is a level, or each is a frequency and a level");
    add_level(row.back());
    if (row.size() == 1) continue;
    Setting frequency = row.front();
    if (!frequency.text.empty() &&
        std::isalpha(static_cast<unsigned char>(frequency.text.back())) == 0)
      frequency.text += prefix;
    frequencies_.push_back(as_frequency(frequency));
  }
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
