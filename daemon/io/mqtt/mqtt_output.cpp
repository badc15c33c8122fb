// The output `mqtt`. A thread of its own talks to the broker. A connection attempt can block that
// thread for minutes, so nothing waits for it, and it owns all that it uses.
#include <condition_variable>
#include <thread>

#include "daemon/io/mqtt/outbox.hpp"
#include "daemon/io/mqtt/session.hpp"
#include "daemon/io/output.hpp"
#include "daemon/io/wire.hpp"
#include "daemon/log/log.hpp"
#include "daemon/net/tcp.hpp"
#include "pipeline/base/text.hpp"

namespace spectrad {
namespace {

class Publisher {
 public:
  Publisher(const MqttTarget& target, const Description& description)
      : name_(description.name()), target_(target), outbox_(target.buffer_bytes) {
    describe(description, std::nullopt);
  }

  // These four are for the output's event loop.

  void describe(const Description& description, std::optional<SampleIndex> first_sample) {
    description_ = description;
    add(wire::line(description, first_sample), {.is_description = true});
  }

  void take(const Delivery& delivery) {
    const auto* results = std::get_if<Results>(&delivery);
    if (results == nullptr)
      return add(wire::line(delivery), {.is_event = std::holds_alternative<Events>(delivery)});
    for (Count index = 0; sends_values() && index < results->count; ++index) {
      const Results one = results->part({index, 1}, description_.sample_rate);
      std::vector<std::byte> payload;
      for (const auto& piece : one.payload)
        payload.insert(payload.end(), piece.begin(), piece.end());
      add(wire::value_lines(description_, one, payload),
          {.samples = Range{one.first_sample, one.samples}});
    }
  }

  void revise(const MqttTarget& target) {
    const std::scoped_lock lock(mutex_);
    must_reconnect_ = target.broker != target_.broker;
    target_ = target;
    outbox_.resize(target.buffer_bytes);
  }

  void close() {
    const std::scoped_lock lock(mutex_);
    closing_since_ = Clock::now();
    if (outbox_.events() > 0)
      log::warning("{}: {} never reached {}", name_,
                   plural(outbox_.events(), "message of an event"), target_.url());
    changed_.notify_one();
  }

  OutputStatus status() const {
    const std::scoped_lock lock(mutex_);
    const bool is_away = !problem_.empty();
    return {.samples_lost = outbox_.samples_lost,
            .problem = is_away || Clock::now() > full_until_
                           ? problem_
                           : target_.url() + " does not keep up, and misses some messages",
            .flushed = is_away ? outbox_.events() == 0 : outbox_.is_empty() && unconfirmed_.empty(),
            .closed = closing_since_ &&
                      (has_ended_ || is_away || Clock::now() - *closing_since_ > goodbye_patience),
            .counts = {{"events_lost", "Messages of events that an output had no room to keep.",
                        outbox_.events_lost}}};
  }

  void run() {
    for (Duration pause = first_pause; !is_closing();
         pause = std::min<Duration>(2 * pause, longest_pause)) {
      try {
        serve(pause);
      } catch (const std::runtime_error& error) {
        note_failure(error.what());
      }
      std::unique_lock lock(mutex_);
      std::list<Outbox::Message> again;
      for (auto& [id, message] : std::exchange(unconfirmed_, {}))
        again.push_back(std::move(message));
      outbox_.put_back(std::move(again));
      changed_.wait_for(lock, pause, [this] { return closing_since_.has_value(); });
    }
    const std::scoped_lock lock(mutex_);
    has_ended_ = true;
  }

 private:
  static constexpr std::size_t most_unconfirmed = 20;  // As libmosquitto has it.
  static constexpr Duration first_pause = std::chrono::milliseconds(100);
  static constexpr Duration longest_pause = std::chrono::seconds(5);
  static constexpr Duration goodbye_patience = std::chrono::seconds(1);

  bool sends_values() const {
    const std::scoped_lock lock(mutex_);
    return target_.sends_values;
  }

  bool is_closing() const {
    const std::scoped_lock lock(mutex_);
    return closing_since_.has_value();
  }

  void add(std::string_view lines, Outbox::Message message) {
    const std::scoped_lock lock(mutex_);
    const Count lost = outbox_.samples_lost + outbox_.events_lost;
    for (; !lines.empty(); lines.remove_prefix(message.text.size() + 1)) {
      message.text = lines.substr(0, lines.find('\n'));
      outbox_.add(message);
    }
    if (message.is_description && retained_.empty()) retained_ = message.text;
    if (outbox_.samples_lost + outbox_.events_lost > lost)
      full_until_ = Clock::now() + std::chrono::seconds(15);
  }

