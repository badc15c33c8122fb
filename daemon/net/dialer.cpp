#include "daemon/net/dialer.hpp"

#include <boost/asio/connect.hpp>

namespace spectrad {
namespace {

constexpr std::chrono::milliseconds shortest_pause{100};
constexpr std::chrono::milliseconds longest_pause{2000};
constexpr std::chrono::seconds connect_timeout{5};

}  // namespace

Dialer::Dialer(EventLoop& loop, std::string name, Address address)
    : loop_(loop),
      name_(std::move(name)),
      address_(std::move(address)),
      resolver_(loop),
      attempt_(loop),
      timer_(loop),
      pause_(shortest_pause) {}

void Dialer::start(std::function<void(Socket)> on_connection,
                   std::function<void(const std::string&)> on_pause,
                   std::vector<Descriptor> inherited) {
  on_connection_ = std::move(on_connection);
  on_pause_ = std::move(on_pause);
  inherited.empty() ? resolve() : on_connection_(adopt(loop_, std::move(inherited.front())));
}

void Dialer::redial(bool was_of_use) {
  last_failure_.clear();
  if (was_of_use) pause_ = shortest_pause;
  retry("");
}

void Dialer::close() {
  *closed_ = true;
  timer_.cancel();
  attempt_ = Socket(loop_);
}

void Dialer::resolve() {
  resolver_.async_resolve(
      address_.host, std::to_string(address_.port), Resolver::flags(),
      [this, closed = closed_](const ErrorCode& error, const Resolver::results_type& found) {
        if (*closed) return;
        error ? failed(error.message()) : connect(found);
      });
}

void Dialer::connect(const Resolver::results_type& endpoints) {
  after(connect_timeout, [this] { attempt_ = Socket(loop_); });
  asio::async_connect(
      attempt_, endpoints, [this](const ErrorCode& error, const Tcp::endpoint& reached) {
        timer_.cancel();
        if (*closed_) return;
        if (error)
          return failed(error == asio::error::operation_aborted ? "no answer" : error.message());
        // Retrying a local port for long enough ends in a socket that is connected to itself.
        if (ErrorCode ignored; attempt_.local_endpoint(ignored) == reached) {
          turn_away(attempt_);
          return failed("Connection refused");
        }
        on_connection_(std::exchange(attempt_, Socket(loop_)));
      });
}

void Dialer::failed(const std::string& why) {
  if (std::exchange(last_failure_, why) != why) {
    failures_("{}: cannot connect to {}: {}; trying until it answers", name_, address_.text(), why);
  }
  retry(why);
}

void Dialer::retry(const std::string& why) {
  on_pause_(why);
  after(std::exchange(pause_, std::min(2 * pause_, longest_pause)), [this] { resolve(); });
}

void Dialer::after(std::chrono::milliseconds delay, std::function<void()> action) {
  timer_.expires_after(delay);
  timer_.async_wait([this, action = std::move(action)](const ErrorCode& error) {
    if (!error && !*closed_) action();
  });
}

}  // namespace spectrad
