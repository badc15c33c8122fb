#include "daemon/control/control.hpp"

#include <fmt/core.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include <array>
#include <cstring>

#include "pipeline/plan/text.hpp"

namespace spectrad {
namespace {

namespace fs = std::filesystem;

// The first byte of a reply.
constexpr char accepted = '+';
constexpr char refused = '-';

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

// Empty if nothing comes in time.
std::string receive(const Descriptor& socket, long seconds) {
  const timeval patience{seconds, 0};
  ::setsockopt(socket.get(), SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof(patience));
  std::array<char, 2048> text{};
  return {text.data(), static_cast<std::size_t>(
                           std::max<Count>(0, ::recv(socket.get(), text.data(), text.size(), 0)))};
}

}  // namespace

fs::path default_control_path() {
  for (const char* variable : {"RUNTIME_DIRECTORY", "XDG_RUNTIME_DIR"}) {
    if (const char* folder = std::getenv(variable)) return fs::path(folder) / "spectrad.sock";
  }
  return fmt::format("/tmp/spectrad-{}.sock", ::geteuid());
}

ControlServer::ControlServer(fs::path path, Handler handler)
    : path_(std::move(path)), handler_(std::move(handler)), listener_(make_socket()) {
  // A daemon that was killed has left its socket behind.
  std::error_code ignored;
  if (fs::is_socket(path_, ignored) && !at_path(::connect, make_socket(), path_) &&
      errno == ECONNREFUSED) {
    fs::remove(path_, ignored);
  }
  // Linux gives the file the socket's own mode, so it is never open to others, even for a moment.
  check_call(::fchmod(listener_.get(), S_IRUSR | S_IWUSR), "restrict the control socket");
  if (!at_path(::bind, listener_, path_) || ::listen(listener_.get(), 8) != 0) {
    throw Refusal(fmt::format("cannot listen on {}: {}; \"control\" names another path",
                              printable(path_.native()), std::strerror(errno)));
  }
  thread_ = std::jthread([this](const std::stop_token& stop) {
    const std::stop_callback unblock(stop, [this] { ::shutdown(listener_.get(), SHUT_RDWR); });
    while (!stop.stop_requested()) {
      if (const Descriptor connection{::accept4(listener_.get(), nullptr, nullptr, SOCK_CLOEXEC)}) {
        answer(connection);
      } else if (!stop.stop_requested()) {
        std::this_thread::sleep_for(std::chrono::milliseconds(200));
      }
    }
  });
}

ControlServer::~ControlServer() {
  std::error_code ignored;
  fs::remove(path_, ignored);
}

void ControlServer::answer(const Descriptor& connection) const {
  std::string reply;
  try {
    reply = accepted + handler_(receive(connection, 1));
  } catch (const Refusal& refusal) {
    reply = refused + std::string(refusal.what());
  }
  ::send(connection.get(), reply.data(), reply.size(), MSG_NOSIGNAL | MSG_DONTWAIT);
}

std::string ask_daemon(const fs::path& path, const std::string& request) {
  const Descriptor socket = make_socket();
  if (!at_path(::connect, socket, path)) {
    throw std::runtime_error(fmt::format(
        "cannot reach a daemon at {}: {}; it needs \"drills: true\", and to run as this user",
        path.native(), std::strerror(errno)));
  }
  check_call(::send(socket.get(), request.data(), request.size(), MSG_NOSIGNAL), "ask the daemon");
  const std::string reply = receive(socket, 10);
  if (reply.empty()) throw std::runtime_error("the daemon gave no answer");
  if (reply.front() == refused) throw Refusal(reply.substr(1));
  return reply.substr(1);
}

}  // namespace spectrad
