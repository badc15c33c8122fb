#include "daemon/io/nats/packer.hpp"

#include <algorithm>
#include <utility>

#include "daemon/io/wire.hpp"

namespace spectrad {
namespace {

constexpr Count liked_batch_bytes = 512 * KiB;

void append(std::string& body, const std::vector<std::span<const std::byte>>& payload) {
  for (const auto& piece : payload)
    body.append(reinterpret_cast<const char*>(piece.data()), piece.size());
}

class RunningPacker final : public Packer {
 public:
  RunningPacker(const Description& description, const std::string& series)
      : greeting_(std::make_shared<Greeting>(Greeting{wire::line(description)})),
        told_(greeting_),
        place_{series, 0, 0, series} {}

  Count add(const DeliveryPointer& delivery, bool waits) override {
    const std::shared_ptr<Packet> packet = Packet::lending(delivery, false);
    packet->greeting = greeting_;
    if (!waits) packet->detach();
    // Ends, gaps and events are kept when results are shed, until they alone fill the backlog.
    // Later ones give way to the same gap as the results around them.
    const SampleIndex first =
        std::exchange(next_sample_, std::max(next_sample_, packet->next_sample));
    if (!packet->instead && kept_bytes_ > Backlog::usual_limit_bytes)
      packet->instead = Gap{first, next_sample_ - first, GapCause::slow_reader};
    if (!packet->instead) kept_bytes_ += packet->bytes;
    backlog_.push(packet);
    return !waits && backlog_.overflows() ? backlog_.shed() : 0;
  }

  void switch_to(const Description& description, SampleIndex first_sample) override {
    greeting_ = std::make_shared<Greeting>(Greeting{wire::line(description, first_sample)});
  }

  bool has_batch() const override { return !backlog_.empty(); }
  void let_go() override { backlog_.detach(); }

  ResultBatch take() override {
    place_.floor = ++place_.number;
    ResultBatch batch{.body = told_->line};
    place_.samples = {place_.samples.end(), 0};
    while (!backlog_.empty() &&
           (batch.held.empty() || std::ssize(batch.body) < liked_batch_bytes)) {
      const Packet& packet = *batch.held.emplace_back(backlog_.pop());
      if (!packet.instead) kept_bytes_ -= packet.bytes;
      if (packet.greeting && packet.greeting != told_) {
        told_ = packet.greeting;
        if (batch.held.size() == 1) batch.body.clear();
        batch.body += told_->line;
      }
      batch.body += packet.line;
      append(batch.body, packet.payload);
      place_.samples.count =
          std::max(place_.samples.count, packet.next_sample - place_.samples.first);
    }
    batch.place = place_;
    return batch;
  }

 private:
  std::shared_ptr<const Greeting> greeting_;
  std::shared_ptr<const Greeting> told_;
  Place place_;
  Backlog backlog_;
  Count kept_bytes_ = 0;         // Of the packets in the backlog that cannot be shed.
  SampleIndex next_sample_ = 0;  // After all that has been added.
};

// The input holds only a few pieces at a time, which bounds what is kept here.
class PiecePacker final : public Packer {
 public:
  explicit PiecePacker(const Description& description) : description_(wire::line(description)) {}

  Count add(const DeliveryPointer& delivery, bool /*waits*/) override {
    const auto* results = std::get_if<Results>(delivery.get());
    if (results == nullptr || results->frames != joined_.frames) write_joined();
    if (results != nullptr) {
      if (joined_.count == 0)
        joined_ = {results->first_sample, 0, results->dating, 0, results->frames};
      joined_.count += results->count;
      append(payload_, results->payload);
    } else if (const auto* end = std::get_if<SegmentEnd>(delivery.get())) {
      finish(*end);
    } else {
      body_ += wire::line(*delivery);
      has_failed_ = true;
    }
    return 0;
  }

  void switch_to(const Description& description, SampleIndex /*first_sample*/) override {
    description_ = wire::line(description);
  }

  bool has_batch() const override { return !batches_.empty(); }

  ResultBatch take() override {
    ResultBatch batch = std::move(batches_.front());
    batches_.pop_front();
    return batch;
  }

 private:
  // Results are joined, since each daemon cuts a piece into blocks in its own way.
  void write_joined() {
    if (joined_.count == 0) return;
    joined_.payload = {std::as_bytes(std::span(payload_))};
    body_ += wire::line(std::exchange(joined_, {}));
    body_ += std::exchange(payload_, {});
  }

  void finish(const SegmentEnd& end) {
    std::string body = description_ + std::exchange(body_, {});
    const bool has_failed = std::exchange(has_failed_, false);
    if (!end.piece) return;
    Piece& piece = *end.piece;
    if (piece.ends_segment) body += piece.gap ? wire::line(*piece.gap) : wire::line(end);
    if (has_failed && !piece.is_last_try) {
      piece.has_failed = true;
    } else {
      batches_.push_back({piece.place, std::move(body), end.piece});
    }
  }

  std::string description_;
  std::string body_;
  Results joined_;
  std::string payload_;
  bool has_failed_ = false;
  std::deque<ResultBatch> batches_;
};

}  // namespace

std::unique_ptr<Packer> pack_as_they_come(const Description& description,
                                          const std::string& series) {
  return std::make_unique<RunningPacker>(description, series);
}

std::unique_ptr<Packer> pack_by_piece(const Description& description) {
  return std::make_unique<PiecePacker>(description);
}

}  // namespace spectrad
