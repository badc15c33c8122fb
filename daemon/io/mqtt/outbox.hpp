// What an `mqtt` output has yet to publish, within a bound. When it is full, the oldest results
// become a gap. Events are given up only when they alone fill it. It has no lock of its own.
#pragma once

#include <list>

#include "daemon/engine/delivery.hpp"
#include "pipeline/graph/description.hpp"

namespace spectrad {

class Outbox {
 public:
  struct Message {
    std::string text;  // One object of JSON.
    bool is_description = false;
    bool is_event = false;
    std::optional<Range> samples;  // If it is a result, or stands for those that were given up.
    bool is_gap = false;
  };

  explicit Outbox(Count most_bytes) : most_bytes_(most_bytes) {}

  void resize(Count most_bytes) { most_bytes_ = most_bytes; }
  void add(Message message);
  std::optional<Message> take();
  void put_back(std::list<Message> messages);  // In front.

  bool is_empty() const { return messages_.empty(); }
  Count events() const { return events_; }

  Count samples_lost = 0;
  Count events_lost = 0;

 private:
  using Place = std::list<Message>::iterator;

  void count(const Message& message, Count sign);
  void give_up_oldest_result();

  Count most_bytes_;
  std::list<Message> messages_;
  std::list<Place> results_;  // The oldest first.
  Count bytes_ = 0;
  Count events_ = 0;
};

}  // namespace spectrad
