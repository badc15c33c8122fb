#include "pipeline/stages/delay/stretches.hpp"

#include <fmt/core.h>

#include <cmath>
#include <limits>

#include "pipeline/base/text.hpp"
#include "pipeline/base/values.hpp"
#include "pipeline/stages/common/text_rows.hpp"

namespace spectrad::stages {
namespace {

DelayStretches from_options(const StageOptions& options) {
  const Setting seconds = options.value("seconds");
  const Setting rates = options.value("rate");
  const std::size_t count = std::max(seconds.items().size(), rates.items().size());
  for (const Setting* list : {&seconds, &rates}) {
    if (list->items().size() != count && list->items().size() != 1)
      list->expected(fmt::format("one number, or one for each of {}",
                                 plural(static_cast<Count>(count), "channel")));
  }
  constexpr double forever = std::numeric_limits<double>::infinity();
  DelayStretches model{
      as_moment(options.value("epoch")), static_cast<Count>(count), 2, {-forever, forever, 0}};
  for (std::size_t channel = 0; channel < count; ++channel) {
    const double delay = as_seconds(seconds.items()[channel % seconds.items().size()]);
    const double rate = as_number(rates.items()[channel % rates.items().size()]);
    model.numbers.insert(model.numbers.end(), {delay, rate});
    model.largest = std::max(model.largest, std::abs(delay));
    model.fastest = std::max(model.fastest, std::abs(rate));
  }
  return model;
}

// In seconds from the model's origin, which is the first row's time if that is in UTC.
double time_in(const Setting& field, const Moment& origin) {
  const std::optional<Timestamp> time = Timestamp::parse(field.text);
  if (time.has_value() != (origin.is_utc != 0) ||
      (!time && field.text.find(':') != std::string::npos))
    field.expected(
        "seconds after sample 0, or a time such as 2026-12-25T11:00:00Z, the same kind in every "
        "row");
  return time ? time->seconds_since(origin.time) : as_seconds(field);
}

using Polynomials = std::map<Count, std::vector<double>>;  // By channel.

struct Stretch {
  const Setting* first_row;
  Polynomials polynomials;
};

void append_stretch(std::pair<double, double> times, const Stretch& stretch,
                    DelayStretches& model) {
  model.numbers.insert(model.numbers.end(), {times.first, times.second, times.first});
  for (Count channel = 0; channel < model.channels; ++channel) {
    if (!stretch.polynomials.contains(channel))
      stretch.first_row->refuse(
          fmt::format("this stretch of time has no row for channel {}", channel));
    std::vector<double> terms = stretch.polynomials.at(channel);
    terms.resize(model.terms);
    model.numbers.insert(model.numbers.end(), terms.begin(), terms.end());
    double rate = 0;
    for (Count term = model.terms; term-- > 1;)
      rate =
          rate * (times.second - times.first) + static_cast<double>(term) * std::abs(terms[term]);
    model.largest = std::max(model.largest, std::abs(terms.front()));
    model.fastest = std::max(model.fastest, rate);
  }
}

// Columns are read by their places, so a header must not say otherwise.
void check_header(const std::vector<Setting>& header) {
  const Words first{"from", "to", "channel"};
  for (std::size_t place = 0; place < header.size(); ++place) {
    const std::string name =
        place < first.size() ? std::string(first[place]) : fmt::format("c{}", place - first.size());
    if (lower_case(header[place].text) != name)
      header[place].expected(name + ", since the columns are from, to, channel, c0, c1 and so on");
  }
}

DelayStretches from_file(const Setting& name, const OptionFile& file) {
  std::vector<std::vector<Setting>> rows = text_rows(file);
  if (!rows.empty() && lower_case(rows.front().front().text) == "from") {
    check_header(rows.front());
    rows.erase(rows.begin());
  }
  if (rows.empty()) name.refuse("the model of delays has no rows");
  const std::optional<Timestamp> start = Timestamp::parse(rows.front().front().text);
  DelayStretches model{{start ? 1 : 0, start.value_or(Timestamp{})}, 1, 1};
  std::map<std::pair<double, double>, Stretch> stretches;
  for (const std::vector<Setting>& row : rows) {
    if (row.size() < 4 || std::ssize(row) > 3 + Delay::most_terms)
      row.front().refuse(fmt::format("a row needs two times, a channel, and 1 to {} coefficients",
                                     Delay::most_terms));
    const std::pair times(time_in(row[0], model.origin), time_in(row[1], model.origin));
    if (times.second <= times.first) row[1].expected("later than the time before it");
    const Count channel = as_integer(row[2], 0, limits::channels - 1);
    Polynomials& polynomials =
        stretches.try_emplace(times, Stretch{&row.front()}).first->second.polynomials;
    if (polynomials.contains(channel))
      row[2].refuse("this channel has a row for that stretch of time already");
    for (const Setting& field : std::span(row).subspan(3))
      polynomials[channel].push_back(as_number(field));
    model.channels = std::max(model.channels, channel + 1);
    model.terms = std::max(model.terms, std::ssize(row) - 3);
  }
  std::optional<double> covered;
  for (const auto& [times, stretch] : stretches) {
    if (std::exchange(covered, times.second) > times.first)
      stretch.first_row->refuse("this stretch of time begins before the one before it ends");
    append_stretch(times, stretch, model);
  }
  return model;
}

}  // namespace

DelayStretches read_delay_stretches(const StageOptions& options) {
  const Setting* file = options.find("file");
  if (file == nullptr) return from_options(options);
  for (const char* other : {"seconds", "rate", "epoch"}) {
    if (const Setting* given = options.find(other))
      given->refuse(fmt::format("delay takes a file or {}, and not both", other));
  }
  return from_file(*file, options.file("file"));
}

}  // namespace spectrad::stages
