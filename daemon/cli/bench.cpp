// `spectrad bench` replaces this process with the program in daemon/bench.
#include <fmt/core.h>
#include <unistd.h>

#include <cstring>

#include "daemon/cli/commands.hpp"
#include "daemon/cli/program.hpp"
#include "pipeline/link/child_process.hpp"

namespace spectrad {

void bench(const Flags& flags) {
  const std::string program = program_beside_this_one("spectrad-bench");
  std::vector<std::string> words{program, std::string(from_spectrad_bench)};
  for (const auto& [key, text] : flags.all()) words.push_back(fmt::format("{}={}", key, text));
  std::vector<char*> arguments(words.size() + 1);
  std::ranges::transform(words, arguments.begin(), [](std::string& word) { return word.data(); });
  ::execv(program.c_str(), arguments.data());
  throw std::runtime_error(
      fmt::format("cannot start {}, which holds the benchmarks: {}; install it beside spectrad, or "
                  "in a clone run ./run build",
                  program, std::strerror(errno)));
}

}  // namespace spectrad
