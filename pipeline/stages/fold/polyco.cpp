#include "pipeline/stages/fold/polyco.hpp"

#include <charconv>
#include <cmath>

#include "pipeline/base/values.hpp"
#include "pipeline/stages/common/text_rows.hpp"

namespace spectrad::stages {
namespace {

// Fortran writes exponents with a D.
double fortran_number(const Setting& field) {
  std::string text = field.text.substr(field.text.starts_with('+') ? 1 : 0);
  std::ranges::replace_if(
      text, [](char letter) { return letter == 'D' || letter == 'd'; }, 'e');
  double number = 0;
  const auto [rest, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  if (error != std::errc() || rest != text.data() + text.size() || !std::isfinite(number))
    field.expected("a number");
  return number;
}

// The digits after the point, of which a double would lose some beside a large whole part.
double fraction_of(Setting field) {
  const double all = fortran_number(field);
  const std::size_t point = field.text.find('.');
  if (point == std::string::npos || field.text.find_first_of("eEdD") != std::string::npos)
    return all - std::trunc(all);
  field.text.replace(0, point, all < 0 ? "-0" : "0");
  return fortran_number(field);
}

// Programs write all coefficients alike, so a shorter one at the very end has lost its exponent.
void refuse_if_cut_short(const std::vector<std::vector<Setting>>& rows, std::string_view text) {
  const Setting& last = rows.back().back();
  const std::string& before = (rows.back().size() > 1 ? rows.back() : rows.end()[-2]).front().text;
  const auto exponent = [](const std::string& number) {
    return number.size() - std::min(number.size(), number.find_first_of("eEdD"));
  };
  if (text.ends_with(last.text) && exponent(last.text) < exponent(before))
    last.refuse(
        "the polyco seems to be cut short in its last number; if it is whole, end its last line");
}

}  // namespace

std::vector<double> read_polyco(const Setting& name, const OptionFile& file,
                                PhaseFolding& folding) {
  constexpr Count mjd_of_1970 = 40587;
  constexpr Count day = 86400;
  const std::vector<std::vector<Setting>> rows = text_rows(file);
  if (rows.empty()) name.refuse("the polyco has no rows");
  std::vector<std::vector<double>> spans;
  for (auto row = rows.begin(); row != rows.end();) {
    const std::vector<Setting>& first = *row++;
    if (first.size() < 5 || row == rows.end() || row->size() < 5)
      first.front().refuse(
          "a span of a polyco begins with a name, a date, UTC, TMID and DM, and then a line with "
          "RPHASE, F0, the site, the minutes and the number of coefficients");
    if (first.front().text != rows.front().front().text)
      first.front().refuse("the polyco is for several pulsars; keep the spans of one");
    const std::vector<Setting>& second = *row++;
    const double mjd = fortran_number(first[3]);
    if (mjd < 0 || mjd > 1e6) first[3].expected("a modified Julian date");
    const double fraction = fraction_of(first[3]);
    const Count midnight = (std::llround(mjd - fraction) - mjd_of_1970) * day;
    if (spans.empty()) folding.origin = {1, {midnight}};
    std::vector<double>& span = spans.emplace_back(std::vector{
        static_cast<double>(midnight - folding.origin.time.seconds) + fraction * day,
        30 * fortran_number(second[3]), fraction_of(second[0]), fortran_number(second[1])});
    if (span[PhaseFolding::half_span] <= 0 || span[PhaseFolding::frequency] <= 0)
      second.front().refuse("F0 and the minutes of a span must be above 0");
    const Count terms = as_integer(second[4], 1, 32);
    for (; std::ssize(span) < PhaseFolding::coefficients + terms && row != rows.end() &&
           row->size() <= 3;
         ++row) {
      for (const Setting& field : *row) span.push_back(fortran_number(field));
    }
    if (std::ssize(span) != PhaseFolding::coefficients + terms)
      second[4].refuse("another number of coefficients follows than this line says");
    folding.terms = std::max(folding.terms, terms);
  }
  refuse_if_cut_short(rows, file.text);
  std::ranges::sort(spans);
  folding.spans = std::ssize(spans);
  folding.period = 1 / spans.front()[PhaseFolding::frequency];
  std::vector<double> table;
  for (std::vector<double>& span : spans) {
    span.resize(PhaseFolding::coefficients + folding.terms);
    table.insert(table.end(), span.begin(), span.end());
  }
  return table;
}

}  // namespace spectrad::stages
