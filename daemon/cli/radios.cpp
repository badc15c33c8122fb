// `spectrad radios`: what SoapySDR's drivers find.
#include <fmt/core.h>

#include <sstream>

#include "daemon/cli/commands.hpp"
#include "daemon/cli/table.hpp"
#include "daemon/io/soapy/soapy_settings.hpp"
#include "pipeline/base/text.hpp"
#include "pipeline/link/child_process.hpp"

namespace spectrad {

// Drivers print what they like, so only the lines that begin as the program's own count.
void list_radios() {
  std::istringstream lines(output_of({{radio_program(), "list"}}, std::chrono::seconds(60)));
  Table table{{"INPUT", "RADIO"}};
  for (std::string line; std::getline(lines, line);) {
    if (!line.starts_with("radio\t")) continue;
    const std::size_t tab = line.find('\t', 6);
    table.push_back(
        {"soapy: " + in_quotes(line.substr(6, tab - 6)), printable(line.substr(tab + 1))});
  }
  if (table.size() > 1) return print_table(table);
  fmt::print(
      "No radio was found. Is its driver installed (the package soapysdr-module-all has most), and "
      "may this user open it?\n");
}

}  // namespace spectrad
