#include "daemon/cli/program.hpp"

#include <sys/resource.h>

#include "daemon/log/log.hpp"
#include "pipeline/link/descriptor.hpp"

namespace spectrad {
namespace {

// Each stream takes a few descriptors, and the usual soft limit is 1024.
void raise_descriptor_limit() {
  rlimit limit{};
  if (::getrlimit(RLIMIT_NOFILE, &limit) != 0) return;
  limit.rlim_cur = limit.rlim_max;
  ::setrlimit(RLIMIT_NOFILE, &limit);
}

}  // namespace

int run_program(const std::function<int()>& body) {
  int status = 0;
  try {
    log::start(log::Style::command, log::Level::warning);
    raise_descriptor_limit();
    status = body();
    check_call(std::fflush(stdout), "write the output");
  } catch (const std::exception& error) {
    log::write(log::Level::error, error.what());
    status = dynamic_cast<const Refusal*>(&error) != nullptr ? 2 : 1;
  }
  log::stop();
  return status;
}

}  // namespace spectrad
