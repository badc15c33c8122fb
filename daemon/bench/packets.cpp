#include "daemon/bench/packets.hpp"

#include <arpa/inet.h>
#include <netinet/udp.h>
#include <poll.h>

#include <boost/endian/conversion.hpp>

#include "daemon/net/ports.hpp"

namespace spectrad {
namespace {

using namespace std::chrono_literals;

// A data packet with a stream id, and a count of samples for its time.
constexpr Count header_bytes = 16;
constexpr std::uint32_t header_flags = 1U << 28U | 3U << 20U;

constexpr Count most_burst_bytes = 65507;  // Of one call, which the kernel cuts into packets.

void receive_bare(const Port& port, Count packet_bytes, bool naps, std::atomic<Count>& received,
                  const std::stop_token& stop) {
  constexpr Count at_once = 32;
  const int on = 1;
  check_call(::setsockopt(port.socket.get(), SOL_UDP, UDP_GRO, &on, sizeof(on)), "ask for GRO");
  std::vector<std::byte> memory(at_once * 64 * KiB);
  std::array<iovec, at_once> rooms{};
  std::array<mmsghdr, at_once> messages{};
  for (Count index = 0; index < at_once; ++index) {
    rooms.at(index) = {&memory[index * 64 * KiB], 64 * KiB};
    messages.at(index).msg_hdr = {.msg_iov = &rooms.at(index), .msg_iovlen = 1};
  }
  while (!stop.stop_requested()) {
    const int count =
        ::recvmmsg(port.socket.get(), messages.data(), at_once, MSG_DONTWAIT, nullptr);
    if (pollfd watched{port.socket.get(), POLLIN, 0}; count <= 0 && !naps) ::poll(&watched, 1, 10);
    if (count < at_once && naps) std::this_thread::sleep_for(100us);
    Count packets = 0;
    for (int index = 0; index < count; ++index)
      packets += messages.at(index).msg_len / (header_bytes + packet_bytes);
    received += packets * packet_bytes;
  }
}

double bare_rate(const BenchSignal& signal, Count sockets, Count packet_bytes, bool naps,
                 Seconds duration) {
  std::atomic<Count> received = 0;
  std::vector<Address> addresses;
  std::vector<std::jthread> loops;
  for (Count index = 0; index < sockets; ++index) {
    const std::shared_ptr<const Port> port = Ports().open_datagrams({"127.0.0.1", 0}, "");
    addresses.push_back(port->address);
    loops.emplace_back([port, packet_bytes, naps, &received](const std::stop_token& stop) {
      receive_bare(*port, packet_bytes, naps, received, stop);
    });
  }
  std::this_thread::sleep_for(10ms);  // Until they have asked for GRO.
  const PacketFlood flood(signal, addresses, packet_bytes, [&received] { return received.load(); });
  std::this_thread::sleep_for(duration / 4);
  const auto [before, start] = std::pair(received.load(), Clock::now());
  std::this_thread::sleep_for(duration);
  return static_cast<double>(received - before) / Seconds(Clock::now() - start).count();
}

}  // namespace

PacketFlood::PacketFlood(const BenchSignal& signal, const std::vector<Address>& addresses,
                         Count packet_bytes, std::function<Count()> received) {
  // All of it may go to one socket. Less than three bursts would stall.
  const Count window = std::max(
      3 * most_burst_bytes, Ports().open_datagrams({"127.0.0.1", 0}, "")->buffer_bytes() * 3 / 4);
  threads_.emplace_back([this, window, ask = std::move(received)](const std::stop_token& stop) {
    for (; !stop.stop_requested(); std::this_thread::sleep_for(200us))
      allowed_bytes_ = ask() + window;
  });
  for (const Address& address : addresses) {
    threads_.emplace_back([this, &signal, address, packet_bytes](const std::stop_token& stop) {
      send(signal, address, packet_bytes, stop);
    });
  }
}

void PacketFlood::send(const BenchSignal& signal, const Address& address, Count packet_bytes,
                       const std::stop_token& stop) {
  const Descriptor socket(
      check_call(::socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0), "make a socket"));
  const sockaddr_in peer{AF_INET, htons(address.port), {htonl(INADDR_LOOPBACK)}};
  check_call(::connect(socket.get(), reinterpret_cast<const sockaddr*>(&peer), sizeof(peer)),
             "connect");
  const auto size = static_cast<int>(header_bytes + packet_bytes);
  check_call(::setsockopt(socket.get(), SOL_UDP, UDP_SEGMENT, &size, sizeof(size)), "ask for GSO");
  const Count packets = most_burst_bytes / size;
  std::vector<unsigned char> burst(packets * size);
  for (Count index = 0; index < packets; ++index) {
    signal.repeated()(index * packet_bytes, std::as_writable_bytes(std::span(burst).subspan(
                                                index * size + header_bytes, packet_bytes)));
  }
  while (!stop.stop_requested()) {
    if ((bursts_ + 1) * packets * packet_bytes > allowed_bytes_) {
      std::this_thread::sleep_for(100us);
      continue;
    }
    const Count first = bursts_++ * packets;
    for (Count index = 0; index < packets; ++index) {
      unsigned char* header = &burst[index * size];
      boost::endian::store_big_u32(header, header_flags | (first + index) % 16 << 16U | size / 4);
      boost::endian::store_big_u64(header + 8,
                                   signal.layout.samples_in((first + index) * packet_bytes));
    }
    ::send(socket.get(), burst.data(), burst.size(), 0);
  }
}

double measure_bare_packets(const BenchSignal& signal, Count sockets, Count packet_bytes,
                            Seconds duration) {
  // Which way to wait is faster differs between machines, and a ceiling has to be the fastest.
  return std::max(bare_rate(signal, sockets, packet_bytes, false, duration / 2),
                  bare_rate(signal, sockets, packet_bytes, true, duration / 2));
}

}  // namespace spectrad
