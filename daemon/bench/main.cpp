// The program `spectrad-bench`. `spectrad bench` parses the command line, and then starts this
// program with an argument KEY=VALUE for each flag.
#include <csignal>

#include "daemon/bench/bench.hpp"
#include "daemon/bench/reader.hpp"
#include "daemon/cli/program.hpp"

int main(int count, char** arguments) {
  using namespace spectrad;
  return run_program([&] {
    const std::vector<std::string> words(arguments + 1, arguments + count);
    if (words.size() > 4 && words.front() == as_reader) {
      read_results(std::span(words).subspan(1));
      return 0;
    }
    if (words.empty() || words.front() != from_spectrad_bench)
      throw Refusal("this program is started by \"spectrad bench\"; see spectrad bench --help");
    Flags flags;
    for (const std::string& word : std::span(words).subspan(1))
      flags.set(word.substr(0, word.find('=')), word.substr(word.find('=') + 1));
    std::signal(SIGPIPE, SIG_IGN);                  // sendfile has no flag against it.
    std::setvbuf(stdout, nullptr, _IOLBF, BUFSIZ);  // A pipe too gets each table when it is done.
    run_benchmarks(flags);
    return 0;
  });
}
