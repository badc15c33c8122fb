#include "daemon/bench/sources.hpp"

#include <netinet/in.h>
#include <spectrad.h>
#include <sys/sendfile.h>
#include <sys/socket.h>

#include <cstring>
#include <future>

#include "daemon/io/framing.hpp"
#include "daemon/io/generator/generator.hpp"
#include "daemon/net/client.hpp"
#include "pipeline/link/shared_memory.hpp"

namespace spectrad {
namespace {

class FullRing final : public Recording {
 public:
  FullRing(Filler filler, Count ring_bytes) : filler_(std::move(filler)), ring_bytes_(ring_bytes) {}

  std::string name() const override { return "a full ring"; }
  std::optional<Count> size() const override { return std::nullopt; }
  void rewind() override {}

  std::optional<Count> read(std::span<std::byte> room) override {
    if (written_ >= ring_bytes_) return std::ssize(room);
    room = room.first(std::min(std::ssize(room), ring_bytes_ - written_));
    filler_(written_, room);
    written_ += std::ssize(room);
    return std::ssize(room);
  }

 private:
  Filler filler_;
  Count ring_bytes_;
  Count written_ = 0;
};

std::pair<Descriptor, Address> listen_on_loopback() {
  Descriptor listener(
      check_call(::socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0), "make a socket"));
  sockaddr_in local{.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
  socklen_t size = sizeof(local);
  check_call(::bind(listener.get(), reinterpret_cast<sockaddr*>(&local), size), "bind a socket");
  check_call(::listen(listener.get(), 1), "listen");
  check_call(::getsockname(listener.get(), reinterpret_cast<sockaddr*>(&local), &size),
             "name a socket");
  return {std::move(listener), Address{"127.0.0.1", ntohs(local.sin_port)}};
}

}  // namespace

BenchSignal::BenchSignal(const std::string& format, Count channels)
    : layout{find_sample_format(format).value_or(SampleFormat{}), channels},
      bytes(2 * MiB - 2 * MiB % layout.bytes_of(period)) {
  make_generator({.tones = {{frequency, amplitude}}, .noise = noise}, layout)->read(bytes);
}

Filler BenchSignal::repeated() const {
  return [this](Count offset, std::span<std::byte> room) {
    for (Count from = offset % std::ssize(bytes); !room.empty(); from = 0) {
      const Count count = std::min(std::ssize(room), std::ssize(bytes) - from);
      std::memcpy(room.data(), bytes.data() + from, count);
      room = room.subspan(count);
    }
  };
}

std::shared_ptr<Recording> make_full_ring(Filler filler, Count ring_bytes) {
  return std::make_shared<FullRing>(std::move(filler), ring_bytes);
}

std::jthread produce(const BenchSignal& signal, const std::string& socket, BenchPulse pulse) {
  spectrad_producer opened{};
  check_call(spectrad_open(&opened, socket.c_str()), "open the daemon's ring");
  return std::jthread([&signal, producer = opened, pulse = std::move(pulse)]() mutable {
    const Count piece = std::ssize(signal.bytes);
    for (Count written = 0; void* room = spectrad_reserve(&producer, signal.samples(), 1);
         written += piece) {
      const Count pulse_at = round_down(signal.layout.bytes_of(pulse.after), piece);
      const bool has_old_pulse =
          !pulse.bytes.empty() &&
          written == pulse_at + round_down(producer.stream.ring_bytes, piece);
      if (written < producer.stream.ring_bytes || has_old_pulse)
        std::memcpy(room, signal.bytes.data(), piece);
      if (written == pulse_at) std::ranges::copy(pulse.bytes, static_cast<std::byte*>(room));
      if (spectrad_commit(&producer, signal.samples()) < 0) break;
    }
    spectrad_close(&producer);
  });
}

std::jthread flood(const BenchSignal& signal, const Address& address, bool uses_sendfile,
                   std::atomic<Count>* pieces) {
  return std::jthread(
      [&signal, uses_sendfile, pieces, client = Client(address)](const std::stop_token& stop) {
        const std::stop_callback unblock(stop,
                                         [&client] { ::shutdown(client.descriptor(), SHUT_RDWR); });
        const Count samples = signal.samples() * (uses_sendfile ? 2 : 1);
        const Count bytes = signal.layout.bytes_of(samples);
        const SharedMemory piece = SharedMemory::create("spectrad-piece", bytes);
        signal.repeated()(0, piece.bytes());
        try {
          while (true) {
            if (pieces != nullptr) {
              const framing::Data data{{(*pieces)++ * samples, samples}};
              const std::string line = framing::line(framing::Header{data, bytes});
              client.send(std::as_bytes(std::span(line)));
            }
            if (!uses_sendfile) client.send(signal.bytes);
            for (off_t sent = 0; uses_sendfile && sent < bytes;) {
              if (::sendfile(client.descriptor(), piece.file().get(), &sent, bytes - sent) < 0)
                return;
            }
          }
        } catch (const ConnectionError&) {
          return;  // One side has closed, which is how this ends.
        }
      });
}

double measure_bare_recv(const BenchSignal& signal, Count ring_bytes, Count connections,
                         bool uses_sendfile, Seconds duration) {
  const SharedMemory ring = SharedMemory::create("spectrad-ceiling", ring_bytes);
  ring.take_pages();
  const auto [listener, address] = listen_on_loopback();
  std::vector<std::jthread> senders;
  std::vector<Descriptor> sockets;
  for (Count index = 0; index < connections; ++index) {
    senders.push_back(flood(signal, address, uses_sendfile));
    sockets.emplace_back(
        check_call(::accept4(listener.get(), nullptr, nullptr, SOCK_CLOEXEC), "accept"));
  }

  const Count share = ring_bytes / connections;
  const auto receive = [&](Count index, Seconds span, Count read_bytes, int flags) {
    Count position = 0;
    const Instant start = Clock::now();
    while (Clock::now() - start < span) {
      const Count offset = position % share;
      const Count bytes = ::recv(sockets[index].get(), ring.data() + index * share + offset,
                                 std::min(read_bytes, share - offset), flags);
      if (bytes < 0 && errno != EAGAIN) throw_errno("receive");
      position += std::max<Count>(bytes, 0);
    }
    return static_cast<double>(position) / Seconds(Clock::now() - start).count();
  };
  const auto receive_for = [&](Seconds span, Count read_bytes, int flags) {
    std::vector<std::future<double>> rates(connections);
    for (Count index = 0; index < connections; ++index)
      rates[index] = std::async(std::launch::async, receive, index, span, read_bytes, flags);
    double sum = 0;
    for (std::future<double>& rate : rates) sum += rate.get();
    return sum;
  };
  receive_for(duration / 4, MiB, 0);
  // Which way is fastest differs between machines, and a ceiling has to be the fastest.
  return std::max({receive_for(duration / 2, 256 * KiB, 0), receive_for(duration / 2, 2 * MiB, 0),
                   receive_for(duration / 2, 2 * MiB, MSG_DONTWAIT)});
}

Seconds time_on(clockid_t clock) {
  timespec time{};
  ::clock_gettime(clock, &time);
  return std::chrono::seconds(time.tv_sec) + std::chrono::nanoseconds(time.tv_nsec);
}

}  // namespace spectrad
