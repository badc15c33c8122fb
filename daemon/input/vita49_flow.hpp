// Puts the packets of one VITA 49 stream in order, and finds what is missing between them. It does
// no I/O, and passes from an input to its successor with the packets that it holds.
#pragma once

#include <deque>

#include "daemon/input/vita49_packet.hpp"

namespace spectrad::vita49 {

class Flow {
 public:
  // What lies between the last data packet and the next.
  struct Joint {
    enum class Kind { seamless, loss, restart, repeat };

    Kind kind = Kind::seamless;
    Count lost_samples = 0;
  };

  std::string port;
  std::string sender;  // Empty while it is silent.
  std::optional<std::uint32_t> stream_id;

  // False if the oldest data packet had to make room.
  bool add(Packet packet);

  // Takes in the context packets before it. Null if there is none.
  const Packet* next_data();

  // All that the context packets have said up to there.
  const Context& context() const { return context_; }

  // For that packet. None if one that belongs before it may still come, and `may_wait`.
  std::optional<Joint> joint(double sample_rate, bool may_wait);

  // It is the last from now on, and has so many samples.
  Packet take(Count samples, double sample_rate);
  void pass_over();

  // Again and again, the counter shows no loss where the time does not go on as it should.
  bool doubts_time() const;

 private:
  struct Last {
    Stamp stamp;
    int counter;
    Count samples;
    double sample_rate;
  };

  Joint joint_to(const Packet& packet, double sample_rate) const;
  std::optional<double> samples_to(const Packet& packet) const;  // From the last, by their time.
  Packet pop();

  std::deque<Packet> held_;
  Count held_bytes_ = 0;
  Context context_;
  std::optional<Last> last_;
  Count disagreements_ = 0;
};

}  // namespace spectrad::vita49