  // A broker may have forgotten what was retained, so each connection says it again.
  void serve(Duration& pause) {
    std::unique_lock lock(mutex_);
    const MqttTarget target = target_;
    const std::string description = retained_;
    must_reconnect_ = false;
    lock.unlock();
    int last_stored = 0;
    MqttSession session(target.broker, target.topic + "/status", "offline", [&](int id) {
      last_stored = id;
      const std::scoped_lock inner(mutex_);
      std::erase_if(unconfirmed_, [id](const auto& entry) { return entry.first == id; });
    });
    while (!session.is_accepted() && !is_closing()) session.exchange();
    pause = first_pause;
    session.publish(target.topic + "/status", "online", true);
    session.publish(target.topic + "/description", description, true);
    lock.lock();
    if (!std::exchange(problem_, "").empty()) log::info("{}: {} is back", name_, target.url());
    while (!closing_since_ && !must_reconnect_) {
      while (!outbox_.is_empty() && unconfirmed_.size() < most_unconfirmed) {
        auto& [id, message] =
            unconfirmed_.emplace_back(0, outbox_.take().value_or(Outbox::Message{}));
        if (message.is_description && std::exchange(retained_, message.text) != message.text)
          session.publish(target.topic + "/description", message.text, true);
        id = session.publish(target.topic, message.text, false);
      }
      lock.unlock();
      session.exchange();
      lock.lock();
    }
    lock.unlock();
    const int goodbye = session.publish(target.topic + "/status", "offline", true);
    for (const Instant start = Clock::now();
         last_stored != goodbye && Clock::now() - start < goodbye_patience;)
      session.exchange();
    session.say_goodbye();
  }

  void note_failure(const std::string& reason) {
    const std::scoped_lock lock(mutex_);
    const std::string problem = fmt::format("cannot publish to {}: {}", target_.url(), reason);
    if (std::exchange(problem_, problem) != problem && !closing_since_)
      failures_("{}: {}; trying again", name_, problem);
  }

  const std::string name_;
  Description description_;

  mutable std::mutex mutex_;
  std::condition_variable changed_;
  MqttTarget target_;
  Outbox outbox_;
  std::list<std::pair<int, Outbox::Message>> unconfirmed_;
  std::string retained_;  // The description of what is being published.
  std::string problem_;
  Instant full_until_;
  std::optional<Instant> closing_since_;
  bool must_reconnect_ = false;
  bool has_ended_ = false;
  log::Throttle failures_{log::Level::warning};
};

class MqttOutput final : public Output {
 public:
  MqttOutput(const MqttTarget& target, const OutputContext& context)
      : url_(target.url()),
        loop_(context.threads.next()),
        publisher_(std::make_shared<Publisher>(target, context.description)) {}

  ~MqttOutput() override {
    if (!is_closing_) publisher_->close();
  }

  std::string kind() const override { return "mqtt"; }
  std::string location() const override { return url_; }
  Recipient recipient() const override { return Recipient::broker; }

  OutputStatus status() const override {
    const bool is_idle = posted_.use_count() == 1;
    OutputStatus status = publisher_->status();
    status.flushed &= is_idle;
    return status;
  }

  void start(std::vector<Descriptor> /*inherited*/) override {
    std::thread([publisher = publisher_] { publisher->run(); }).detach();
  }

  void deliver(const DeliveryPointer& delivery) override {
    post([delivery](Publisher& publisher) { publisher.take(*delivery); });
  }

  void switch_to(const Description& description, SampleIndex first_sample) override {
    post([description, first_sample](Publisher& publisher) {
      publisher.describe(description, first_sample);
    });
  }

  void revise(const OutputConfig& config) override {
    post([target = config.target->as<MqttTarget>()](Publisher& publisher) {
      publisher.revise(target);
    });
  }

  void let_go() override {}

  void close() override {
    is_closing_ = true;
    post([](Publisher& publisher) { publisher.close(); });
  }

 private:
  template <class Action>
  void post(Action action) {
    asio::post(loop_, [publisher = publisher_, posted = posted_, action = std::move(action)] {
      action(*publisher);
    });
  }

  const std::string url_;
  EventLoop& loop_;
  const std::shared_ptr<Publisher> publisher_;
  const std::shared_ptr<int> posted_ = std::make_shared<int>();  // Each action has a copy.
  std::atomic<bool> is_closing_ = false;
};

}  // namespace

std::unique_ptr<Output> MqttTarget::open(const OutputContext& context) const {
  return std::make_unique<MqttOutput>(*this, context);
}

}  // namespace spectrad
