#include "daemon/control/control.hpp"

#include <fmt/core.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cstring>
#include <vector>

#include "pipeline/base/text.hpp"

namespace spectrad {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t longest_message = 64 * KiB;

// The first byte of a reply.
constexpr char accepted = '+';
constexpr char refused = '-';

// Empty if nothing comes in time. 0 seconds is no limit: a reload takes what its workers take.
std::string receive(const Descriptor& socket, long seconds) {
  const timeval patience{seconds, 0};
  ::setsockopt(socket.get(), SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof(patience));
  std::vector<char> text(longest_message);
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

ControlServer::ControlServer(fs::path path, Handler handler) try
    : handler_(std::move(handler)), listener_(std::move(path), S_IRUSR | S_IWUSR) {
} catch (const Refusal& refusal) {
  throw Refusal(fmt::format("{}; \"control\" names another path", refusal.what()));
}

void ControlServer::start() {
  thread_ = std::jthread([this](const std::stop_token& stop) {
    const std::stop_callback unblock(stop,
                                     [this] { ::shutdown(listener_.descriptor(), SHUT_RDWR); });
    while (!stop.stop_requested()) {
      if (const Descriptor connection = listener_.accept()) {
        answer(connection);
      } else if (!stop.stop_requested()) {
        std::this_thread::sleep_for(std::chrono::milliseconds(200));
      }
    }
  });
}

void ControlServer::answer(const Descriptor& connection) const {
  std::string reply;
  try {
    reply = accepted + handler_(receive(connection, 1));
  } catch (const std::exception& error) {
    reply = refused + std::string(error.what());
  }
  ::send(connection.get(), reply.data(), reply.size(), MSG_NOSIGNAL | MSG_DONTWAIT);
}

std::string ask_daemon(const fs::path& path, const std::string& request) {
  if (request.size() > longest_message)
    throw Refusal(
        fmt::format("the request is longer than the limit of {}", format_bytes(longest_message)));
  const Descriptor socket = connect_locally(path);
  if (!socket) {
    throw std::runtime_error(
        fmt::format("cannot reach a daemon at {}: {}; it needs \"drills: true\" or \"control\", "
                    "and to run as this user",
                    path.native(), std::strerror(errno)));
  }
  check_call(::send(socket.get(), request.data(), request.size(), MSG_NOSIGNAL), "ask the daemon");
  const std::string reply = receive(socket, 0);
  if (reply.empty()) throw std::runtime_error("the daemon gave no answer");
  if (reply.front() == refused) throw Refusal(reply.substr(1));
  return reply.substr(1);
}

}  // namespace spectrad
