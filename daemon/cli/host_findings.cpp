// The part of `spectrad doctor` that looks at the operating system.
#include <fmt/core.h>
#include <sys/resource.h>
#include <sys/socket.h>

#include "daemon/cli/findings.hpp"
#include "daemon/engine/host_memory.hpp"
#include "daemon/net/ports.hpp"
#include "pipeline/base/text.hpp"
#include "pipeline/link/cache.hpp"

namespace spectrad {
namespace {

Finding examine_memory() {
  const Count available = available_host_memory();
  const bool is_confined = room_in_cgroups() < available + available / 100;
  const std::string fact = fmt::format("{} is available{}", format_bytes(available),
                                       is_confined ? ", within the limit of this cgroup" : "");
  if (available >= 1 * GiB) return {Verdict::ok, "memory", fact};
  return {Verdict::note, "memory", fact,
          fmt::format("a fast stream takes 256 MiB or more. Give it a smaller buffer, or {}",
                      is_confined ? "raise MemoryMax in the unit, or the container's limit"
                                  : "free some memory")};
}

std::optional<Count> limit_of(decltype(RLIMIT_AS) resource) {
  rlimit limit{};
  check_call(::getrlimit(resource, &limit), "read a limit");
  if (limit.rlim_cur == RLIM_INFINITY) return std::nullopt;
  return static_cast<Count>(limit.rlim_cur);
}

void examine_limits(std::vector<Finding>& findings) {
  const std::size_t before = findings.size();
  if (const auto bytes = limit_of(RLIMIT_AS)) {
    findings.push_back({Verdict::note, "limits",
                        "virtual memory is limited to " + format_bytes(*bytes),
                        "rings are mapped twice, and CUDA reserves many GiB that it never uses. "
                        "Run \"ulimit -v unlimited\""});
  }
  if (const auto bytes = limit_of(RLIMIT_FSIZE)) {
    findings.push_back({Verdict::note, "limits", "files are limited to " + format_bytes(*bytes),
                        "that limits a ring too, which is a file in memory. Run \"ulimit -f "
                        "unlimited\""});
  }
  if (const auto files = limit_of(RLIMIT_NOFILE); files && *files < 8192) {
    findings.push_back({Verdict::note, "limits", fmt::format("only {} files can be open", *files),
                        "for hundreds of streams or readers, raise LimitNOFILE in the unit, or "
                        "\"ulimit -Hn\""});
  }
  if (findings.size() == before)
    findings.push_back({Verdict::ok, "limits", "none on virtual memory or on files is in the way"});
}

// A service has no privileges, so this asks without them, even as root.
Finding examine_socket_buffers() {
  const Port port{
      Descriptor(check_call(::socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0), "make a socket"))};
  const int wanted = Port::wanted_buffer_bytes;
  ::setsockopt(port.socket.get(), SOL_SOCKET, SO_RCVBUF, &wanted, sizeof(wanted));
  const std::string fact = "a UDP socket can buffer " + format_bytes(port.buffer_bytes());
  if (port.buffer_bytes() >= wanted) return {Verdict::ok, "sockets", fact};
  return {Verdict::note, "sockets", fact,
          fmt::format("for VITA 49, SPEAD or VDIF, run \"sysctl -w net.core.rmem_max={}\", and "
                      "keep that in /etc/sysctl.d",
                      wanted)};
}

Finding examine_cache() {
  if (has_cache()) return {Verdict::ok, "cache", cache_folder()};
  return {Verdict::note, "cache",
          "there is no folder for it, so every start compiles and plans again",
          "set XDG_CACHE_HOME or CACHE_DIRECTORY to a folder that this user can write"};
}

}  // namespace

std::vector<Finding> examine_host() {
  std::vector findings{examine_memory()};
  examine_limits(findings);
  findings.push_back(examine_socket_buffers());
  findings.push_back(examine_cache());
  return findings;
}

}  // namespace spectrad
