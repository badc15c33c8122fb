#include "daemon/io/zeromq/zeromq_output.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/eventfd.h>

#include <array>
#include <deque>
#include <functional>
#include <mutex>

#include "daemon/io/backlog.hpp"
#include "daemon/io/loan.hpp"
#include "daemon/io/wire.hpp"
#include "daemon/io/zeromq/socket.hpp"
#include "daemon/log/log.hpp"
#include "pipeline/base/clock.hpp"

namespace spectrad {
namespace {

// For what libzmq has taken to reach the readers, when the output closes.
constexpr int linger_milliseconds = 1000;

// Results go in messages of about this size, so that a limit on their number is one on memory.
constexpr Count message_bytes = 128 * KiB;

std::span<const std::byte> bytes_of(const std::string& text) {
  return std::as_bytes(std::span(text));
}

// GNU Radio's, with no tags: a mark, a version, the first item's number, and a count of 0.
std::string tag_header(std::uint64_t first_item) {
  const std::array<std::uint64_t, 2> numbers{first_item, 0};
  return "\xf0\x5f\x01" +
         std::string(reinterpret_cast<const char*>(numbers.data()), sizeof(numbers));
}

class ZeroMqOutput final : public Output {
 public:
  ZeroMqOutput(ZeroMqTarget target, Description description, std::shared_ptr<const Port> port)
      : target_(std::move(target)),
        description_(std::move(description)),
        description_line_(wire::line(description_)),
        port_(std::move(port)),
        socket_(std::in_place, target_.pushes ? ZMQ_PUSH : ZMQ_XPUB, true),
        wakeup_(check_call(::eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK), "make an event")) {
    socket_->set(ZMQ_SNDHWM, static_cast<int>(std::max<Count>(
                                 4, Backlog::usual_limit_bytes /
                                        std::max(message_bytes, description_.result_bytes()))));
    socket_->set(ZMQ_MAXMSGSIZE, std::int64_t{4 * KiB});
    socket_->set(ZMQ_LINGER, linger_milliseconds);
    socket_->set(ZMQ_IPV6, port_->address.host.find(':') != std::string::npos ? 1 : 0);
    if (!target_.pushes) socket_->set(ZMQ_XPUB_VERBOSE, 1);
    for (const std::string& network : target_.allow)
      socket_->set_bytes(ZMQ_TCP_ACCEPT_FILTER, bytes_of(network));
  }

  std::string kind() const override { return "zeromq"; }
  std::string location() const override { return "tcp://" + port_->address.text(); }

  OutputStatus status() const override {
    const std::scoped_lock lock(mutex_);
    const bool holds_up = target_.pushes && !closed_ && (!queue_.empty() || readers_ == 0);
    return {readers_, 0, problem_, queue_.empty(), closed_, holds_up};
  }

  void start(std::vector<Descriptor> /*inherited*/) override {
    thread_ = std::jthread([this](const std::stop_token& stop) { run(stop); });
  }

  void deliver(const DeliveryPointer& delivery) override {
    const auto loan = std::make_shared<Loan>(delivery);
    enqueue([this, loan] { publish(*loan); }, loan);
  }

  void switch_to(const Description& description, SampleIndex first_sample) override {
    enqueue([this, description, first_sample] {
      description_ = description;
      description_line_ = wire::line(description, first_sample);
      if (!target_.raw) send(description_line_, {});
    });
  }

  void revise(const OutputConfig& /*config*/) override {}

  void let_go() override {
    const std::scoped_lock lock(mutex_);
    for (const OutputStep& step : queue_) step.let_go();
  }

  void close() override { thread_.request_stop(); }

 private:
  void enqueue(std::function<void()> run, std::shared_ptr<Loan> loan = nullptr) {
    const std::scoped_lock lock(mutex_);
    if (!closed_) queue_.push_back({std::move(run), std::move(loan)});
    ::eventfd_write(wakeup_.get(), 1);
  }

  void run(const std::stop_token& stop) {
    stop_ = stop;
    const std::stop_callback wake(stop, [this] { ::eventfd_write(wakeup_.get(), 1); });
    std::string problem;
    try {
      const int own =
          check_call(::fcntl(port_->socket.get(), F_DUPFD_CLOEXEC, 0), "share a socket");
      ::fcntl(own, F_SETFL, O_NONBLOCK);
      socket_->set(ZMQ_USE_FD, own);
      socket_->bind(location());
      while (!stop.stop_requested()) take_step();
    } catch (const std::runtime_error& error) {
      log::error("{}: {}", description_.name(), problem = error.what());
    }
    socket_.reset();
    const std::scoped_lock lock(mutex_);
    if (is_cut_short_ || !queue_.empty())
      log::warning("{}: its last results were not taken from {}", description_.name(), location());
    queue_.clear();
    problem_ = problem;
    closed_ = true;
  }

