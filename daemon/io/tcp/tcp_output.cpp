#include "daemon/io/tcp/tcp_output.hpp"

#include <algorithm>
#include <atomic>

#include "daemon/io/backlog.hpp"
#include "daemon/io/wire.hpp"
#include "daemon/net/dialer.hpp"
#include "daemon/net/listener.hpp"
#include "pipeline/base/clock.hpp"
#include "pipeline/base/text.hpp"

namespace spectrad {
namespace {

constexpr std::size_t most_readers = 64;

// Asio gives no more to one system call. A volume has too many pieces to list them all each time.
constexpr std::ptrdiff_t most_pieces_at_once = 64;

// Readers have nothing to say. A little is let pass, for keys pressed in a terminal.
constexpr std::size_t most_bytes_from_reader = 4096;

// When there is no room for another, a reader that has taken nothing for so long makes way.
constexpr auto stuck_for = std::chrono::seconds(5);

class TcpOutput final : public Output {
 public:
  TcpOutput(const TcpTarget& target, const Description& description,
            std::shared_ptr<const Port> port, EventLoop& loop)
      : target_(target),
        name_(description.name()),
        greeting_(greeting_for(description, {})),
        loop_(loop),
        waits_(target.wait_when_slow) {
    if (port) {
      listener_.emplace(loop, std::move(port), target.access);
    } else {
      dialer_.emplace(loop, name_, target.address);
    }
  }

  std::string kind() const override { return listener_ ? "listen" : "connect"; }
  std::string location() const override {
    return (listener_ ? listener_->address() : dialer_->address()).text();
  }
  OutputStatus status() const override {
    const bool holds_up = waits_ && (busy_ > 0 || reader_count_ == 0);
    return {reader_count_, samples_lost_, "", busy_ == 0, closed_, holds_up};
  }

  void start(std::vector<Descriptor> inherited) override {
    asio::post(loop_, [this, sockets = std::move(inherited)]() mutable {
      const auto admitting = [this](Socket socket) { admit(std::move(socket)); };
      if (dialer_)
        return dialer_->start(
            admitting, [](const std::string& /*why*/) {}, std::move(sockets));
      for (Descriptor& descriptor : sockets) {
        Socket socket = adopt(loop_, std::move(descriptor));
        if (listener_->lets_in(socket)) admit(std::move(socket));
      }
      listener_->start(admitting);
    });
  }

  void switch_to(const Description& description, SampleIndex first_sample) override {
    asio::post(loop_, [this, greeting = greeting_for(description, first_sample)] {
      greeting_ = greeting;
      for (const ReaderPointer& reader : std::vector(readers_))
        offer(reader, nothing_but(greeting));
    });
  }

  void revise(const OutputConfig& config) override {
    asio::post(loop_, [this, target = config.target->as<TcpTarget>()] {
      waits_ = target.wait_when_slow;
      if (!target.wait_when_slow) {
        drop_unclaimed();
        detach_packets();
      }
      if (!listener_) return;
      const auto may_stay = listener_->restrict_to(target.access);
      for (const ReaderPointer& reader : std::vector(readers_)) {
        if (!may_stay(ip_of(reader->socket)))
          dismiss(reader, "is no longer allowed, and was disconnected");
      }
    });
  }

  void stop_admitting() override {
    asio::post(loop_, [this] { close_door(); });
  }

  void let_go() override {
    asio::post(loop_, [this] { detach_packets(); });
  }

  void close() override {
    asio::post(loop_, [this] {
      close_door();
      awake_until_ = {};
      waits_ = false;
      drop_unclaimed();
      for (const ReaderPointer& reader : std::vector(readers_)) {
        if (reader->sending) {
          turn_away(reader->socket);
          dismiss(reader, "had not taken its last results, and was disconnected");
        } else {
          released_.push_back(release(reader->socket));
        }
      }
      readers_.clear();
      closed_ = true;
    });
  }

  std::vector<Descriptor> release_readers() override { return std::move(released_); }

