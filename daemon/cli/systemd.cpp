#include "daemon/cli/systemd.hpp"

#include <sys/socket.h>
#include <systemd/sd-daemon.h>

#include "daemon/log/log.hpp"
#include "pipeline/base/text.hpp"

namespace spectrad::systemd {
namespace {

// Messages are queued, and the store is right only once they have been read.
void wait_until_heard() {
  ::sd_notify_barrier(0, 5'000'000);
}

}  // namespace

void notify(const std::string& state) {
  ::sd_notify(0, state.c_str());
}

void show_status(const std::string& text) {
  notify("STATUS=" + printable(text).substr(0, 1000));
}

void ask_for_patience() {
  notify("EXTEND_TIMEOUT_USEC=90000000");
}

std::optional<Duration> watchdog_timeout() {
  std::uint64_t microseconds = 0;
  if (::sd_watchdog_enabled(0, &microseconds) <= 0) return std::nullopt;
  return std::chrono::microseconds(microseconds);
}

Inheritance::Inheritance() {
  char** names = nullptr;
  const int count = ::sd_listen_fds_with_names(1, &names);
  NamedDescriptors stored;
  std::vector<Descriptor> activated;
  for (int index = 0; index < count; ++index) {
    const std::string name = names[index];
    std::free(names[index]);
    Descriptor descriptor(SD_LISTEN_FDS_START + index);
    if (name.starts_with(handover_prefix)) {
      stored[stored_.emplace_back(name)] = std::move(descriptor);
    } else if (::sd_is_socket_inet(descriptor.get(), AF_UNSPEC, SOCK_STREAM, 1, 0) > 0) {
      activated.push_back(std::move(descriptor));
    } else {
      log::warning("systemd passed {}, which is not a listening TCP socket", in_quotes(name));
    }
  }
  std::free(names);
  handover_ = unpack(std::move(stored));
  handover_.activated = std::move(activated);
}

Handover Inheritance::take() {
  return std::move(handover_);
}

void Inheritance::empty_store() const {
  for (const std::string& name : stored_) notify("FDSTOREREMOVE=1\nFDNAME=" + name);
  if (!stored_.empty()) wait_until_heard();
}

bool has_store() {
  return std::getenv("NOTIFY_SOCKET") != nullptr;
}

void store(Handover handover) {
  for (const auto& [name, descriptor] : pack(std::move(handover))) {
    // Without FDPOLL=0, a sender that hangs up meanwhile would take its unread samples with it.
    const std::string message = "FDSTORE=1\nFDPOLL=0\nFDNAME=" + name;
    const int number = descriptor.get();
    if (const int sent = ::sd_pid_notify_with_fds(0, 0, message.c_str(), &number, 1); sent < 0) {
      throw std::system_error(-sent, std::generic_category(),
                              "cannot leave the connections with systemd");
    }
  }
  wait_until_heard();
}

}  // namespace spectrad::systemd
