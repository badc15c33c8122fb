// Framed connections that break, repeat themselves and overtake each other.
#include <gtest/gtest.h>

#include <list>

#include "daemon/engine/worker_process.hpp"
#include "daemon/io/tcp/framed_session.hpp"
#include "fixtures.hpp"

namespace spectrad {
namespace {

using namespace framing;

char byte_at(Count offset) {
  return static_cast<char>(offset % 251);
}

class SenderSchedule {
 public:
  explicit SenderSchedule(std::uint64_t seed)
      : dice_(seed),
        config_(stream_from(dice_.among({"format: ri8", "format: ci24_le",
                                         "format: ci8, channels: 3, planar: 50"}) +
                                std::string(", buffer: 64KiB"),
                            "p: {frame: 4, stages: []}")),
        layout_(config_.plan.input().layout),
        shared_(shared_input(config_.plan)),
        ring_(shared_.plan, shared_.ring->data(), [] {}),
        assembly_(config_.input, ring_, activity_, {[] {}, [](const std::string&) {}}) {
    for (int count = 0; count < 40; ++count) {
      const Range samples{
          total_, layout_.granule_samples() * dice_.between(1, 12000 / layout_.granule_bytes())};
      pieces_.push_back({samples, dice_.one_in(8), dice_.one_in(6)});
      total_ = samples.end();
    }
  }

  void run() {
    reconnect();
    for (int step = 0; checked_ < total_; ++step) {
      ASSERT_LT(step, 1'000'000) << "deadlock";
      if (dice_.one_in(300)) reconnect();
      if (dice_.one_in(20)) take();
      if (testing::Test::HasFatalFailure()) return;
      move(*std::next(connections_.begin(), dice_.between(0, std::ssize(connections_) - 1)));
    }
  }

 private:
  struct Piece {
    Range samples;
    bool missing;
    bool after_end;
  };

  struct Connection {
    explicit Connection(SenderSchedule& schedule) : session(schedule.assembly_, schedule.layout_) {}
    FramedSession session;
    std::string bytes;
    std::size_t read = 0;
    bool busy = false;
  };

  // New connections share out all from a little before `received`. Some old ones stay, and go on.
  void reconnect() {
    connections_.remove_if([this](Connection& connection) {
      const bool broken = dice_.one_in(2);
      if (broken) connection.session.leave();
      return broken;
    });
    std::vector<Connection*> fresh(dice_.between(1, 3));
    for (Connection*& connection : fresh) connection = &connections_.emplace_back(*this);
    const SampleIndex from =
        assembly_.ack().received - layout_.granule_samples() * dice_.between(0, 3);
    for (const auto& [whole, missing, after_end] : pieces_) {
      if (whole.end() <= from) continue;
      std::string& bytes = fresh[dice_.between(0, std::ssize(fresh) - 1)]->bytes;
      const SampleIndex first = std::max(from, whole.first);
      const Range samples{first, whole.end() - first};
      const Count size = missing ? 0 : layout_.bytes_of(samples.count);
      if (after_end && first == whole.first) bytes += line(Header{End{first}});
      bytes += line(missing ? Header{framing::Missing{samples}} : Header{Data{samples}, size});
      for (Count at = 0; at < size; ++at) bytes += byte_at(layout_.bytes_of(first) + at);
    }
  }

  // Others may move while this one is in the middle of its read, as other threads would.
  void move(Connection& connection) {
    if (std::exchange(connection.busy, true)) return;
    connection.session.step([&](std::span<std::byte> room) {
      for (int turns = dice_.one_in(10) ? 5 : 0; turns > 0; --turns) {
        for (Connection& other : connections_) move(other);
        take();
      }
      const std::size_t count = connection.bytes.copy(
          reinterpret_cast<char*>(room.data()),
          std::min<std::size_t>(room.size(), dice_.between(0, 3000)), connection.read);
      connection.read += count;
      return count;
    });
    connection.busy = false;
  }

  const Piece& piece_at(SampleIndex sample) const {
    return *std::ranges::find_if(pieces_,
                                 [=](const Piece& piece) { return sample < piece.samples.end(); });
  }

  bool breaks_at(SampleIndex sample) const {
    const Piece& piece = piece_at(sample);
    return piece.missing || (sample == piece.samples.first &&
                             (sample == 0 || piece.after_end || piece_at(sample - 1).missing));
  }

  void take() {
    while (const auto record = ring_.front()) {
      if (const Gap* gap = std::get_if<Gap>(&*record)) {
        ASSERT_EQ(gap->first_sample, checked_);
        for (; checked_ < gap->end(); checked_ = piece_at(checked_).samples.end()) {
          ASSERT_TRUE(piece_at(checked_).missing);
        }
      } else if (const auto& segment = std::get<Segment>(*record); check(segment), !segment.ended) {
        return;
      }
      ring_.pop();
    }
  }

  void check(const Segment& segment) {
    const Count bytes = layout_.bytes_of(1);
    ASSERT_TRUE(breaks_at(segment.first_sample));
    while (checked_ < segment.first_sample + segment.samples) {
      ASSERT_TRUE(checked_ == segment.first_sample || !breaks_at(checked_));
      const SampleIndex end =
          std::min(piece_at(checked_).samples.end(), segment.first_sample + segment.samples);
      const Count position = segment.position + (checked_ - segment.first_sample) * bytes;
      const std::byte* stored = shared_.ring->data() + position % shared_.ring->size();
      for (Count at = 0; at < (end - checked_) * bytes; ++at) {
        if (static_cast<char>(stored[at]) != byte_at(checked_ * bytes + at)) FAIL() << checked_;
      }
      ring_.release(position + (end - checked_) * bytes);
      checked_ = end;
    }
  }

  Dice dice_;
  StreamConfig config_;
  SampleLayout layout_;
  SharedPlan shared_;
  Ring ring_;
  InputActivity activity_;
  Assembly assembly_;
  std::vector<Piece> pieces_;
  std::list<Connection> connections_;
  Count total_ = 0;
  Count checked_ = 0;
};

TEST(Framed, EverySampleComesOnceWhateverTheConnectionsDo) {
  for (std::uint64_t seed = 0; seed < 150 && !HasFailure(); ++seed) {
    SCOPED_TRACE(seed);
    SenderSchedule(seed).run();
  }
}

}  // namespace
}  // namespace spectrad
