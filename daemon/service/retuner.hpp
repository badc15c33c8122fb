// Plans streams anew when their senders tell of another rate or frequency. It keeps the
// configuration as it was last read, so a retune changes nothing else. For the main thread.
#pragma once

#include "daemon/service/handover.hpp"
#include "daemon/service/health.hpp"

namespace spectrad {

class Retuner {
 public:
  // Puts a configuration into force. Returns the refusal, or an empty text.
  using Deploy = std::function<std::string(Config)>;

  Retuner() = default;

  // `config` is planned for `tunings`, and not yet fitted to the machine.
  Retuner(const Config& config, Tunings tunings);

  // Plans `config` for the tunings that the last process had, if its products fit them.
  static Retuner take_over(Config& config, const Handover& handover);
  void hand_over(Handover& handover) const;

  const Tunings& tunings() const { return tunings_; }

  // Does what the stream's input asks for, if anything. Returns what the input has to be told. A
  // refusal that is not final is tried again at a later call.
  std::optional<TuningRefusal> follow(const StreamHealth& stream, const Deploy& deploy);

 private:
  std::optional<Config> config_;  // Only if a sender can ask.
  Tunings tunings_;
  std::map<std::string, Instant> next_tries_;
};

}  // namespace spectrad
