#include "daemon/output/listen_output.hpp"

#include <algorithm>
#include <atomic>
#include <boost/asio/write.hpp>

#include "daemon/net/tcp.hpp"
#include "daemon/output/backlog.hpp"
#include "daemon/output/wire.hpp"
#include "pipeline/plan/clock.hpp"
#include "pipeline/plan/text.hpp"

namespace spectrad {
namespace {

constexpr std::size_t most_readers = 64;

// Readers have nothing to say. A little is let pass, for keys pressed in a terminal.
constexpr std::size_t most_bytes_from_reader = 4096;

class ListenOutput final : public Output {
 public:
  ListenOutput(const ListenTarget& target, const Description& description, EventLoop& loop)
      : target_(target),
        name_(description.name()),
        greeting_(std::make_shared<Packet>(Packet{target.raw ? "" : wire::line(description)})),
        loop_(loop),
        listener_(loop, target.address) {}

  std::string kind() const override { return "listen"; }
  std::string location() const override { return listener_.address().text(); }
  OutputStatus status() const override { return {reader_count_, samples_lost_, "", busy_ == 0}; }

  void start() override {
    listener_.start([this](Socket socket) { admit(std::move(socket)); });
  }

  void deliver(const DeliveryPointer& delivery) override {
    asio::post(loop_, [this, delivery] { publish(delivery); });
  }

  void expect_results() override {
    if (reader_count_ == 0) return;
    asio::post(loop_, [this] {
      awake_until_ = Clock::now() + eager_wait;
      stay_awake();
    });
  }

 private:
  struct Reader {
    Socket socket;
    std::string peer;
    Backlog backlog;
    PacketPointer sending;
    std::vector<asio::const_buffer> pieces;  // Of that. A volume has too many to copy at each step.
    std::size_t bytes_heard = 0;
    bool silent = false;  // It has closed its own direction, or is gone: only a write can tell.
    std::array<char, 256> heard{};
  };
  using ReaderPointer = std::shared_ptr<Reader>;

  void admit(Socket socket) {
    if (const auto silent = std::ranges::find(readers_, true, &Reader::silent);
        readers_.size() == most_readers && silent != readers_.end()) {
      dismiss(ReaderPointer(*silent), "made way for another");
    }
    if (readers_.size() == most_readers) {
      warnings_("{}: turned away reader {}, because the limit is {} readers", name_,
                peer_of(socket), most_readers);
      return turn_away(socket);
    }
    keep_alive(socket);
    ErrorCode ignored;
    socket.set_option(Tcp::no_delay(true), ignored);
    const std::string peer = peer_of(socket);
    const ReaderPointer reader =
        readers_.emplace_back(std::make_shared<Reader>(Reader{std::move(socket), peer}));
    reader_count_ = std::ssize(readers_);
    connections_("{}: reader {} connected", name_, peer);
    reader->backlog = std::exchange(unclaimed_, {});
    write(reader, greeting_);
    listen_to(reader);
  }

  void stay_awake() {
    if (Clock::now() < awake_until_) asio::post(loop_, [this] { stay_awake(); });
  }

  void publish(const DeliveryPointer& delivery) {
    awake_until_ = {};
    if (readers_.empty() && !target_.wait_when_slow) return;
    const std::shared_ptr<Packet> packet = Packet::lending(delivery, target_.raw);
    if (readers_.empty()) return unclaimed_.push(packet);
    if (!target_.wait_when_slow) packet->detach();
    for (const ReaderPointer& reader : std::vector(readers_)) offer(reader, packet);
  }

  void offer(const ReaderPointer& reader, PacketPointer packet) {
    if (!reader->sending) return write(reader, std::move(packet));
    reader->backlog.push(std::move(packet));
    if (target_.wait_when_slow || !reader->backlog.overflows()) return;
    if (!target_.raw) {
      const Count lost = reader->backlog.shed();
      samples_lost_ += lost;
      warnings_("{}: reader {} is too slow, and misses the results of {}", name_, reader->peer,
                plural(lost, "sample"));
      if (lost > 0 || !reader->backlog.overflows()) return;
    }
    warnings_("{}: disconnecting reader {}, which is {} behind", name_, reader->peer,
              format_bytes(Backlog::limit_bytes));
    turn_away(reader->socket);
    dismiss(reader, "was too slow");
  }

  void write(const ReaderPointer& reader, PacketPointer packet) {
    std::vector<asio::const_buffer>& pieces = reader->pieces = {asio::buffer(packet->line)};
    for (const auto& piece : packet->payload) pieces.emplace_back(piece.data(), piece.size());
    reader->sending = std::move(packet);
    ++busy_;
    const auto unlimited = [](const ErrorCode& error, std::size_t /*sent*/) {
      return error ? 0 : std::size_t{MiB};
    };
    asio::async_write(reader->socket, std::span(std::as_const(pieces)), unlimited,
                      [this, reader](const ErrorCode& error, std::size_t /*sent*/) {
                        if (error) dismiss(reader, "left");
                        reader->sending.reset();
                        if (!reader->backlog.empty()) write(reader, reader->backlog.pop());
                        --busy_;
                      });
  }

  void listen_to(const ReaderPointer& reader) {
    reader->socket.async_read_some(
        asio::buffer(reader->heard), [this, reader](const ErrorCode& error, std::size_t bytes) {
          reader->bytes_heard += bytes;
          if (error == asio::error::eof) return probe(reader);
          if (error) return dismiss(reader, "left");
          if (reader->bytes_heard <= most_bytes_from_reader) return listen_to(reader);
          warnings_("{}: {} sends data to {}, which is an output", name_, reader->peer, location());
          turn_away(reader->socket);
          dismiss(reader, "was disconnected");
        });
  }

  // socat and `nc -N` close their direction and read on. One that is gone answers a write with a
  // reset, and the description is the one thing that can be said twice without harm.
  void probe(const ReaderPointer& reader) {
    if (!reader->socket.is_open()) return;
    reader->silent = true;
    offer(reader, greeting_);
    reader->socket.async_wait(Socket::wait_error, [this, reader](const ErrorCode& /*error*/) {
      dismiss(reader, "left");
    });
  }

  void dismiss(const ReaderPointer& reader, std::string_view how) {
    if (std::erase(readers_, reader) == 0) return;
    reader_count_ = std::ssize(readers_);
    connections_("{}: reader {} {}", name_, reader->peer, how);
    ErrorCode ignored;
    reader->socket.close(ignored);
    // What the last reader of a waiting output was not sent is kept for the next.
    const bool keep = target_.wait_when_slow && readers_.empty();
    if (keep && reader->sending && reader->sending != greeting_) unclaimed_.push(reader->sending);
    while (!reader->backlog.empty()) {
      if (PacketPointer packet = reader->backlog.pop(); keep && packet != greeting_) {
        unclaimed_.push(std::move(packet));
      }
    }
  }

  const ListenTarget target_;
  const std::string name_;
  const PacketPointer greeting_;
  EventLoop& loop_;
  Listener listener_;
  std::vector<ReaderPointer> readers_;
  Backlog unclaimed_;
  Instant awake_until_;
  std::atomic<Count> reader_count_ = 0;
  std::atomic<Count> samples_lost_ = 0;
  std::atomic<Count> busy_ = 0;
  log::Throttle connections_{log::Level::info};
  log::Throttle warnings_{log::Level::warning};
};

}  // namespace

std::unique_ptr<Output> listen_for_readers(const ListenTarget& target,
                                           const Description& description, EventLoop& loop) {
  return std::make_unique<ListenOutput>(target, description, loop);
}

}  // namespace spectrad
