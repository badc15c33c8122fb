#include "daemon/cli/man_page.hpp"

#include <fmt/core.h>

namespace spectrad {
namespace {

constexpr const char* page_text =
#include "spectrad.1.in.text"
    ;

std::string escaped(const std::string& text) {
  std::string roff = "\\&";
  for (const char letter : text) {
    roff += letter == '-'    ? "\\-"
            : letter == '\'' ? "\\(aq"
            : letter == '\\' ? "\\e"
                             : std::string(1, letter);
  }
  return roff;
}

}  // namespace

std::string man_page(const std::vector<CommandHelp>& commands) {
  std::string sections;
  for (const CommandHelp& command : commands) {
    sections += fmt::format(".SS spectrad {}\n{}.\n", command.name, escaped(command.text));
    for (const auto& [name, text] : command.arguments) {
      sections += fmt::format(".TP\n\\fB{}\\fR\n{}\n", escaped(name), escaped(text));
    }
  }
  return fmt::format(fmt::runtime(page_text), fmt::arg("version", SPECTRAD_VERSION),
                     fmt::arg("commands", sections));
}

}  // namespace spectrad
