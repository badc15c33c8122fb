// Moves the packets of a VITA 49 flow into the ring, on the input's thread. Each packet becomes
// samples or a gap, or it waits: for its first context packet, or for the daemon to plan the stream
// for a new tuning. Another frequency is planned at once. Another rate or width takes a new ring:
// the daemon learns of it from the input's status, and the next input goes on with the packets that
// have waited.
#pragma once

#include <future>

#include "daemon/formats/vita49/flow.hpp"
#include "daemon/io/intake.hpp"
#include "daemon/io/vita49/vita49_settings.hpp"

namespace spectrad::vita49 {

class Unpacker {
 public:
  Unpacker(const InputConfig& config, Intake& intake, Retune retune);

  // Deals with all packets that need not wait. `refusal` is the daemon's answer to `wanted_tuning`.
  void pass_on(Flow& flow, Outlook outlook, const std::optional<TuningRefusal>& refusal,
               const std::stop_token& quit);

  // `pass_on` may leave the last packets' samples to be copied together with later ones, or by
  // another thread. This finishes that copying. It has to come before any other use of the intake.
  void store_run(const std::stop_token& quit);

  // No input will follow, so the packets that still wait become a gap.
  void give_up(Flow& flow);

  const std::optional<Tuning>& wanted_tuning() const { return wanted_tuning_; }
  // If so, its successor may have another format, and cannot go on with its segment.
  bool has_wanted_other_width() const { return has_wanted_other_width_; }
  bool is_waiting() const { return waiting_since_.has_value(); }
  const std::string& problem() const { return problem_; }

 private:
  // Why the packet in front cannot be stored. It is empty if it can.
  struct Obstacle {
    std::string reason;
    bool may_pass = false;
  };

  // Packets that follow each other and are alike. Only the first needs to be looked into, and their
  // payloads go into the ring together.
  struct Run {
    Context context;
    Indicators indicators;
    bool is_inverted = false;
    bool doubts_time = false;
    Count payload_bits = 0;
    Count samples = 0;  // Of each packet, as are
    Count bytes = 0;    // these.
    std::vector<std::span<const std::byte>> payloads;
    std::vector<std::shared_ptr<const void>> memory;  // That they lie in.
  };

  bool extends_run(const Flow& flow, const Joint& joint) const;
  void add_to_run(Packet&& packet);
  void store_meanwhile(const std::stop_token& quit);
  Obstacle look_for_obstacle(const Flow& flow, const std::optional<TuningRefusal>& refusal);
  Tuning tuning_for(const Flow& flow);
  Scalar scalar_for(const Flow& flow) const;
  Retuning retune(const Tuning& tuning);
  std::string why_unreadable(const PayloadFormat& format) const;
  std::string doubts_about(const Flow& flow) const;
  void wait_for(const Obstacle& obstacle, bool is_refused);
  void cross(const Joint& joint);
  Count samples_in_front(const Flow& flow) const;
  Packet take(Flow& flow, Count samples) const;
  void store(Flow& flow, const Joint& joint, const std::stop_token& quit);
  void discard(Flow& flow, GapCause cause, const std::string& reason);
  void pass_over(Flow& flow);
  void tell_of_misplacement(double late_samples);
  void report(const std::string& problem);

  const Vita49Source source_;
  const SenderTunes follows_;
  InputSignal signal_;
  const Retune retune_;
  const Duration patience_;
  Intake& intake_;
  Run run_;
  // Copies the earlier part of that run. While it is valid, nothing else may use the intake.
  std::future<void> storing_;
  std::vector<std::byte> wide_;
  std::optional<Tuning> wanted_tuning_;
  std::optional<Instant> waiting_since_;
  Tuning told_;
  std::string problem_;
  bool last_had_loss_ = true;  // What was lost before the first packet breaks no segment.
  bool has_told_of_clock_ = false;
  bool has_wanted_other_width_ = false;
  log::Throttle warnings_{log::Level::warning};
  log::Throttle errors_{log::Level::error};
};

}  // namespace spectrad::vita49
