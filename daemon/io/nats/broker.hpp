// A connection to NATS, and the few things that spectrad asks of JetStream.
#pragma once

#include <memory>
#include <mutex>
#include <set>
#include <span>

#include "daemon/io/nats/broker_settings.hpp"
#include "pipeline/base/clock.hpp"

namespace spectrad::nats {

// The broker cannot be reached, or has refused. It may be tried again.
class Trouble : public std::runtime_error {
 public:
  explicit Trouble(const std::string& message, int its_code = 0)
      : std::runtime_error(message), code(its_code) {}

  // True if a JetStream stream has refused a message because it has reached its limit.
  bool is_full() const;

  int code;  // JetStream's, if it gave one.
};

struct Message {
  std::shared_ptr<const void> owner;
  std::string_view body;
  std::string label;  // The JSON in its Spectrad header.
  Count sequence = 0;
  Count deliveries = 0;
  std::string reply;
};

// A JetStream stream. Here "stream" is taken, and means samples.
struct BrokerStream {
  enum class Kind { queue, parts, results };

  BrokerStream(Kind its_kind, const std::string& stream, const std::string& product = {});

  Kind kind;
  std::string subject;
  std::string name;
};

struct BrokerStreamFacts {
  std::string description;
  Count messages = 0;
  Count first_sequence = 0;
  Count last_sequence = 0;
  Count most_bytes = 0;  // Not above 0 if it has no limit.
};

// What the daemons of a pool are doing with its queue.
struct Demand {
  Count last_handed_out = 0;
  Count deliveries = 0;
  Count in_hand = 0;
  Count open_pulls = 0;

  bool operator==(const Demand&) const = default;
};

// For any thread. Every call may wait a few seconds, and may throw Trouble.
class Broker {
 public:
  explicit Broker(BrokerConfig config);
  ~Broker();

  // A thousand streams need only one connection.
  static std::shared_ptr<Broker> shared(const BrokerConfig& config);

  const BrokerConfig& config() const { return config_; }
  Count part_bytes();  // The most that is put into one message.

  std::optional<BrokerStreamFacts> look_at(const BrokerStream& broker_stream);
  bool holds(const BrokerStream& broker_stream, const std::string& subject);

  // One that is there stays as its operator has set it. Returns its `most_bytes`.
  Count provide(const BrokerStream& broker_stream, std::optional<Count> replicas, Count bytes,
                const std::string& description = {});
  void describe(const BrokerStream& broker_stream, const std::string& description);

  // The first from that sequence on.
  std::optional<Message> get(const BrokerStream& broker_stream, const std::string& subject,
                             Count sequence);
  void purge(const BrokerStream& broker_stream, const std::string& subject);

  // The one consumer of a queue, which all the daemons of a pool share.
  void provide_consumer(const BrokerStream& queue, Duration redeliver_after);
  std::optional<Demand> demand_on(const BrokerStream& queue);

  enum class Answer { done, give_back, still_working };
  void answer(const Message& message, Answer answer);

  // Stores messages in order, and each only once however often it is tried. For one thread.
  class Publisher {
   public:
    struct Draft {
      std::string id;
      std::string label;
      std::string_view body;
    };

    // The first try of several messages, which are all on their way at once. Each is stored only if
    // it follows the one before it, and the first only behind the sequence `after`. Returns how
    // many from the first on were confirmed. The others have to go through `store`, in order.
    Count store_together(Broker& broker, const std::string& subject, std::span<const Draft> drafts,
                         Count after, Duration timeout);

    // Returns the message's sequence once the broker has stored it, by this call or an earlier one
    // with the same id. After Trouble, call it again with the same message.
    Count store(Broker& broker, const std::string& subject, const std::string& id,
                const std::string& label, std::string_view body, Duration timeout);

   private:
    std::string id_;                          // Of the message in hand, as the caller knows it.
    std::string suffix_;                      // Added to that id once the server has spoiled it.
    bool was_refused_ = false;                // True if the last try was certainly not stored.
    std::set<std::string> refused_together_;  // The same, of messages that are yet to be in hand.
  };

  // Takes one message at a time from a queue. For one thread.
  class Puller {
   public:
    Puller(Broker& broker, BrokerStream queue) : broker_(broker), queue_(std::move(queue)) {}

    // A request stays open for `asks_for`. With none, it only takes what it has asked for before.
    std::optional<Message> next(Duration timeout, std::optional<Duration> asks_for);

   private:
    struct Subscription;

    Broker& broker_;
    const BrokerStream queue_;
    std::shared_ptr<Subscription> subscription_;
    Instant asked_until_;
    std::uint64_t reconnections_ = 0;  // When it asked.
  };

 private:
  struct Connection;

  std::shared_ptr<Connection> connection();

  const BrokerConfig config_;
  std::mutex mutex_;
  std::shared_ptr<Connection> connection_;
  Instant next_try_;
  std::string failure_;
};

std::string new_id();

}  // namespace spectrad::nats