  void deliver(const DeliveryPointer& delivery) override {
    ++busy_;
    asio::post(loop_, [this, delivery] {
      publish(delivery);
      --busy_;
    });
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
    Instant connected_at = Clock::now();
    Instant sending_since;
    std::shared_ptr<const Greeting> told;
    std::string head;                        // The lines that go before the payload of `sending`.
    Count bytes_sent = 0;                    // Of that head and payload together.
    std::vector<asio::const_buffer> unsent;  // The rest of them. The next piece is the last.
    std::size_t bytes_heard = 0;
    bool silent = false;  // It has closed its own direction, or is gone: only a write can tell.
    std::array<char, 256> heard{};
  };
  using ReaderPointer = std::shared_ptr<Reader>;

  std::shared_ptr<const Greeting> greeting_for(const Description& description,
                                               std::optional<SampleIndex> first_sample) const {
    return std::make_shared<Greeting>(Greeting{
        target_.raw ? "" : wire::line(description, first_sample), wire::raw_form(description)});
  }

  static PacketPointer nothing_but(std::shared_ptr<const Greeting> greeting) {
    return std::make_shared<Packet>(Packet{.greeting = std::move(greeting)});
  }

  void drop_unclaimed() {
    const Count lost = std::exchange(unclaimed_, {}).samples();
    if (lost == 0) return;
    samples_lost_ += lost;
    warnings_("{}: no reader came for the results of {}", name_, plural(lost, "sample"));
  }

  void detach_packets() {
    unclaimed_.detach();
    for (const ReaderPointer& reader : readers_) {
      reader->backlog.detach();
      if (!reader->sending) continue;
      reader->sending->detach();
      list_unsent(*reader);
    }
  }

  void close_door() {
    listener_ ? listener_->close() : dialer_->close();
    door_is_closed_ = true;
  }

  static bool is_stuck(const ReaderPointer& reader) {
    return reader->sending && Clock::now() - reader->sending_since > stuck_for;
  }

  void admit(Socket socket) {
    const auto idle = std::ranges::find_if(
        readers_, [](const auto& reader) { return reader->silent || is_stuck(reader); });
    if (readers_.size() == most_readers && idle != readers_.end()) {
      dismiss(ReaderPointer(*idle), "made way for another");
    }
    if (readers_.size() == most_readers) {
      warnings_("{}: turned away reader {}, because the limit is {} readers", name_,
                peer_of(socket), most_readers);
      return turn_away(socket);
    }
    keep_alive(socket);
    ErrorCode ignored;
    socket.set_option(Tcp::no_delay(true), ignored);
    socket.non_blocking(true, ignored);
    const std::string peer = peer_of(socket);
    const ReaderPointer reader =
        readers_.emplace_back(std::make_shared<Reader>(Reader{std::move(socket), peer}));
    reader_count_ = std::ssize(readers_);
    connections_("{}: reader {} connected", name_, peer);
    reader->backlog = std::exchange(unclaimed_, {});
    reader->backlog.push(nothing_but(greeting_));
    write(reader, reader->backlog.pop());
    listen_to(reader);
  }

  void stay_awake() {
    if (Clock::now() < awake_until_) asio::post(loop_, [this] { stay_awake(); });
  }

  void publish(const DeliveryPointer& delivery) {
    awake_until_ = {};
    if (readers_.empty() && !waits_) return;
    const std::shared_ptr<Packet> packet = Packet::lending(delivery, target_.raw);
    packet->greeting = greeting_;
    if (readers_.empty()) return unclaimed_.push(packet);
    if (!waits_) packet->detach();
    for (const ReaderPointer& reader : std::vector(readers_)) offer(reader, packet);
  }

