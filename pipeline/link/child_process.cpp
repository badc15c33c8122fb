#include "pipeline/link/child_process.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstring>
#include <system_error>
#include <thread>

#include "pipeline/base/text.hpp"

namespace spectrad {
namespace {

std::vector<char*> pointers_to(std::vector<std::string>& texts) {
  std::vector<char*> pointers;
  pointers.reserve(texts.size() + 1);
  for (std::string& text : texts) pointers.push_back(text.data());
  pointers.push_back(nullptr);
  return pointers;
}

std::vector<std::string> environment_of(const Command& command) {
  std::vector<std::string> entries;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string name(*entry, std::strcspn(*entry, "="));
    if (!command.environment.contains(name)) entries.emplace_back(*entry);
  }
  for (const auto& [name, value] : command.environment) {
    entries.push_back(fmt::format("{}={}", name, value));
  }
  return entries;
}

std::string text_in(const Descriptor& file) {
  std::string result(256 * KiB, '\0');
  result.resize(
      check_call(::pread(file.get(), result.data(), result.size(), 0), "read a program's output"));
  if (result.ends_with('\n')) result.pop_back();
  return result;
}

}  // namespace

ChildProcess::ChildProcess(const Command& command, const std::map<int, int>& passed) {
  posix_spawn_file_actions_t actions;
  ::posix_spawn_file_actions_init(&actions);
  int first_closed = STDERR_FILENO + 1;
  std::vector<Descriptor>
      moved;  // Above the numbers that the child gets, which may be in use here.
  for (const auto& [theirs, ours] : passed) {
    moved.emplace_back(::fcntl(ours, F_DUPFD_CLOEXEC, passed.rbegin()->first + 1));
    ::posix_spawn_file_actions_adddup2(&actions, moved.back().get(), theirs);
    first_closed = std::max(first_closed, theirs + 1);
  }
  ::posix_spawn_file_actions_addclosefrom_np(&actions, first_closed);

  // In a group of its own it misses the terminal's Ctrl-C, and can finish the daemon's last work.
  posix_spawnattr_t attributes;
  ::posix_spawnattr_init(&attributes);
  sigset_t none;
  ::sigemptyset(&none);
  ::posix_spawnattr_setsigmask(&attributes, &none);
  ::posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP | POSIX_SPAWN_SETSIGMASK);

  std::vector<std::string> arguments = command.arguments;
  std::vector<std::string> environment = environment_of(command);
  const int error = ::posix_spawnp(&pid_, arguments.front().c_str(), &actions, &attributes,
                                   pointers_to(arguments).data(), pointers_to(environment).data());
  ::posix_spawnattr_destroy(&attributes);
  ::posix_spawn_file_actions_destroy(&actions);
  if (error != 0) {
    throw std::system_error(error, std::generic_category(), "cannot run " + arguments.front());
  }
}

ChildProcess::~ChildProcess() {
  kill();
}

void ChildProcess::kill() const {
  // Until it is reaped, its id cannot be another process's.
  if (!status_) ::kill(pid_, SIGKILL);
}

bool ChildProcess::ended() {
  int status = 0;
  if (!status_ && ::waitpid(pid_, &status, WNOHANG) != 0) status_ = status;
  return status_.has_value();
}

bool ChildProcess::ended_by(Instant deadline) {
  while (!ended() && Clock::now() < deadline) {
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
  return ended();
}

std::string ChildProcess::fate() const {
  if (!status_) return "is still running";
  if (WIFEXITED(*status_)) return fmt::format("exited with status {}", WEXITSTATUS(*status_));
  const char* name = ::sigabbrev_np(WTERMSIG(*status_));
  return name != nullptr ? fmt::format("was ended by SIG{}", name) : "was ended by a signal";
}

std::filesystem::path program_beside_this_one(std::string_view name) {
  return std::filesystem::read_symlink("/proc/self/exe").replace_filename(name);
}

std::string output_of(const Command& command, Duration timeout, std::map<int, int> passed) {
  const Descriptor output = memory_file("output");
  const Descriptor errors = memory_file("errors");
  passed.insert({{STDOUT_FILENO, output.get()}, {STDERR_FILENO, errors.get()}});
  ChildProcess child(command, passed);
  const std::string& program = command.arguments.front();
  if (!child.ended_by(Clock::now() + timeout)) {
    throw std::runtime_error(
        fmt::format("{} gave no answer in {}", program, format_duration(timeout)));
  }
  if (child.succeeded()) return text_in(output);
  const std::string complaint = text_in(errors);
  throw std::runtime_error(complaint.empty() ? program + " " + child.fate() : complaint);
}

}  // namespace spectrad
