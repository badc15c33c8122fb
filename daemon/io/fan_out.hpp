// An output with readers that come and go. It gives every message to each of them, and does what
// `when_slow` says about one that falls behind. A transport derives from it, and does the sending.
//
// All but the overrides of `Output` runs on the output's event loop. Only source files include
// this.
#pragma once

#include <algorithm>
#include <atomic>

#include "daemon/io/backlog.hpp"
#include "daemon/io/output.hpp"
#include "daemon/io/wire.hpp"
#include "daemon/net/tcp.hpp"
#include "pipeline/base/clock.hpp"
#include "pipeline/base/text.hpp"

namespace spectrad {

// What `FanOut` keeps for each reader.
struct FanOutReader {
  std::string peer;
  Backlog backlog;
  std::shared_ptr<const Greeting> told;
};

template <class Reader>
class FanOut : public Output {
 public:
  OutputStatus status() const override {
    const bool holds_up = waits_ && (busy_ > 0 || reader_count_ == 0);
    return {reader_count_, samples_lost_, "", busy_ == 0, closed_, holds_up};
  }

  void deliver(const DeliveryPointer& delivery) override {
    ++busy_;
    asio::post(loop_, [this, delivery] {
      publish(delivery);
      --busy_;
    });
  }

  void switch_to(const Description& description, SampleIndex first_sample) override {
    asio::post(loop_, [this, greeting = greeting_for(description, first_sample)] {
      greeting_ = greeting;
      for (const ReaderPointer& reader : std::vector(readers_)) offer(reader, greeting_alone());
    });
  }

  void expect_results() override {
    if (reader_count_ == 0) return;
    asio::post(loop_, [this] {
      awake_until_ = Clock::now() + eager_wait;
      stay_awake();
    });
  }

  void stop_admitting() override {
    asio::post(loop_, [this] { close_door(); });
  }

  void let_go() override {
    asio::post(loop_, [this] { detach_packets(); });
  }

  void close() override {
    asio::post(loop_, [this] {
      close_door();
      awake_until_ = {};
      waits_ = false;
      drop_unclaimed();
      for (const ReaderPointer& reader : std::vector(readers_)) part_with(reader);
      readers_.clear();
      closed_ = true;
    });
  }

 protected:
  using ReaderPointer = std::shared_ptr<Reader>;

  static constexpr std::size_t most_readers = 64;

  FanOut(const Description& description, EventLoop& loop, bool is_raw, bool waits)
      : name_(description.name()),
        loop_(loop),
        is_raw_(is_raw),
        waits_(waits),
        greeting_(greeting_for(description, {})) {}

  virtual void close_door() = 0;  // No more readers are to come in.
  virtual bool is_ready(const Reader& reader) const = 0;

  // Sends the packet, after its greeting if the reader was last told another. It counts in `busy_`
  // for as long as that takes, and calls `go_on` when the reader is ready again.
  virtual void write(const ReaderPointer& reader, PacketPointer packet) = 0;

  // True if `write` would copy the packet now, and keep no pointer to it.
  virtual bool copies_at_once(const Reader& /*reader*/) const { return false; }

  virtual void detach_written(const ReaderPointer& reader) = 0;  // As `Output::let_go` asks.
  virtual void part_with(const ReaderPointer& reader) = 0;       // The output is closing.

  // Returns the packets that it was being sent, and may not have got.
  virtual std::vector<PacketPointer> disconnect(Reader& reader, bool is_at_fault) = 0;

  // Is shown each packet, also if there is no reader, before that is detached.
  virtual void note(const std::function<PacketPointer()>& /*packet*/) {}

  void admit(const ReaderPointer& reader) {
    readers_.push_back(reader);
    reader_count_ = std::ssize(readers_);
    connections_("{}: reader {} connected", name_, reader->peer);
    while (!unclaimed_.empty()) reader->backlog.push(unclaimed_.pop());
    reader->backlog.push(greeting_alone());
    go_on(reader);
  }

  void go_on(const ReaderPointer& reader) {
    while (!reader->backlog.empty() && is_ready(*reader)) write(reader, reader->backlog.pop());
  }

