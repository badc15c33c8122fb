// The control socket: one request and one reply on a Unix socket that only its owner can use.
#pragma once

#include <filesystem>
#include <functional>
#include <string>
#include <thread>

#include "daemon/net/local_socket.hpp"

namespace spectrad {

// In the service's or the user's runtime folder, or else in /tmp under the user's id.
std::filesystem::path default_control_path();

class ControlServer {
 public:
  // Returns the reply, or throws Refusal. Called on the server's own thread.
  using Handler = std::function<std::string(const std::string& request)>;

  // Throws Refusal if the path cannot be had.
  ControlServer(std::filesystem::path path, Handler handler);

  void start();  // Until then, those who ask wait.

  const std::filesystem::path& path() const { return listener_.path(); }

 private:
  void answer(const Descriptor& connection) const;

  Handler handler_;
  LocalListener listener_;
  std::jthread thread_;
};

// Throws the daemon's Refusal as its own.
std::string ask_daemon(const std::filesystem::path& path, const std::string& request);

}  // namespace spectrad
