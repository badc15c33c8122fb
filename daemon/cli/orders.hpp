// What the daemon is asked through its control socket: drills, changes of parameters, and
// reloads whose outcome is awaited.
#pragma once

#include <future>

#include "daemon/control/control.hpp"
#include "daemon/service/service.hpp"

namespace spectrad {

// The request as it goes through the socket.
std::string to_order(const SetRequest& request);

// For the daemon's main thread.
class Orders {
 public:
  explicit Orders(Service& service) : service_(service) {}
  ~Orders();

  // The socket that the configuration asks for: the present one, another, or null. Throws Refusal.
  std::shared_ptr<ControlServer> server_for(const Config& config);
  void use(std::shared_ptr<ControlServer> server);
  const std::shared_ptr<ControlServer>& server() const { return server_; }

  // Those that have asked so far, each of which also sends a SIGHUP. Each is to be given the
  // refusal, or an empty text.
  std::vector<std::promise<std::string>> take_reloads();

 private:
  std::string obey(const std::string& request);
  std::string await_reload();

  Service& service_;
  std::mutex mutex_;
  std::vector<std::promise<std::string>> reloads_;
  bool closed_ = false;
  std::shared_ptr<ControlServer> server_;
};

}  // namespace spectrad
