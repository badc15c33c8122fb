// The sending side of the framed protocol: it keeps samples until they are delivered, and after a
// broken connection or a new daemon goes on from where that says.
#pragma once

#include <deque>

#include "daemon/cli/stripe.hpp"
#include "daemon/io/framing.hpp"
#include "pipeline/base/clock.hpp"

namespace spectrad {

class FramedSender {
 public:
  struct Options {
    Address address;
    std::optional<SampleLayout> layout;  // If the user gave one, the input has to agree.
    std::optional<Timestamp> start_time;
    double sample_rate = 1;
    Count keep_bytes = 256 * MiB;  // Of samples that were received, and not yet delivered.
    Seconds patience{60};          // With a daemon that has gone.
    Count connections = 1;
    std::string token;
    Count missing_first = 0;  // Samples that it declares a gap before its own.
  };

  explicit FramedSender(Options options);

  const SampleLayout& layout() const { return *options_.layout; }

  // Where to put the next bytes, so that they need not be copied.
  std::span<std::byte> room(Count bytes);

  // Takes the first bytes of `room`, cut anywhere, and returns when their whole samples are on
  // their way.
  void send(std::span<const std::byte> bytes);

  // Ends the segment, and waits until it has been delivered. Throws if any sample was lost.
  void finish();

 private:
  struct Piece {
    Range samples;
    std::shared_ptr<std::vector<std::byte>> bytes;
  };

  template <class Action>
  void persist(Action action);
  void connect();
  void greet(const framing::Ack& ack);
  void flush();
  void open_stripes();
  void send_data(const Piece& piece, Range samples);
  std::string line_for(framing::Header header, std::span<const std::byte> payload) const;
  void write(const framing::Header& header, std::span<const std::byte> payload = {});
  std::optional<framing::Reply> next_reply(std::chrono::milliseconds patience);
  void listen(std::chrono::milliseconds patience);
  void forget();
  void part();

  Options options_;
  const std::string name_;
  std::optional<Client> client_;
  std::deque<Stripe> stripes_;  // With several connections, these carry the samples.
  std::size_t pieces_sent_ = 0;
  std::string unread_;
  framing::Ack ack_;
  std::deque<Piece> kept_;
  std::vector<std::byte> next_;                 // The next piece,
  Count partial_bytes_ = 0;                     // of which less than a granule has been given.
  std::vector<std::vector<std::byte>> spares_;  // The memory of delivered pieces.
  SampleIndex origin_ = 0;                      // The stream's index of this sender's first sample.
  SampleIndex found_at_ = 0;   // Where the present run stood before this sender spoke.
  SampleIndex delivered_ = 0;  // By any run.
  SampleIndex sent_ = 0;
  SampleIndex end_ = 0;
  Count lost_ = 0;
};

}  // namespace spectrad
