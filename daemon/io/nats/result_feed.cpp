#include "daemon/io/nats/result_feed.hpp"

#include <thread>
#include <utility>

namespace spectrad::nats {

using namespace std::chrono_literals;

ResultFeed::ResultFeed(const BrokerAddress& address, bool from_start) try
    : broker_(address.broker),
      broker_stream_(BrokerStream::Kind::results, address.names.at(0), address.names.at(1)),
      queue_(BrokerStream::Kind::queue, address.names.at(0)) {
  const std::optional<BrokerStreamFacts> facts = broker_.look_at(broker_stream_);
  if (from_start || !facts) return;
  sequence_ = facts->last_sequence + 1;
  mark_ = facts->description;
  // Of pieces that are already out, some may be stored by now and others not.
  if (const auto terms =
          read_terms(broker_.look_at(queue_).value_or(BrokerStreamFacts{}).description))
    sorter_.begin_at(terms->series,
                     broker_.demand_on(queue_).value_or(Demand{}).last_handed_out + 1);
} catch (const Trouble& trouble) {
  throw std::runtime_error(
      fmt::format("cannot read results from {}: {}", address.broker.text(), trouble.what()));
}

Count ResultFeed::receive(std::span<std::byte> room) {
  while (read_ == unread_.size()) {
    try {
      fetch();
      trouble_.clear();
    } catch (const Trouble& trouble) {
      if (std::exchange(trouble_, trouble.what()) != trouble.what())
        log::warning("{}: {}; trying again", broker_.config().text(), trouble_);
      std::this_thread::sleep_for(250ms);
    }
  }
  const std::size_t bytes = unread_.copy(reinterpret_cast<char*>(room.data()), room.size(), read_);
  read_ += bytes;
  return static_cast<Count>(bytes);
}

void ResultFeed::fetch() {
  if (Clock::now() >= next_check_ || !trouble_.empty()) {
    const BrokerStreamFacts queue = sorter_.is_waiting()
                                        ? broker_.look_at(queue_).value_or(BrokerStreamFacts{})
                                        : BrokerStreamFacts{};
    const std::optional<BrokerStreamFacts> facts = broker_.look_at(broker_stream_);
    if (!facts) throw Trouble("it has nothing under " + broker_stream_.subject + " yet");
    const bool is_made_anew = std::exchange(mark_, facts->description) != facts->description ||
                              facts->last_sequence + 1 < sequence_;
    if (is_made_anew) sequence_ = 1;
    next_check_ = Clock::now() + 1s;
    // What had left the queue, and is not among the results read since, has made way for later
    // ones.
    if (const auto terms = read_terms(queue.description);
        terms && sequence_ > facts->last_sequence) {
      unread_ = sorter_.raise_floor(terms->series, queue.first_sequence);
      read_ = 0;
      return;
    }
  }
  const std::optional<Message> message =
      broker_.get(broker_stream_, broker_stream_.subject, sequence_);
  if (!message) return std::this_thread::sleep_for(20ms);
  sequence_ = message->sequence + 1;
  const std::optional<ResultLabel> label = read_result_label(message->label);
  if (!label) {
    return log::warning(
        "passed over message {} of {}, which is not spectrad's or is of a later version",
        message->sequence, broker_stream_.subject);
  }
  unread_ = sorter_.add(*label, message->body);
  read_ = 0;
}

}  // namespace spectrad::nats
