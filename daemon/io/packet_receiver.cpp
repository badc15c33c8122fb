#include "daemon/io/packet_receiver.hpp"

#include <fmt/format.h>

#include <boost/asio/ip/udp.hpp>
#include <cstring>

#include "pipeline/base/text.hpp"

namespace spectrad {

Address sender_of(const Datagrams& datagrams) {
  boost::asio::ip::udp::endpoint peer;
  std::memcpy(peer.data(), &datagrams.peer, peer.capacity());
  return {peer.address().to_string(), peer.port()};
}

PacketReceiver::PacketReceiver(const InputContext& context, const PacketSettings& settings)
    : stream_(context.stream),
      signal_(context.config.signal),
      ports_(settings.open(context)),
      threads_(settings.threads),
      ring_(context.ring),
      access_(std::make_shared<Access>(context.config.access)) {}

std::string PacketReceiver::location() const {
  std::vector<std::string> addresses;
  addresses.reserve(ports_.size());
  for (const auto& port : ports_) addresses.push_back(port->address.text());
  return fmt::to_string(fmt::join(addresses, ", "));
}

std::string PacketReceiver::key() const {
  std::string key;
  for (const auto& port : ports_) key += port->key;
  return key;
}

void PacketReceiver::restrict_to(const Access& access) {
  const std::scoped_lock lock(mutex_);
  access_ = std::make_shared<Access>(access);
}

void PacketReceiver::start() {
  warn_of_small_buffer(*ports_.front());
  caught_up_ = Clock::now();
  for (Count index = 0; index < threads_ * std::ssize(ports_); ++index) {
    readers_.emplace_back(ports_[index / threads_], [this](std::vector<Datagrams> more) {
      std::unique_lock lock(mutex_);
      std::ranges::move(more, std::back_inserter(waiting_));
      lock.unlock();
      changed_.notify_one();
    });
  }
}

// The buffer has to hold what arrives while the reader's thread is not running.
void PacketReceiver::warn_of_small_buffer(const Port& port) const {
  constexpr double longest_pause_seconds = 0.05;
  const double for_pause = longest_pause_seconds * signal_.sample_rate *
                           signal_.layout.bytes_per_sample() / static_cast<double>(ports_.size());
  const auto needed =
      signal_.sample_rate.is_known()
          ? static_cast<Count>(std::min<double>(for_pause, Port::wanted_buffer_bytes))
          : 4 * MiB;
  if (port.buffer_bytes() >= needed) return;
  log::warning(
      "{}: the socket's buffer is only {}, so a fast stream will lose packets; run \"sysctl -w "
      "net.core.rmem_max={}\", and stop and start spectrad",
      stream_, format_bytes(port.buffer_bytes()), Port::wanted_buffer_bytes);
}

std::vector<Datagrams> PacketReceiver::take(Duration patience) {
  std::unique_lock lock(mutex_);
  if (waiting_.empty()) changed_.wait_for(lock, patience);
  lock.unlock();
  Instant earliest = never;
  for (SocketReader& reader : readers_) earliest = std::min(earliest, reader.caught_up());
  caught_up_ = std::max(caught_up_, earliest);

  lock.lock();
  std::vector<Datagrams> all = std::exchange(waiting_, {});
  const std::shared_ptr<const Access> access = access_;
  lock.unlock();
  if (!access->allow.empty())
    std::erase_if(all, [&](const Datagrams& some) { return turns_away(some, *access); });
  for (std::size_t index = 1; index < all.size(); ++index)
    all[index - 1].next_bytes = all[index].bytes;
  if (Clock::now() - drops_counted_ > std::chrono::milliseconds(40)) count_drops();
  return all;
}

bool PacketReceiver::turns_away(const Datagrams& datagrams, const Access& access) {
  const std::string host = sender_of(datagrams).host;
  if (access.allows(parse_ip(host.substr(0, host.find('%'))).value_or(IpAddress{}))) return false;
  const std::string story = fmt::format("passed over packets from {}, which is not allowed", host);
  warnings_("{}: {}", stream_, story);
  ring_.pass_over(std::ssize(datagrams.bytes), story);
  return true;
}

void PacketReceiver::count_drops() {
  drops_counted_ = Clock::now();
  for (const auto& port : ports_) {
    const Count dropped = port->take_drops();
    if (dropped == 0) continue;
    ring_.report_dropped_packets(dropped);
    warnings_("{}: the kernel dropped {} for {}, whose buffer of {} was full", stream_,
              plural(dropped, "packet"), port->address.text(), format_bytes(port->buffer_bytes()));
  }
}

bool PacketReceiver::is_short_of_memory() const {
  return std::ranges::any_of(readers_, &SocketReader::is_short_of_memory);
}

void PacketReceiver::finish() {
  for (SocketReader& reader : readers_) reader.finish();
}

bool PacketReceiver::has_finished() {
  if (!std::ranges::all_of(readers_, &SocketReader::has_finished)) return false;
  const std::scoped_lock lock(mutex_);
  return waiting_.empty();
}

}  // namespace spectrad
