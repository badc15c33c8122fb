// `spectrad doctor`: whether spectrad can run on this machine, and what would hold it back.
#include <fmt/format.h>

#include "daemon/cli/commands.hpp"
#include "daemon/cli/findings.hpp"
#include "daemon/cli/table.hpp"
#include "daemon/service/service.hpp"

namespace spectrad {

bool doctor() {
  fmt::print("spectrad {}\n\n", SPECTRAD_VERSION);
  auto [findings, usable] = examine_devices();
  std::ranges::move(examine_host(), std::back_inserter(findings));
  Table table;
  for (const Finding& finding : findings) {
    constexpr std::array verdicts{"ok", "note", "PROBLEM"};
    table.push_back(
        {verdicts.at(static_cast<std::size_t>(finding.verdict)), finding.subject, finding.fact});
    if (!finding.advice.empty()) table.push_back({"", "", "-> " + finding.advice});
  }
  print_table(table);
  if (usable.empty()) {
    fmt::print("\nspectrad cannot run here: no device works.\n");
    return false;
  }
  fmt::print("\nspectrad can run here, on {}.\n", fmt::join(usable, ", "));
  return true;
}

}  // namespace spectrad
