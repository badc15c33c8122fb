// The packets of one VITA 49 stream that have arrived and are not yet in the ring: the data packets
// in order, each with the context that holds for it. It does no I/O. At a reload or a restart it is
// saved, and the next input goes on from there.
#pragma once

#include <utility>

#include "daemon/formats/vita49/order.hpp"

namespace spectrad::vita49 {

// Where the samples lie in frequency.
struct Band {
  std::optional<double> frequency;  // Of bin 0, if the sender has told any.
  bool is_lower_sideband = false;

  bool operator==(const Band&) const = default;
};

class Flow {
 public:
  struct Rules {
    bool trusts_time = true;  // Otherwise the packets' time stamps are ignored.
    Count readers = 1;
  };

  Flow(std::uint32_t stream_id, Rules rules)
      : stream_id_(stream_id), rules_(rules), order_(rules.readers > 1) {}

  // What was saved for another port is not loaded. What cannot be read throws.
  std::vector<std::uint8_t> save(const std::string& port) const;
  static std::optional<Flow> load(const std::vector<std::uint8_t>& saved, const std::string& port,
                                  Rules rules);

  std::uint32_t stream_id() const { return stream_id_; }

  void add(Packet&& packet);  // Of data or of context.
  void copy_to_own_memory();  // All the packets that it holds.

  // So much is held that the oldest data packet has to go, whatever it waits for.
  bool is_overfull() const;
  bool holds_data() const { return !order_.is_empty(); }

  // As Order has them. `next` also brings the context up to the packet in front.
  std::optional<Joint> next(Outlook outlook);
  const Packet& front() const { return order_.front(); }
  Packet take(Count samples, double sample_rate);
  Packet pass_over();
  bool front_is_copy() const { return order_.has_seen(front()); }
  void note_silence() { order_.note_silence(); }
  void run_out_of_patience(Instant arrived) { order_.run_out_of_patience(arrived); }
  bool doubts_time() const { return order_.doubts_time(); }
  bool clock_stands() const { return order_.last() && order_.last()->clock_stands; }

  // The packet in front has come through one of several readers, and nothing shows its place.
  bool lacks_order() const;

  const Context& context() const { return context_; }
  bool is_inverted() const { return is_inverted_; }

  Band band(bool is_complex, double sample_rate) const;

  // A context packet before the packet in front has told of lost samples.
  bool follows_loss() const { return follows_loss_; }

  // The last change of context has taken effect so many samples later than its own time says, or
  // if negative, earlier. It is told once.
  std::optional<double> take_misplacement() { return std::exchange(misplacement_, std::nullopt); }

 private:
  bool holds_for(const Packet& context, const Packet& data) const;
  bool is_outdated(const Packet& context, const Packet& data) const;
  void note_misplacement(const Packet& context, const Packet& data);
  Packet take_oldest_context();
  void apply_oldest_context();

  std::uint32_t stream_id_;
  Rules rules_;
  Order order_;
  std::deque<Packet> contexts_;  // Those that do not hold yet.
  Count arrivals_ = 0;
  Count held_bytes_ = 0;
  Context context_;
  Stamp context_stamp_;
  std::optional<double> misplacement_;
  bool has_had_context_ = false;
  bool is_inverted_ = false;
  bool follows_loss_ = false;
};

}  // namespace spectrad::vita49
