#include "daemon/io/tcp/tcp_output.hpp"

#include <nlohmann/json.hpp>
#include <random>

#include "daemon/io/fan_out.hpp"
#include "daemon/io/tcp/history.hpp"
#include "daemon/net/dialer.hpp"
#include "daemon/net/hello.hpp"
#include "daemon/net/listener.hpp"

namespace spectrad {
namespace {

// Asio gives no more to one system call. A volume has too many pieces to list them all each time.
constexpr std::ptrdiff_t most_pieces_at_once = 64;

// Readers have at most a line or two to say. A little more is let pass, for keys pressed in a
// terminal.
constexpr std::size_t most_bytes_from_reader = 4096;

// When there is no room for another, a reader that has taken nothing for so long makes way.
constexpr auto stuck_for = std::chrono::seconds(5);

struct TcpReader : FanOutReader {
  Socket socket;
  PacketPointer sending;
  Instant connected_at = Clock::now();
  Instant sending_since;
  std::string head;                        // The lines that go before the payload of `sending`.
  Count bytes_sent = 0;                    // Of that head and payload together.
  std::vector<asio::const_buffer> unsent;  // The rest of them. The next piece is the last.
  std::size_t bytes_heard = 0;
  std::string line_heard;  // So far.
  bool silent = false;     // It has closed its own direction, or is gone: only a write can tell.
  std::array<char, 256> heard{};
};

class TcpOutput final : public FanOut<TcpReader> {
 public:
  TcpOutput(const TcpTarget& target, const Description& description,
            std::shared_ptr<const Port> port, EventLoop& loop)
      : FanOut(description, loop, target.raw, target.wait_when_slow) {
    history_.limit_bytes = target.keep_bytes;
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

  void start(std::vector<Descriptor> inherited) override {
    asio::post(loop_, [this, sockets = std::move(inherited)]() mutable {
      const auto admitting = [this](Socket socket) { let_in(std::move(socket)); };
      if (dialer_)
        return dialer_->start(
            admitting, [](const std::string& /*why*/) {}, std::move(sockets));
      for (Descriptor& descriptor : sockets) {
        Socket socket = adopt(loop_, std::move(descriptor));
        if (listener_->lets_in(socket)) let_in(std::move(socket));
      }
      listener_->start(admitting);
    });
  }

  void revise(const OutputConfig& config) override {
    asio::post(loop_, [this, target = config.target->as<TcpTarget>()] {
      set_waits(target.wait_when_slow);
      if (std::exchange(history_.limit_bytes, target.keep_bytes) == 0 || target.keep_bytes == 0) {
        history_ = {};
        history_.limit_bytes = target.keep_bytes;
        run_ = new_run();
      }
      history_.trim();
      if (!listener_) return;
      const auto may_stay = listener_->restrict_to(target.access);
      for (const ReaderPointer& reader : std::vector(readers_)) {
        if (!may_stay(ip_of(reader->socket)))
          dismiss(reader, "is no longer allowed, and was disconnected");
      }
    });
  }

  std::vector<Descriptor> release_readers() override { return std::move(released_); }

 private:
  static std::string new_run() { return fmt::format("{:08x}", std::random_device()()); }
  bool keeps() const { return history_.limit_bytes > 0; }

  void close_door() override {
    listener_ ? listener_->close() : dialer_->close();
    door_is_closed_ = true;
  }

  bool is_ready(const TcpReader& reader) const override { return !reader.sending; }

  void detach_written(const ReaderPointer& reader) override {
    if (!reader->sending) return;
    reader->sending->detach();
    list_unsent(*reader);
  }

  void part_with(const ReaderPointer& reader) override {
    if (reader->sending)
      return dismiss(reader, "had not taken its last results, and was disconnected", true);
    if (ErrorCode ignored; keeps())
      reader->socket.write_some(asio::buffer(wire::goodbye_line), ignored);
    released_.push_back(release(reader->socket));
  }

  std::vector<PacketPointer> disconnect(TcpReader& reader, bool is_at_fault) override {
    if (is_at_fault) turn_away(reader.socket);
    ErrorCode ignored;
    reader.socket.close(ignored);
    if (dialer_ && !door_is_closed_)
      dialer_->redial(Clock::now() - reader.connected_at > stuck_for);
    return {reader.sending};
  }

  void note(const std::function<PacketPointer()>& packet) override {
    if (!keeps()) return;
    const PacketPointer kept = waits_ ? std::make_shared<Packet>(*packet()) : packet();
    kept->detach();
    history_.add(kept, waits_ ? packet() : nullptr);
  }

  static bool is_stuck(const ReaderPointer& reader) {
    return reader->sending && Clock::now() - reader->sending_since > stuck_for;
  }

  void let_in(Socket socket) {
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
    const auto reader =
        std::make_shared<TcpReader>(TcpReader{{peer_of(socket)}, std::move(socket)});
    if (keeps()) {
      const std::optional<Range> waiting = unclaimed_.first_covered();
      PacketPointer position = greeting_alone(
          wire::position_line(run_, waiting ? waiting->first : history_.next_sample()));
      if (!unclaimed_.empty()) position->greeting = unclaimed_.front().greeting;
      reader->backlog.push(std::move(position));
      reader->backlog.limit_bytes += history_.limit_bytes;
    }
    admit(reader);
    listen_to(reader);
  }

  void write(const ReaderPointer& reader, PacketPointer packet) override {
    reader->head.clear();
    if (packet->greeting && packet->greeting != reader->told) {
      if (is_raw_ && reader->told && reader->told->raw_form != packet->greeting->raw_form) {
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

  static void list_unsent(TcpReader& reader) {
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
      go_on(reader);
      --busy_;
    });
  }

  void listen_to(const ReaderPointer& reader) {
    reader->socket.async_read_some(
        asio::buffer(reader->heard), [this, reader](const ErrorCode& error, std::size_t bytes) {
          if (error == asio::error::eof) return probe(reader);
          if (error) return dismiss(reader, "left");
          if ((reader->bytes_heard += bytes) > most_bytes_from_reader) {
            warnings_("{}: {} sends data to {}, which is an output", name_, reader->peer,
                      location());
            return dismiss(reader, "was disconnected", true);
          }
          for (const char letter : std::span(reader->heard).first(bytes)) {
            reader->line_heard += letter;
            if (letter == '\n') obey(reader, std::exchange(reader->line_heard, {}));
          }
          listen_to(reader);
        });
  }

  // What the reader has been sent since it connected comes again, behind a line that says so.
  void obey(const ReaderPointer& reader, const std::string& line) {
    auto message = nlohmann::json::parse(line, nullptr, false);
    if (!message.is_object() || message["type"] != "resume" || !reader->socket.is_open() || is_raw_)
      return;
    const nlohmann::json& sample = message["first_sample"];
    if (!keeps() || !(sample.is_null() || (sample.is_number_unsigned() && sample <= far_away))) {
      return offer(reader, greeting_alone(error_line(
                               keeps() ? "first_sample must be the index of a sample"
                                       : "this output has no keep, so a reader cannot resume")));
    }
    while (!reader->backlog.empty()) reader->backlog.pop();
    reader->backlog.push(std::make_shared<Packet>(Packet{.line = std::string(wire::resumed_line)}));
    reader->told = nullptr;
    for (PacketPointer& packet :
         history_.since(sample.is_null() ? std::nullopt : std::optional(sample.get<Count>()))) {
      if (packet->instead && packet->payload.empty()) samples_lost_ += packet->instead->samples;
      reader->backlog.push(std::move(packet));
    }
    offer(reader, greeting_alone());
  }

  // socat and `nc -N` close their direction and read on. One that is gone answers a write with a
  // reset, and the description is the one thing that can be said twice without harm.
  void probe(const ReaderPointer& reader) {
    if (!reader->socket.is_open()) return;
    reader->silent = true;
    if (!reader->sending && reader->told) reader->told = std::make_shared<Greeting>(*reader->told);
    offer(reader, greeting_alone());
    reader->socket.async_wait(Socket::wait_error, [this, reader](const ErrorCode& /*error*/) {
      dismiss(reader, "left");
    });
  }

  std::optional<Listener> listener_;
  std::optional<Dialer> dialer_;
  bool door_is_closed_ = false;
  std::vector<Descriptor> released_;
  History history_;
  std::string run_ = new_run();  // Tells this history from any other.
};

}  // namespace

std::unique_ptr<Output> serve_readers(const TcpTarget& target, const Description& description,
                                      std::shared_ptr<const Port> port, EventLoop& loop) {
  return std::make_unique<TcpOutput>(target, description, std::move(port), loop);
}

}  // namespace spectrad
