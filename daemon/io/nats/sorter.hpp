// Turns a product's messages, in the order in which a pool's daemons stored them, back into the
// bytes that one daemon would have sent. client/spectrad/sorter.py does the same.
#pragma once

#include <map>

#include "daemon/io/nats/labels.hpp"

namespace spectrad::nats {

class Sorter {
 public:
  // Otherwise a series begins at the floor of its first message.
  void begin_at(const std::string& series, Count number) { series_[series].next = number; }

  // Returns the bytes that are now in order.
  std::string add(const ResultLabel& label, std::string_view part);

  // The same, when no batch below that number will come any more.
  std::string raise_floor(const std::string& series_id, Count floor);

  bool is_waiting() const;

 private:
  struct Held {
    Place place;
    std::map<Count, std::string> parts;  // By offset.
    Count bytes = 0;                     // In those that follow each other from 0.
  };

  struct Series {
    Count next = 0;
    std::map<std::pair<Count, Count>, Held> held;  // By number and length: two tries may differ.
    Count held_bytes = 0;
  };

  void give(const Held& held, std::string& bytes);
  void turn_to(const Place& place, std::string& bytes);

  std::map<std::string, Series> series_;
  std::string description_;
  std::string source_;
  std::map<std::string, SampleIndex> next_samples_;  // By source.
};

}  // namespace spectrad::nats
