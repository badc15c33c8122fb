// Reads a product's messages from a daemon.
#pragma once

#include <functional>
#include <span>
#include <variant>
#include <vector>

#include "config/address.hpp"
#include "daemon/io/nats/broker_settings.hpp"
#include "pipeline/graph/description.hpp"

namespace spectrad {

class WireReader {
 public:
  struct Data {
    SampleIndex first_sample = 0;
    std::string time;
    Count count = 0;
    Count frames = 0;
    Count samples = 0;  // From each result to the next.
  };

  // An end, a gap, an event or a change, in words.
  struct Notice {
    std::string text;
  };

  using Message = std::variant<Data, Notice>;

  explicit WireReader(const Address& address, const std::string& token = {});
  WireReader(const BrokerAddress& address, bool from_start);

  const std::string& name() const { return name_; }

  // None when the daemon has closed. Throws if the peer is not a product's output.
  std::optional<Message> next();

  const Description& description() const { return description_; }

  // One channel of one result of the latest data. Complex values come as magnitudes.
  std::vector<double> values(Count result, Count channel) const;

 private:
  std::optional<std::string> read_line();
  void read_payload(Count bytes);
  [[noreturn]] void fail(std::string_view why) const;

  std::string name_;
  std::function<Count(std::span<std::byte>)> receive_;  // 0 at the end.
  std::string unread_;
  std::vector<std::byte> payload_;
  Description description_;
  bool is_described_ = false;
  bool in_segment_ = false;
};

}  // namespace spectrad
