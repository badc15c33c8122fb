// Puts the data packets of one VITA 49 stream in order, and says what lies between each and the one
// before it. It goes by their time stamps. Where there are none, or the sender's clock stands
// still, it goes by the packet counter, which wraps at 16. It does no I/O; `Flow` calls it.
#pragma once

#include <array>
#include <deque>
#include <map>

#include "daemon/formats/vita49/packet.hpp"

namespace spectrad::vita49 {

// What lies between the last packet that was taken and the next.
struct Joint {
  enum class Kind {
    seamless,
    loss,
    restart,  // The time has jumped, and nothing shows how many samples are missing.
    repeat,   // The next packet has come before, or too late, and is not to be used.
  };

  Kind kind = Kind::seamless;
  Count lost_samples = 0;
};

// What can still come, and so what a doubtful packet may wait for.
enum class Outlook {
  stragglers,  // The sender has just been heard, so packets that were overtaken may yet arrive.
  later,       // The sender is pausing.
  nothing,     // The sender has gone silent, or the input is ending.
};

class Order {
 public:
  // The last packet that was taken.
  struct Last {
    Stamp stamp;
    int counter = 0;
    Count samples = 0;
    double sample_rate = 0;  // 0 if it is not known.
    bool clock_stands = false;
  };

  // With `is_striped`, the packets come through several readers, so their order of arrival means
  // little.
  explicit Order(bool is_striped, std::optional<Last> last = std::nullopt)
      : is_striped_(is_striped), last_(last) {}

  void add(Packet&& packet) { held_.push_back(std::move(packet)); }
  bool is_empty() const { return held_.empty() && early_.empty(); }
  const Packet& front() const { return held_.front(); }

  template <class Self, class Visit>
  static void for_each_packet(Self& order, Visit visit) {
    for (auto& [time, packet] : order.early_) visit(packet);
    for (auto& packet : order.held_) visit(packet);
  }

  // The packets that had arrived by then have waited long enough for missing ones.
  void run_out_of_patience(Instant arrived) { overdue_ = arrived; }

  const std::optional<Last>& last() const { return last_; }

  // Brings the next packet to the front. None if there is none, or it has to wait for
  // others. The answer stands until that packet is taken or passed over.
  std::optional<Joint> next(Outlook outlook);

  // The packet in front is the last from now on, and has so many samples.
  Packet take(Count samples, double sample_rate);
  Packet pass_over();

  // After a silence, a packet from the past more likely begins a new run than repeats the old.
  void note_silence();

  // The samples from the last packet's time to that one. None if the time is of no use.
  std::optional<double> samples_to(const Stamp& stamp) const;

  bool has_seen(const Packet& packet) const;  // Among the latest that were taken.

  // Again and again, the counter shows no loss where the time does not go on as it should.
  bool doubts_time() const;

 private:
  struct Seen {
    std::int64_t seconds = -1;
    std::uint64_t fraction = 0;
    std::size_t digest = 0;
  };

  using Time = std::pair<std::int64_t, std::uint64_t>;
  static Time time_of(const Stamp& stamp) { return {stamp.seconds, stamp.fraction}; }

  std::optional<Joint> decide(Outlook outlook);
  std::optional<Joint> first(Outlook outlook);
  std::optional<Joint> after_jump(Joint joint, Outlook outlook);
  bool begins_with_earliest(Outlook outlook);
  bool brings_overtaken_forward();
  Joint take_back_earliest();
  bool fills_gap(const Packet& packet) const;
  bool is_recent(const Packet& packet) const;
  std::optional<Joint> from_the_past(Outlook outlook) const;
  std::optional<Joint> by_counter(Outlook outlook);
  Joint timed_joint(const Packet& packet) const;
  bool shows_standing_clock() const;
  bool goes_on(const Packet& packet) const;
  int skipped_before(const Packet& packet) const;
  Count followers(Count most) const { return std::min(std::ssize(held_) - 1, most); }
  void bring_forward(Count index);

  bool is_striped_;
  std::deque<Packet> held_;            // In the order of their arrival.
  std::multimap<Time, Packet> early_;  // These arrived before them, and wait behind a hole.
  Instant overdue_;
  std::map<Time, Time>
      gaps_;  // The latest short ones: from the packet after each to the one before.
  std::optional<Last> last_;
  std::optional<Joint> decided_;
  std::array<Seen, 256> seen_{};  // The latest packets that were taken,
  Count taken_ = 0;               // in the order of this count.
  bool is_periodic_ = false;      // Packets like earlier ones are the signal, and no repeats.
  bool after_silence_ = false;
  Count steady_ticks_ = 0;  // Packets in a row whose time has gone on as it should.
  Count disagreements_ = 0;
};

}  // namespace spectrad::vita49
