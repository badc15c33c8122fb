#include "daemon/cli/pool_sender.hpp"

namespace spectrad {
namespace {

using namespace std::chrono_literals;

// A pool that was started a moment ago may have yet to make its queue.
nats::Terms await_terms(const BrokerAddress& address, const InputSignal* signal, Seconds patience) {
  const std::string& stream = address.names.front();
  const std::shared_ptr<nats::Broker> broker = nats::Broker::shared(address.broker);
  nats::Retrier retrier(stream, address.broker);
  std::optional<nats::BrokerStreamFacts> queue;
  const Instant deadline = Clock::now() + to_duration(patience);
  while (!retrier.attempt([&] {
    find_terms(queue = broker->look_at({nats::BrokerStream::Kind::queue, stream}), stream, nullptr);
  })) {
    if (Clock::now() > deadline) throw std::runtime_error(retrier.problem());
  }
  try {
    return find_terms(queue, stream, signal);
  } catch (const nats::Trouble& trouble) {
    throw Refusal(trouble.what());
  }
}

RingPlan ring_for(const nats::Terms& terms) {
  const Count piece =
      terms.layout.bytes_of(terms.cutting.samples() + terms.layout.granule_samples());
  return {.layout = terms.layout,
          .sample_rate = terms.sample_rate,
          .ring_bytes = round_up(std::max(16 * MiB, 2 * piece), ring_step)};
}

}  // namespace

PoolSender::PoolSender(const BrokerAddress& address, const InputSignal* signal, Seconds patience)
    : PoolSender(address, await_terms(address, signal, patience), signal, patience) {}

PoolSender::PoolSender(const BrokerAddress& address, const nats::Terms& terms,
                       const InputSignal* signal, Seconds patience)
    : patience_(patience),
      config_{.signal = {.layout = terms.layout, .sample_rate = terms.sample_rate}},
      ring_(ring_for(terms), [] {}),
      intake_(address.names.front(), config_, ring_.ring, activity_),
      forwarder_(address.names.front(), signal != nullptr ? *signal : config_.signal,
                 address.broker, ring_.ring) {
  intake_.begin();
  forwarder_.start();
}

void PoolSender::begin_segment(std::optional<Timestamp> time, Count missing_before) {
  intake_.skip(missing_before);
  intake_.date(time);
}

void PoolSender::send(std::span<const std::byte> bytes) {
  while (!bytes.empty()) {
    const std::span<std::byte> room = intake_.room();
    const std::size_t size = std::min(room.size(), bytes.size());
    intake_.store(bytes.first(size), {});
    bytes = bytes.subspan(size);
    size == 0 ? wait() : void(progressed_ = Clock::now());
  }
}

void PoolSender::finish() {
  intake_.end();
  while (ring_.ring.front()) wait();
}

void PoolSender::wait() {
  const SampleIndex delivered = ring_.ring.status().delivered;
  if (std::exchange(delivered_, delivered) != delivered) progressed_ = Clock::now();
  if (Clock::now() - progressed_ > patience_)
    throw std::runtime_error(
        fmt::format("gave up at sample {}: {}", delivered, forwarder_.problem()));
  std::this_thread::sleep_for(1ms);
}

}  // namespace spectrad
