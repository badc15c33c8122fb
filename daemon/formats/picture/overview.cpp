#include "daemon/formats/picture/overview.hpp"

#include <algorithm>
#include <cmath>

namespace spectrad {
namespace {

constexpr float level_limit = 400;

// What is no number is drawn at the top, where it is seen.
double power_of(float level) {
  return std::pow(10.0, 0.1 * (level < level_limit ? std::max(level, -level_limit) : level_limit));
}

}  // namespace

Overview::Overview(const Description& description)
    : spectra_(description, Spectra::Order::rising),
      columns_(std::min(axis().size, most_columns)),
      sums_(description.channels * axis().size),
      peaks_(sums_.size()) {}

void Overview::add(const Rows& results) {
  const Count samples = std::max<Count>(1, results.frames * description().hop);
  if (frames_ == 0) {
    if (results.time) start_ = start_of_row(spectra_.description(), results, 0);
    first_sample_ = results.first_sample;
    samples_a_line_ = description().samples_per_result.value_or(samples);
  }
  const auto frames = static_cast<double>(results.frames);
  std::vector<double> powers(sums_.size());
  for (Count index = 0; index < results.count; ++index) {
    const std::span<const float> row = spectra_.read(results, index);
    for (std::size_t bin = 0; bin < row.size(); ++bin) {
      const double power = power_of(row[bin]);
      peaks_[bin] = std::max(peaks_[bin], power);
      powers[bin] = power * frames;
      sums_[bin] += powers[bin];
    }
    frames_ += frames;
    const Count first = std::max<Count>(0, results.first_sample - first_sample_ + index * samples);
    while (first + samples > most_lines * samples_a_line_) halve_lines();
    const Count end = divide_up(first + samples, samples_a_line_);
    if (end > lines()) lines_.resize(end);
    const Line added{in_columns(powers), frames};
    for (Count at = first / samples_a_line_; at < end; ++at) lines_[at].add(added);
  }
}

void Overview::Line::add(const Line& other) {
  if (sums.empty()) sums.resize(other.sums.size());
  for (std::size_t at = 0; at < other.sums.size(); ++at) sums[at] += other.sums[at];
  frames += other.frames;
}

void Overview::halve_lines() {
  std::vector<Line> halved(divide_up(lines(), 2));
  for (Count at = 0; at < lines(); ++at) halved[at / 2].add(lines_[at]);
  lines_ = std::move(halved);
  samples_a_line_ *= 2;
}

std::vector<double> Overview::in_columns(const std::vector<double>& bins) const {
  std::vector<double> highest(description().channels * columns_);
  for (Count column = 0; column < std::ssize(highest); ++column) {
    highest[column] = *std::max_element(bins.begin() + column * axis().size / columns_,
                                        bins.begin() + (column + 1) * axis().size / columns_);
  }
  return highest;
}

std::vector<double> Overview::levels(const std::vector<double>& powers, Count channel,
                                     double frames) const {
  if (frames == 0) return {};
  std::vector<double> found(columns_);
  for (Count column = 0; column < columns_; ++column)
    found[column] = 10 * std::log10(powers[channel * columns_ + column] / frames);
  return found;
}

std::vector<double> Overview::mean(Count channel) const {
  return levels(in_columns(sums_), channel, frames_);
}

std::vector<double> Overview::peak(Count channel) const {
  return levels(in_columns(peaks_), channel, std::min(frames_, 1.0));
}

std::vector<double> Overview::line(Count channel, Count index) const {
  return levels(lines_[index].sums, channel, lines_[index].frames);
}

}  // namespace spectrad
