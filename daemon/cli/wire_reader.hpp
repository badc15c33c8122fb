// Reads a product's messages from a daemon.
#pragma once

#include <functional>
#include <set>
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

  explicit WireReader(const Address& address, std::string token = {});
  WireReader(const WireReader&) = delete;
  WireReader& operator=(const WireReader&) = delete;
  WireReader(const BrokerAddress& address, bool from_start);

  const std::string& name() const { return name_; }

  // None when the daemon has closed. It resumes after a break if it can. Throws if the peer is not
  // a product's output.
  std::optional<Message> next();

  const Description& description() const { return description_; }

  // One channel of one result of the latest data. Complex values come as magnitudes.
  std::vector<double> values(Count result, Count channel) const;

 private:
  std::optional<Message> read_message();
  bool is_news(const std::string& type, const std::string& line);
  void connect();
  void resume(const std::string& why);
  std::optional<std::string> read_line();
  void read_payload(Count bytes);
  [[noreturn]] void fail(std::string_view why) const;

  std::string name_;
  std::function<Count(std::span<std::byte>)> receive_;  // 0 at the end.
  std::string unread_;
  std::vector<std::byte> payload_;
  Description description_;
  std::string description_line_;
  bool is_described_ = false;
  bool in_segment_ = false;

  // These are for an output with `keep`, where it resumes after a break.
  Address address_;
  std::string token_;
  std::string run_;  // Empty for any other output, and after a goodbye.
  std::optional<SampleIndex> next_sample_;
  std::set<std::string> lines_had_;  // Since the results or the gap that end there.
  bool is_resuming_ = false;
  std::function<void(const std::string&)> say_;
};

}  // namespace spectrad
