#include "daemon/cli/orders.hpp"

#include <unistd.h>

#include <csignal>
#include <sstream>

#include "pipeline/base/text.hpp"

namespace spectrad {
namespace {

constexpr const char* closing = "the daemon is closing this socket";

// The parts of a `set` each end with a zero byte, which no argument of a program can hold.
const std::string set_prefix("set\0", 4);

SetRequest read_set_order(const std::string& order) {
  std::vector<std::string> parts;
  std::istringstream text(order);
  for (std::string part; std::getline(text, part, '\0');) parts.push_back(part);
  if (parts.size() < 5) throw Refusal("a set needs a folder, a sample, a target and a value");
  return {parts[3], {parts.begin() + 4, parts.end()}, parts[2], parts[1]};
}

}  // namespace

std::string to_order(const SetRequest& request) {
  std::string order =
      set_prefix + request.folder.native() + '\0' + request.at + '\0' + request.target + '\0';
  for (const std::string& assignment : request.assignments) order += assignment + '\0';
  return order;
}

Orders::~Orders() {
  use(nullptr);
}

// A server ends only when its thread has been answered.
void Orders::use(std::shared_ptr<ControlServer> server) {
  if (server == server_) return;
  std::unique_lock lock(mutex_);
  closed_ = true;
  for (std::promise<std::string>& reload : std::exchange(reloads_, {})) reload.set_value(closing);
  lock.unlock();
  server_ = std::move(server);
  lock.lock();
  closed_ = false;
  if (server_) server_->start();
}

std::shared_ptr<ControlServer> Orders::server_for(const Config& config) {
  if (!config.drills && !config.control) return nullptr;
  const std::filesystem::path path = config.control.value_or(default_control_path());
  if (server_ && server_->path() == path) return server_;
  return at(config.control_place, [&] {
    return std::make_shared<ControlServer>(
        path, [this](const std::string& request) { return obey(request); });
  });
}

std::vector<std::promise<std::string>> Orders::take_reloads() {
  const std::scoped_lock lock(mutex_);
  return std::exchange(reloads_, {});
}

// "reload", "drain DEVICE", "undrain DEVICE", "drill FAULT DEVICE", or what `to_order` makes.
std::string Orders::obey(const std::string& request) {
  if (request == "reload") return await_reload();
  const std::string argument = request.substr(request.find(' ') + 1);
  if (request.starts_with("drain ")) return service_.devices().drain(argument);
  if (request.starts_with("undrain ")) return service_.devices().undrain(argument);
  if (request.starts_with(set_prefix))
    return fmt::format("set from sample {}", service_.set(read_set_order(request)));
  for (std::size_t index = 0; index < fault_names.size(); ++index) {
    const std::string prefix = fmt::format("drill {} ", fault_names.at(index));
    if (!request.starts_with(prefix)) continue;
    if (!service_.deployment()->config.drills)
      throw Refusal("the daemon's configuration needs \"drills: true\"");
    const std::string device = request.substr(prefix.size());
    service_.engine().drill(device, static_cast<Fault>(index));
    return fmt::format("{}: rehearsing {}; the log and the health tell what follows", device,
                       fault_names.at(index));
  }
  throw Refusal("unknown request " + in_quotes(request));
}

std::string Orders::await_reload() {
  std::unique_lock lock(mutex_);
  if (closed_) throw Refusal(closing);
  std::future<std::string> outcome = reloads_.emplace_back().get_future();
  lock.unlock();
  ::kill(::getpid(), SIGHUP);
  const std::string refusal = outcome.get();
  if (!refusal.empty()) throw Refusal(refusal);
  return "reloaded";
}

}  // namespace spectrad
