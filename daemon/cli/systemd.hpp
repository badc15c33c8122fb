// What the daemon and systemd say to each other. Without systemd, none of it does anything.
#pragma once

#include "daemon/service/handover.hpp"

namespace spectrad::systemd {

void notify(const std::string& state);
void show_status(const std::string& text);

// Asks for another minute before a time-out or the watchdog strikes.
void ask_for_patience();

std::optional<Duration> watchdog_timeout();

// What the last process has left in the descriptor store, and the sockets of socket units.
class Inheritance {
 public:
  Inheritance();

  const Handover& handover() const { return handover_; }
  Handover take();

  // From then on the connections are this process's alone, and close when it closes them.
  void empty_store() const;

 private:
  Handover handover_;
  std::vector<std::string> stored_;
};

bool has_store();
void store(Handover handover);

}  // namespace spectrad::systemd