  void take_step() {
    std::unique_lock lock(mutex_);
    const std::function<void()> step = queue_.empty() ? nullptr : std::move(queue_.front().run);
    lock.unlock();
    if (!step) attend(-1, ZMQ_POLLIN);
    if (std::exchange(owes_description_, false) && !target_.raw) send(description_line_, {});
    if (!step) return;
    step();
    lock.lock();
    queue_.pop_front();
  }

  // Whether the socket had those events. A reader that it could write to then has been noticed by
  // now, since libzmq reports accepting one before it has a pipe to it.
  bool attend(long milliseconds, short events) {
    if (stop_.stop_requested()) return false;
    std::array items{socket_->awaiting(events), socket_->awaiting_events(),
                     zmq_pollitem_t{nullptr, wakeup_.get(), ZMQ_POLLIN, 0}};
    ::zmq_poll(items.data(), items.size(), milliseconds);
    eventfd_t count = 0;
    ::eventfd_read(wakeup_.get(), &count);
    while (const std::optional<int> event = socket_->next_event()) {
      readers_ += event == ZMQ_EVENT_ACCEPTED ? 1 : event == ZMQ_EVENT_DISCONNECTED ? -1 : 0;
      owes_description_ |= target_.pushes && event == ZMQ_EVENT_ACCEPTED;
    }
    for (ZmqMessage news; !target_.pushes && socket_->receive(news);) {
      owes_description_ |= !news.bytes().empty() && news.bytes().front() == std::byte{1};
    }
    return (items[0].revents & events) != 0;
  }

  void publish(Loan& loan) {
    const Delivery& delivery = loan.outline();
    const auto* results = std::get_if<Results>(&delivery);
    if (results == nullptr && target_.raw) return;
    if (const auto* some = std::get_if<Events>(&delivery)) {
      for (const Event& event : some->events) send(wire::line(event), {});
      return;
    }
    if (results == nullptr) return send(wire::line(delivery), {});
    const Count step = std::max<Count>(1, message_bytes / description_.result_bytes());
    for (Count first = 0; first < results->count; first += step) {
      Results some =
          results->part({first, std::min(step, results->count - first)}, description_.sample_rate);
      std::string payload = target_.tags ? tag_header(results_sent_) : "";
      const std::size_t header = payload.size();
      payload.resize(header + some.count * loan.result_bytes());
      const auto values = std::as_writable_bytes(std::span(payload)).subspan(header);
      loan.read(first * loan.result_bytes(), values);
      some.payload = {values};
      target_.raw ? send(payload, {}) : send(wire::line(some), payload);
      results_sent_ += some.count;
      if (target_.raw || loan.weight_bytes() == 0) continue;
      payload.resize(some.count * loan.weight_bytes());
      loan.read(loan.weights_offset() + first * loan.weight_bytes(),
                std::as_writable_bytes(std::span(payload)));
      some.weights = {bytes_of(payload)};
      send(wire::weights_line(some), payload);
    }
  }

  // Only a socket that pushes is ever full. It takes the parts of a message all or not at all.
  void send(const std::string& first, const std::string& second) {
    while (!stop_.stop_requested()) {
      if (!attend(-1, ZMQ_POLLOUT)) continue;
      const bool describes = owes_description_ && !target_.raw && &first != &description_line_;
      if (!socket_->send(bytes_of(describes ? description_line_ : first),
                         !describes && !second.empty())) {
        continue;
      }
      owes_description_ = false;
      if (describes) continue;
      if (!second.empty()) socket_->send(bytes_of(second), false);
      return;
    }
    is_cut_short_ = true;
  }

  const ZeroMqTarget target_;
  Description description_;
  std::string description_line_;
  const std::shared_ptr<const Port> port_;
  std::optional<ZmqSocket> socket_;
  Descriptor wakeup_;
  std::stop_token stop_;
  bool owes_description_ = false;
  bool is_cut_short_ = false;  // It was closed while a message waited for a reader.
  Count results_sent_ = 0;
  std::atomic<Count> readers_ = 0;

  mutable std::mutex mutex_;
  std::deque<OutputStep> queue_;  // The stream waits for what is in it.
  std::string problem_;
  bool closed_ = false;
  std::jthread thread_;
};

}  // namespace

std::unique_ptr<Output> serve_zeromq(const ZeroMqTarget& target, const Description& description,
                                     std::shared_ptr<const Port> port) {
  return std::make_unique<ZeroMqOutput>(target, description, std::move(port));
}

}  // namespace spectrad
