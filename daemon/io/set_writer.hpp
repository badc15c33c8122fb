// Moves sets of packets into a ring, many at a time. What is missing becomes a gap, or is flagged.
#pragma once

#include "daemon/io/intake.hpp"
#include "daemon/io/set_input.hpp"

namespace spectrad {

class SetWriter {
 public:
  SetWriter(InputSignal signal, Count align, Intake& intake)
      : signal_(std::move(signal)), align_(align), intake_(intake) {}

  // Takes sets until `next` has none.
  void write(const SetFormat& format, const std::function<std::optional<PacketSet>()>& next,
             const std::stop_token& quit);

  // Names the sources that have lost packets lately. Usually empty.
  std::string problem();

  std::optional<Count> due;  // The sender's position of the ring's next sample.

 private:
  struct Held {
    PacketSet set;
    std::vector<Count> lacking;
  };

  void move_to(Count position);
  void store_run(const SetFormat& format, const std::stop_token& quit);
  std::vector<std::span<const std::byte>> arrange_run(const SetFormat& format);
  std::string name_of_source(Count source) const;

  const InputSignal signal_;
  const Count align_;
  Intake& intake_;
  SetShape shape_;
  std::vector<Held> run_;  // They follow each other.
  std::vector<std::byte> scratch_;
  std::map<Count, Instant> last_lacking_;  // By source.
  log::Throttle restarts_{log::Level::warning};
};

}  // namespace spectrad
