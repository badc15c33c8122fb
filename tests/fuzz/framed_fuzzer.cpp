// Feeds arbitrary bytes to framed connections that share a tiny ring.
//
// An input's first byte chooses the layout. After it, "|" and a digit begin each step: 0 to 2 give
// the bytes that follow to a connection, 3 empties the ring, 4 lets a hole time out, and 5 to 7
// break a connection. An input that begins with a brace goes to the sender's parser instead.
#include <array>
#include <cstdlib>

#include "daemon/io/tcp/framed_session.hpp"

namespace spectrad {
namespace {

void require(bool holds) {
  if (!holds) std::abort();
}

class Trial {
 public:
  explicit Trial(char choice)
      : config_{.signal = {{{Scalar::i8, true}, 1 + (choice & 1), 1 + (choice & 1)}},
                .drop_when_full = (choice & 2) != 0},
        plan_{.layout = config_.signal.layout, .ring_bytes = 64},
        memory_(2 * plan_.ring_bytes),
        ring_(plan_, memory_.data(), [] {}),
        assembly_(config_, ring_, activity_, {[] {}, [](const std::string& /*text*/) {}}) {}

  void step(int action, std::string_view bytes) {
    if (action < 3) feed(connections_.at(action), bytes);
    if (action == 3) drain();
    for (int look = 0; action == 4 && look < Assembly::inspections_per_timeout; ++look) {
      assembly_.inspect();
    }
    if (action > 4) hang_up(connections_.at(action - 5));

    const framing::Ack ack = assembly_.ack();
    require(ack.received == ring_.next_sample() && ack.received <= ack.window);
    require(ack.received >= last_.received && ack.window >= last_.window);
    last_ = ack;
  }

 private:
  struct Connection {
    std::optional<FramedSession> session;
    std::string unread;
  };

  void feed(Connection& connection, std::string_view bytes) try {
    if (!connection.session) connection.session.emplace(assembly_, plan_.layout);
    connection.unread += bytes;
    const FramedSession::Read read = [&connection](std::span<std::byte> room) {
      require(!room.empty());
      const std::size_t count =
          connection.unread.copy(reinterpret_cast<char*>(room.data()), room.size());
      connection.unread.erase(0, count);
      return count;
    };
    while (connection.session->step(read) == FramedSession::Outcome::moved) {
    }
  } catch (const Refusal&) {
    hang_up(connection);
  }

  static void hang_up(Connection& connection) {
    if (connection.session) connection.session->leave();
    connection.session.reset();
    connection.unread.clear();
  }

  // Each record has to begin where the last one ended.
  void drain() {
    while (const std::optional<Ring::Record> record = ring_.front()) {
      const auto* segment = std::get_if<Segment>(&*record);
      const Range range = std::visit(
          [](const auto& item) {
            return Range{item.first_sample, item.samples};
          },
          *record);
      require(range.count > 0 && range.first == drained_.value_or(range.first));
      if (segment != nullptr) {
        ring_.release(segment->position + plan_.layout.bytes_of(segment->samples));
        if (!segment->ended) return;
      }
      drained_ = range.end();
      ring_.pop();
    }
    require(ring_.status().fill == 0);
  }

  InputConfig config_;
  RingPlan plan_;
  std::vector<std::byte> memory_;
  Ring ring_;
  InputActivity activity_;
  Assembly assembly_;
  std::array<Connection, 3> connections_;
  framing::Ack last_;
  std::optional<SampleIndex> drained_;
};

}  // namespace
}  // namespace spectrad

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  std::string_view input(reinterpret_cast<const char*>(data), size);
  if (input.empty()) return 0;
  if (input.front() == '{') {
    try {
      spectrad::framing::parse_reply(input);
    } catch (const spectrad::Refusal&) {
    }
    return 0;
  }
  spectrad::Trial trial(input.front());
  for (std::size_t bar = input.find('|'); bar < input.size() - 1; bar = input.find('|')) {
    const int action = input[bar + 1] & 7;
    input.remove_prefix(bar + 2);
    const std::string_view bytes = input.substr(0, input.find('|'));
    trial.step(action, bytes);
    if (input.empty()) break;
  }
  trial.step(3, "");
  return 0;
}
