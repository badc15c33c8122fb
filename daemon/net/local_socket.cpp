#include "daemon/net/local_socket.hpp"

#include <fmt/core.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>

#include <cstring>

#include "pipeline/base/text.hpp"

namespace spectrad {
namespace {

namespace fs = std::filesystem;

Descriptor make_socket() {
  return Descriptor(
      check_call(::socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0), "make a socket"));
}

// `call` is bind or connect.
template <class Call>
bool at_path(Call call, const Descriptor& socket, const fs::path& path) {
  sockaddr_un address{.sun_family = AF_UNIX};
  if (path.native().size() >= sizeof(address.sun_path)) {
    throw Refusal(fmt::format("the socket's path {} is past the limit of {} bytes",
                              in_quotes(path.native()), sizeof(address.sun_path) - 1));
  }
  path.native().copy(address.sun_path, path.native().size());
  return call(socket.get(), reinterpret_cast<const sockaddr*>(&address), sizeof(address)) == 0;
}

}  // namespace

Descriptor connect_locally(const fs::path& path) {
  Descriptor socket = make_socket();
  return at_path(::connect, socket, path) ? std::move(socket) : Descriptor();
}

pid_t process_at(const Descriptor& socket) {
  ucred peer{};
  socklen_t size = sizeof(peer);
  ::getsockopt(socket.get(), SOL_SOCKET, SO_PEERCRED, &peer, &size);
  return peer.pid;
}

LocalListener::LocalListener(fs::path path, mode_t permissions)
    : path_(std::move(path)), socket_(make_socket()) {
  // A daemon that was killed has left its socket behind.
  std::error_code ignored;
  if (fs::is_socket(path_, ignored) && !connect_locally(path_) && errno == ECONNREFUSED)
    fs::remove(path_, ignored);
  // Linux gives the file the socket's own mode, so it is never open to others, even for a moment.
  check_call(::fchmod(socket_.get(), permissions), "restrict a socket");
  if (!at_path(::bind, socket_, path_) || ::chmod(path_.c_str(), permissions) != 0 ||
      ::listen(socket_.get(), 8) != 0) {
    throw Refusal(
        fmt::format("cannot listen on {}: {}", printable(path_.native()), std::strerror(errno)));
  }
}

LocalListener::~LocalListener() {
  std::error_code ignored;
  fs::remove(path_, ignored);
}

Descriptor LocalListener::accept() const {
  return Descriptor(::accept4(socket_.get(), nullptr, nullptr, SOCK_CLOEXEC));
}

}  // namespace spectrad
