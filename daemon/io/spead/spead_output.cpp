#include "daemon/io/spead/spead_output.hpp"

#include <fmt/format.h>

#include <boost/asio/io_context.hpp>
#include <boost/asio/ip/multicast.hpp>
#include <boost/asio/ip/udp.hpp>
#include <condition_variable>
#include <deque>
#include <thread>

#include "daemon/io/output.hpp"
#include "daemon/io/spead/heap_packer.hpp"
#include "daemon/log/log.hpp"

namespace spectrad::spead {
namespace {

using Udp = boost::asio::ip::udp;

std::string list_of_addresses(const std::vector<Address>& addresses) {
  std::vector<std::string> texts;
  texts.reserve(addresses.size());
  for (const Address& address : addresses) texts.push_back(address.text());
  return fmt::to_string(fmt::join(texts, ", "));
}

class HeapOutput final : public Output {
 public:
  HeapOutput(HeapTarget target, const Description& description) : target_(std::move(target)) {
    for (const Address& address : target_.addresses) open(address);
    adopt(description);
  }

  std::string kind() const override { return "spead"; }
  std::string location() const override { return list_of_addresses(target_.addresses); }

  OutputStatus status() const override {
    const std::scoped_lock lock(mutex_);
    const bool is_recent = Clock::now() - failed_at_ < std::chrono::seconds(15);
    return {0, 0, is_recent ? problem_ : "", steps_.empty(), is_closed_, !steps_.empty()};
  }

  void start(std::vector<Descriptor> /*inherited*/) override {
    thread_ = std::jthread([this](const std::stop_token& stop) { run(stop); });
  }

  void deliver(const DeliveryPointer& delivery) override {
    if (!std::holds_alternative<Results>(*delivery)) return;
    const auto loan = std::make_shared<Loan>(delivery);
    enqueue({[this, loan] { packer_->add(std::get<Results>(loan->outline()), *loan); }, loan});
  }

  void switch_to(const Description& description, SampleIndex /*first_sample*/) override {
    enqueue({[this, description] { adopt(description); }});
  }

  void revise(const OutputConfig& /*config*/) override {}

  void let_go() override {
    const std::scoped_lock lock(mutex_);
    for (const OutputStep& step : steps_) step.let_go();
  }

  void close() override { thread_.request_stop(); }

 private:
  void open(const Address& address) try {
    const Udp::endpoint peer =
        *Udp::resolver(context_).resolve(address.host, std::to_string(address.port)).begin();
    peers_.emplace_back(Udp::socket(context_, peer.protocol()), peer)
        .first.set_option(boost::asio::ip::multicast::hops(target_.ttl));
  } catch (const boost::system::system_error& error) {
    throw Refusal(fmt::format("cannot send to {}: {}", address.text(), error.code().message()));
  }

  void adopt(const Description& description) {
    name_ = description.name();
    const double spectra =
        description.sample_rate / static_cast<double>(description.samples_per_result.value());
    bytes_per_second_ = target_.bytes_per_second
                            ? static_cast<double>(*target_.bytes_per_second)
                            : 2 * spectra * static_cast<double>(description.result_bytes());
    packer_.emplace(target_, description, std::bind_front(&HeapOutput::send, this));
    described_at_ = {};
  }

  void enqueue(OutputStep step) {
    const std::scoped_lock lock(mutex_);
    if (!is_closed_) steps_.push_back(std::move(step));
    changed_.notify_one();
  }

  void run(const std::stop_token& stop) {
    stop_ = stop;
    std::unique_lock lock(mutex_);
    while (changed_.wait(lock, stop, [this] { return !steps_.empty(); }) &&
           !stop.stop_requested()) {
      const std::function<void()> step = std::move(steps_.front().run);
      lock.unlock();
      take_step(step);
      lock.lock();
      steps_.pop_front();
    }
    if (!steps_.empty()) log::warning("{}: its last heaps were not sent", name_);
    steps_.clear();
    is_closed_ = true;
  }

  void take_step(const std::function<void()>& step) try {
    if (Clock::now() - described_at_ > std::chrono::seconds(5)) {
      described_at_ = Clock::now();
      packer_->describe();
    }
    step();
  } catch (const Refusal& refusal) {
    fail(refusal.what());
  }

  // Nothing holds UDP back, so results that come in bursts have to be spread out here.
  void send(Count address, const std::string& head, std::span<const std::byte> part) {
    constexpr std::chrono::milliseconds burst(1);
    std::unique_lock lock(mutex_);
    if (due_ > Clock::now() + burst) changed_.wait_until(lock, stop_, due_, [] { return false; });
    lock.unlock();
    due_ = std::max(due_, Clock::now() - burst) +
           to_duration(Seconds(static_cast<double>(part.size()) / bytes_per_second_));
    auto& [socket, peer] = peers_[address];
    const std::array buffers{boost::asio::const_buffer(head.data(), head.size()),
                             boost::asio::const_buffer(part.data(), part.size())};
    boost::system::error_code error;
    socket.send_to(buffers, peer, 0, error);
    if (error) fail(fmt::format("{}: {}", target_.addresses[address].text(), error.message()));
  }

  void fail(const std::string& why) {
    const std::scoped_lock lock(mutex_);
    failed_at_ = Clock::now();
    problem_ = "cannot send heaps: " + why;
    warnings_("{}: {}", name_, problem_);
  }

  const HeapTarget target_;
  boost::asio::io_context context_;
  std::vector<std::pair<Udp::socket, Udp::endpoint>> peers_;
  std::string name_;
  std::optional<HeapPacker> packer_;
  double bytes_per_second_ = 1;
  Instant due_;  // When the next packet is.
  Instant described_at_;
  std::stop_token stop_;
  log::Throttle warnings_{log::Level::warning};

  mutable std::mutex mutex_;
  std::condition_variable_any changed_;
  std::deque<OutputStep> steps_;  // The stream waits for what is in it.
  std::string problem_;
  Instant failed_at_;
  bool is_closed_ = false;
  std::jthread thread_;
};

}  // namespace

std::unique_ptr<Output> HeapTarget::open(const OutputContext& context) const {
  return std::make_unique<HeapOutput>(*this, context.description);
}

// A reload that changes any of these makes a new output.
std::string HeapTarget::identity() const {
  return fmt::format("spead {} {} {} {} {} {} {} {} {} {} {}", list_of_addresses(addresses),
                     spectra, first_antenna, packet_bytes, ttl, bytes_per_second.value_or(0),
                     sync_time ? sync_time->iso() : "", ids.timestamp, ids.source, ids.first_bin,
                     ids.data);
}

std::string HeapTarget::summary() const {
  return fmt::format("spead {}, to be read with {}", list_of_addresses(addresses), for_receivers);
}

}  // namespace spectrad::spead