  void offer(const ReaderPointer& reader, PacketPointer packet) {
    reader->backlog.push(std::move(packet));
    go_on(reader);
    if (waits_ || !reader->backlog.overflows()) return;
    if (!is_raw_) {
      const Count lost = reader->backlog.shed();
      samples_lost_ += lost;
      warnings_("{}: reader {} is too slow, and misses the results of {}", name_, reader->peer,
                plural(lost, "sample"));
      if (lost > 0 || !reader->backlog.overflows()) return;
    }
    warnings_("{}: disconnecting reader {}, which is {} behind", name_, reader->peer,
              format_bytes(reader->backlog.limit_bytes));
    dismiss(reader, "was too slow", true);
  }

  void dismiss(const ReaderPointer& reader, std::string_view how, bool is_at_fault = false) {
    if (std::erase(readers_, reader) == 0) return;
    reader_count_ = std::ssize(readers_);
    connections_("{}: reader {} {}", name_, reader->peer, how);
    std::vector<PacketPointer> unsent = disconnect(*reader, is_at_fault);
    while (!reader->backlog.empty()) unsent.push_back(reader->backlog.pop());
    // What the last reader of a waiting output was not sent is kept for the next.
    for (PacketPointer& packet : unsent) {
      if (waits_ && readers_.empty() && packet && packet->bytes > 0)
        unclaimed_.push(std::move(packet));
    }
  }

  void set_waits(bool waits) {
    waits_ = waits;
    if (waits) return;
    drop_unclaimed();
    detach_packets();
  }

  PacketPointer greeting_alone(std::string line = {}) const {
    return std::make_shared<Packet>(Packet{.line = std::move(line), .greeting = greeting_});
  }

  // NOLINTBEGIN(misc-non-private-member-variables-in-classes)
  const std::string name_;
  EventLoop& loop_;
  const bool is_raw_;
  std::atomic<bool> waits_;
  std::vector<ReaderPointer> readers_;
  Backlog unclaimed_;  // Of a waiting output that has no reader.
  std::atomic<Count> samples_lost_ = 0;
  std::atomic<Count> busy_ = 0;
  log::Throttle warnings_{log::Level::warning};
  // NOLINTEND(misc-non-private-member-variables-in-classes)

 private:
  std::shared_ptr<const Greeting> greeting_for(const Description& description,
                                               std::optional<SampleIndex> first_sample) const {
    return std::make_shared<Greeting>(Greeting{is_raw_ ? "" : wire::line(description, first_sample),
                                               wire::raw_form(description)});
  }

  void publish(const DeliveryPointer& delivery) {
    awake_until_ = {};
    PacketPointer packet;
    const auto make = [&] {
      if (!packet) (packet = Packet::lending(delivery, is_raw_))->greeting = greeting_;
      return packet;
    };
    note(make);
    if (readers_.empty()) return waits_ ? unclaimed_.push(make()) : void();
    const auto takes_it = [this](const ReaderPointer& reader) { return copies_at_once(*reader); };
    if (!waits_ && !std::ranges::all_of(readers_, takes_it)) make()->detach();
    for (const ReaderPointer& reader : std::vector(readers_)) offer(reader, make());
  }

  void drop_unclaimed() {
    const Count lost = std::exchange(unclaimed_, {}).samples();
    if (lost == 0) return;
    samples_lost_ += lost;
    warnings_("{}: no reader came for the results of {}", name_, plural(lost, "sample"));
  }

  void detach_packets() {
    unclaimed_.detach();
    for (const ReaderPointer& reader : std::vector(readers_)) {
      reader->backlog.detach();
      detach_written(reader);
    }
  }

  void stay_awake() {
    if (Clock::now() < awake_until_) asio::post(loop_, [this] { stay_awake(); });
  }

  std::shared_ptr<const Greeting> greeting_;
  Instant awake_until_;
  std::atomic<Count> reader_count_ = 0;
  std::atomic<bool> closed_ = false;
  log::Throttle connections_{log::Level::info};
};

}  // namespace spectrad