  void offer(const ReaderPointer& reader, PacketPointer packet) {
    if (!reader->sending) return write(reader, std::move(packet));
    reader->backlog.push(std::move(packet));
    if (waits_ || !reader->backlog.overflows()) return;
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
    reader->head.clear();
    if (packet->greeting && packet->greeting != reader->told) {
      if (target_.raw && reader->told && reader->told->raw_form != packet->greeting->raw_form) {
        reader->sending = std::move(packet);
        return dismiss(reader,
                       "was disconnected, since bare payloads cannot tell it of their new shape");
      }
      reader->told = packet->greeting;
      reader->head = reader->told->line;
    }
    reader->head += packet->line;
    reader->sending = std::move(packet);
    reader->sending_since = Clock::now();
    reader->bytes_sent = 0;
    list_unsent(*reader);
    ++busy_;
    send_some(reader);
  }

  static void list_unsent(Reader& reader) {
    const auto& payload = reader.sending->payload;
    reader.unsent.clear();
    for (auto piece = payload.rbegin(); piece != payload.rend(); ++piece)
      reader.unsent.emplace_back(piece->data(), piece->size());
    reader.unsent.emplace_back(asio::buffer(reader.head));
    skip_sent(reader.unsent, reader.bytes_sent);
  }

  static void skip_sent(std::vector<asio::const_buffer>& unsent, std::size_t bytes) {
    for (; !unsent.empty() && unsent.back().size() <= bytes; unsent.pop_back())
      bytes -= unsent.back().size();
    if (!unsent.empty()) unsent.back() += bytes;
  }

  // Asio is only asked to wait for room. A write of its own would go on pointing into result
  // memory, and the packet could not be detached meanwhile.
  void send_some(const ReaderPointer& reader) {
    std::vector<asio::const_buffer>& unsent = reader->unsent;
    const std::vector next(unsent.rbegin(),
                           unsent.rbegin() + std::min(std::ssize(unsent), most_pieces_at_once));
    ErrorCode error;
    const std::size_t sent = reader->socket.write_some(next, error);
    if (sent > 0) reader->sending_since = Clock::now();
    reader->bytes_sent += static_cast<Count>(sent);
    skip_sent(unsent, sent);
    if (error == asio::error::would_block || (!error && sent < asio::buffer_size(next))) {
      return reader->socket.async_wait(
          Socket::wait_write, [this, reader](const ErrorCode& /*error*/) { send_some(reader); });
    }
    // The other readers have their turns before this one goes on.
    asio::post(loop_, [this, reader, error] {
      if (!error && !reader->unsent.empty()) return send_some(reader);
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
    if (!reader->sending) reader->told = std::make_shared<Greeting>(*reader->told);
    offer(reader, nothing_but(greeting_));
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
    if (dialer_ && !door_is_closed_)
      dialer_->redial(Clock::now() - reader->connected_at > stuck_for);
    // What the last reader of a waiting output was not sent is kept for the next.
    const bool keep = waits_ && readers_.empty();
    const auto pass_on = [&](PacketPointer packet) {
      if (keep && packet && packet->bytes > 0) unclaimed_.push(std::move(packet));
    };
    pass_on(reader->sending);
    while (!reader->backlog.empty()) pass_on(reader->backlog.pop());
  }

  const TcpTarget target_;
  const std::string name_;
  std::shared_ptr<const Greeting> greeting_;
  EventLoop& loop_;
  std::optional<Listener> listener_;
  std::optional<Dialer> dialer_;
  bool door_is_closed_ = false;
  std::vector<ReaderPointer> readers_;
  std::vector<Descriptor> released_;
  Backlog unclaimed_;
  Instant awake_until_;
  std::atomic<bool> waits_;
  std::atomic<Count> reader_count_ = 0;
  std::atomic<Count> samples_lost_ = 0;
  std::atomic<Count> busy_ = 0;
  std::atomic<bool> closed_ = false;
  log::Throttle connections_{log::Level::info};
  log::Throttle warnings_{log::Level::warning};
};

}  // namespace

std::unique_ptr<Output> serve_readers(const TcpTarget& target, const Description& description,
                                      std::shared_ptr<const Port> port, EventLoop& loop) {
  return std::make_unique<TcpOutput>(target, description, std::move(port), loop);
}

}  // namespace spectrad
