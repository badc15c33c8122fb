// Empties a ring into a pool's queue, in the pieces that the pool asks for. Samples stay in the
// ring until the broker has stored them, so it is the buffer for an outage too.
#pragma once

#include "daemon/io/input.hpp"
#include "daemon/io/nats/labels.hpp"
#include "daemon/io/nats/retrier.hpp"

namespace spectrad {

// Throws nats::Trouble if there is no such pool, or it takes other samples.
nats::Terms find_terms(const std::optional<nats::BrokerStreamFacts>& queue,
                       const std::string& stream, const InputSignal* signal);

class Forwarder {
 public:
  Forwarder(const std::string& stream, InputSignal signal, const BrokerConfig& broker, Ring& ring);

  void start();
  void give_up() { has_given_up_ = true; }  // On all that the ring holds, and will.

  std::string problem() const { return retrier_.problem(); }
  Count queued_pieces() const { return queued_pieces_; }

 private:
  void run(const std::stop_token& quit);
  void look_at_queue();
  bool forward();
  bool forward(const Segment& segment);
  bool forward_together(const Segment& segment);
  nats::PieceLabel label_of(const Segment& segment, Count first) const;
  std::span<const std::byte> bytes_of(const Segment& segment, Range samples) const;
  void move_on(const Segment& segment, Count samples);
  void store(nats::PieceLabel label, std::span<const std::byte> bytes);
  void abandon();
  void pop(const Segment& segment);

  const std::string stream_;
  const InputSignal signal_;
  Ring& ring_;
  const std::shared_ptr<nats::Broker> broker_;
  const nats::BrokerStream queue_;
  const nats::BrokerStream parts_;
  const std::string source_ = nats::new_id();
  nats::Broker::Publisher publisher_;
  nats::Retrier retrier_;

  Cutting cutting_;
  double sample_rate_ = 1;
  Instant next_look_;
  Count number_ = 0;
  Count sequence_ = 0;     // Of its last piece in the queue.
  Count in_a_row_ = 0;     // Its latest pieces with no other feeder's between them.
  Count tried_until_ = 0;  // The broker may have those below this number, which keep their cut.
  Count parts_stored_ = 0;
  Count sent_ = 0;   // Of the segment in front,
  Count start_ = 0;  // and where in that the pool takes it to begin.
  log::Throttle warnings_{log::Level::warning};
  std::atomic<Count> queued_pieces_ = 0;
  std::atomic<bool> has_given_up_ = false;
  std::jthread thread_;
};

// The same input, whose stream is forwarded.
std::unique_ptr<Input> forwarding(std::unique_ptr<Input> input, const std::string& stream,
                                  const InputConfig& config, const BrokerConfig& broker,
                                  Ring& ring);

}  // namespace spectrad
