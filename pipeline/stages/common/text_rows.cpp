#include "pipeline/stages/common/text_rows.hpp"

#include <fmt/core.h>

#include <boost/algorithm/string.hpp>
#include <regex>

#include "pipeline/base/limits.hpp"
#include "pipeline/base/text.hpp"

namespace spectrad {
namespace {

// Spreadsheets part fields with semicolons where the comma is decimal, and there a point groups
// thousands. Other programs use semicolons too, so 1.000 and 1,000 can each be either.
void read_decimal_comma(Setting& field, bool has_semicolons) {
  static const std::regex grouped(R"([-+]?[1-9]\d{0,2}([.,])\d{3})");
  static const std::regex decimal(R"([-+]?\d+,\d+[^,.]*)");
  std::smatch found;
  if (field.text.size() > 100) return;
  if (std::regex_match(field.text, found, grouped) && (has_semicolons || found[1] == ",")) {
    field.refuse(
        fmt::format("{} may have a decimal mark or a mark between thousands; add a 0 behind the "
                    "first, or leave out the second",
                    field.text));
  }
  if (std::regex_match(field.text, decimal)) std::ranges::replace(field.text, ',', '.');
}

// A spreadsheet's error in the first field begins with # too.
bool is_comment(const std::string& line) {
  static const std::regex error(R"(^#(N/A|N/V|NV|[A-Z/0]+[!?])([,;\t ]|$))");
  return line.starts_with('#') && !std::regex_search(line.substr(0, 20), error);
}

// `last` is the place of the line's last character that belongs to a field.
const char* separator_of(const std::string& line, std::size_t last, bool has_words) {
  if (line.find(';') != std::string::npos) return ";";
  if (has_words && line.find('\t') < last && line.find(",\t") == std::string::npos) return "\t";
  return line.find(',') != std::string::npos ? "," : " \t";
}

std::vector<Setting> fields_of(std::string line, const char* separator, const std::string& place,
                               bool has_words) {
  std::vector<std::string> fields;
  if (has_words) boost::replace_all(line, " (", "(");  // A heading's unit is no field of its own.
  boost::split(
      fields, line, boost::is_any_of(separator),
      std::isspace(*separator) != 0 ? boost::token_compress_on : boost::token_compress_off);
  std::vector<Setting> row;
  for (std::string& field : fields) {
    boost::trim_if(field, boost::is_any_of(" \t\""));
    row.push_back({place, fmt::format("field {}", row.size() + 1), Setting::Kind::text, field});
    if (has_words && (*separator == ';' || *separator == '\t'))
      read_decimal_comma(row.back(), *separator == ';');
    const std::size_t space = field.find_last_of(" \t");
    if (space == std::string::npos || Timestamp::parse(field)) continue;
    if (!has_words || field.find_first_of("0123456789+-.", space) == space + 1)
      row.back().refuse(
          "the row has commas and spaces between its fields; write decimal points, and one kind "
          "of separator");
  }
  return row;
}

}  // namespace

std::vector<std::vector<Setting>> text_rows(const OptionFile& file, bool has_words) {
  if (std::ssize(file.text) > limits::text_file_bytes)
    throw Refusal(fmt::format("{} is longer than the limit of {}", printable(file.path.native()),
                              format_bytes(limits::text_file_bytes)));
  const std::string text = boost::replace_all_copy(file.text, "\r\n", "\n");
  std::vector<std::string> lines;
  boost::split(lines, text, boost::is_any_of("\r\n"));
  std::vector<std::vector<Setting>> rows;
  for (std::size_t number = 0; number < lines.size(); ++number) {
    const std::string line = boost::trim_copy_if(lines[number].substr(0, lines[number].find("# ")),
                                                 boost::is_any_of(" \t"));
    if (is_comment(line)) continue;
    const std::size_t last = line.find_last_not_of(",; \t\"");
    if (last == std::string::npos) continue;
    const std::string place =
        fmt::format("{}:{}", printable(file.path.filename().native()), number + 1);
    rows.push_back(
        fields_of(line.substr(0, last + 1), separator_of(line, last, has_words), place, has_words));
  }
  return rows;
}

}  // namespace spectrad
