// Deliveries are packed on an event loop, and stored by a thread of their own, since a broker can
// keep that waiting. One message is out at a time, and batches grow meanwhile.
#include "daemon/io/nats/nats_output.hpp"

#include <condition_variable>

#include "daemon/io/nats/labels.hpp"
#include "daemon/io/nats/packer.hpp"
#include "daemon/io/nats/retrier.hpp"
#include "daemon/net/tcp.hpp"
#include "pipeline/base/text.hpp"

namespace spectrad {
namespace {

using namespace std::chrono_literals;

constexpr Count default_bytes = GiB;

class NatsOutput final : public Output {
 public:
  NatsOutput(const NatsTarget& target, const Description& description, EventLoop& loop)
      : name_(description.name()),
        location_(target.store.broker.text()),
        broker_stream_(nats::BrokerStream::Kind::results, description.stream, description.product),
        loop_(loop),
        retrier_(name_, target.store.broker),
        target_(target),
        packer_(target.is_pooled ? pack_by_piece(description)
                                 : pack_as_they_come(description, nats::new_id())) {}

  std::string kind() const override { return "nats"; }
  std::string location() const override { return location_; }

  Recipient recipient() const override { return Recipient::broker; }

  OutputStatus status() const override {
    std::string problem = retrier_.problem();
    const std::scoped_lock lock(mutex_);
    if (Clock::now() < loss_shown_until_)
      problem += fmt::format("{}the broker is too far behind, and misses results",
                             problem.empty() ? "" : "; ");
    const bool flushed = posted_ == 0 && !is_storing_ && (closed_ || !packer_->has_batch());
    const bool holds_up = !flushed && (target_.waits || target_.is_pooled);
    return {0, samples_lost_, problem, flushed, closed_, holds_up};
  }

  void start(std::vector<Descriptor> /*inherited*/) override {
    thread_ = std::jthread([this](const std::stop_token& stop) { run(stop); });
  }

  void deliver(const DeliveryPointer& delivery) override {
    post([this, delivery] {
      const Count lost = packer_->add(delivery, target_.waits);
      samples_lost_ += lost;
      if (lost == 0) return;
      loss_shown_until_ = Clock::now() + std::chrono::seconds(15);  // For a poller to see it.
      losses_("{}: the broker is too far behind, and misses the results of {}", name_,
              plural(lost, "sample"));
    });
  }

  void switch_to(const Description& description, SampleIndex first_sample) override {
    post([this, description, first_sample] { packer_->switch_to(description, first_sample); });
  }

  void revise(const OutputConfig& config) override {
    post([this, target = config.target->as<NatsTarget>()] {
      target_ = target;
      if (!target.waits) release_results();
    });
  }

  void let_go() override {
    const std::scoped_lock lock(mutex_);
    if (!closed_) release_results();
  }

  void close() override { thread_.request_stop(); }

 private:
  template <class Step>
  void post(Step step) {
    ++posted_;
    asio::post(loop_, [this, step] {
      const std::scoped_lock lock(mutex_);
      if (!closed_) step();
      --posted_;
      changed_.notify_one();
    });
  }

  void release_results() {
    packer_->let_go();
    held_.clear();
  }

  void run(const std::stop_token& stop) {
    std::unique_lock lock(mutex_);
    std::optional<ResultBatch> batch;
    for (bool works = false; !stop.stop_requested();) {
      // In a pool, the input tells the health of a broker that is away.
      const auto interval = target_.is_pooled ? 60s : 2s;
      if (works) changed_.wait_for(lock, stop, interval, [this] { return packer_->has_batch(); });
      if (!batch && packer_->has_batch()) {
        batch = packer_->take();
        held_ = std::move(batch->held);
      }
      is_storing_ = batch.has_value();
      const BrokerStore store = target_.store;
      lock.unlock();
      if (!broker_ || broker_->config() != store.broker)
        broker_ = nats::Broker::shared(store.broker);
      works = !stop.stop_requested() && retrier_.attempt([&] {
        // With nothing to store, this tells the health whether it could be.
        if (!works || !batch)
          broker_stream_bytes_ = broker_->provide(
              broker_stream_, store.replicas, store.bytes.value_or(default_bytes), nats::new_id());
        if (batch) send(*batch);
      });
      if (works) batch.reset();
      lock.lock();
      if (works) held_.clear();
      is_storing_ = batch.has_value();
    }
    if (batch || packer_->has_batch())
      log::warning("{}: its last results were not stored in the broker", name_);
    batch.reset();
    held_.clear();
    packer_.reset();
    is_storing_ = false;
    closed_ = true;
  }

  // The id is the same from every daemon, so the broker drops what it has already.
  void send(const ResultBatch& batch) {
    const Count part_bytes = broker_->part_bytes();
    const Count bytes = std::ssize(batch.body);
    // The server would take it, and drop its beginning to make way for its end.
    if (broker_stream_bytes_ > 0 && 2 * bytes > broker_stream_bytes_) {
      throw nats::Trouble(fmt::format("{} keeps only {}; set its max_bytes to {} or more",
                                      broker_stream_.name, format_bytes(broker_stream_bytes_),
                                      2 * bytes));
    }
    for (; sent_ < bytes; sent_ += part_bytes) {
      publisher_.store(
          *broker_, broker_stream_.subject,
          fmt::format("{}-{}-{}-{}", batch.place.series, batch.place.number, bytes, sent_),
          to_text(nats::ResultLabel{batch.place, sent_, bytes}),
          std::string_view(batch.body).substr(sent_, part_bytes), retrier_.timeout());
    }
    sent_ = 0;
    if (batch.piece) ++batch.piece->products_stored;
  }

  const std::string name_;
  const std::string location_;
  const nats::BrokerStream broker_stream_;
  EventLoop& loop_;
  std::shared_ptr<nats::Broker> broker_;
  nats::Broker::Publisher publisher_;
  nats::Retrier retrier_;
  Count broker_stream_bytes_ = 0;
  Count sent_ = 0;  // Of the present batch.
  std::atomic<Count> posted_ = 0;

  mutable std::mutex mutex_;
  std::condition_variable_any changed_;
  Instant loss_shown_until_;
  log::Throttle losses_{log::Level::warning};
  NatsTarget target_;
  std::unique_ptr<Packer> packer_;
  std::vector<PacketPointer> held_;  // The stream waits for these until their batch is stored.
  Count samples_lost_ = 0;
  bool is_storing_ = false;
  bool closed_ = false;
  std::jthread thread_;
};

}  // namespace

std::unique_ptr<Output> store_in_broker(const NatsTarget& target, const Description& description,
                                        EventLoop& loop) {
  return std::make_unique<NatsOutput>(target, description, loop);
}

}  // namespace spectrad
