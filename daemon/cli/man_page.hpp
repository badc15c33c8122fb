// spectrad(1), made of the same words as --help.
#pragma once

#include <string>
#include <vector>

namespace spectrad {

struct CommandHelp {
  std::string name;
  std::string text;
  std::vector<std::pair<std::string, std::string>> arguments;  // Each with its text.
};

std::string man_page(const std::vector<CommandHelp>& commands);

}  // namespace spectrad
