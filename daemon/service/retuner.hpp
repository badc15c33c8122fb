// Plans streams anew when their senders tell of a tuning that takes new workers, as another rate
// does. It keeps the configuration as it was last read, so a retune changes nothing else. For the
// main thread.
#pragma once

#include "daemon/service/handover.hpp"
#include "daemon/service/health.hpp"

namespace spectrad {

class Retuner {
 public:
  // Makes a configuration that is planned for those tunings. Throws Refusal.
  using Read = std::function<Config(const Tunings&)>;
  // Puts what `Read` gives into force. Returns the refusal, or an empty text.
  using Deploy = std::function<std::string(const Read&)>;

  Retuner() = default;
  explicit Retuner(const Config& config);  // It has not been fitted to the machine.

  // Plans `config` for the tunings that the last process had, if its products fit them.
  static Retuner take_over(Config& config, const Handover& handover);

  // Does what the stream's input asks for, if anything. Returns what the input has to be told. A
  // refusal that is not final is tried again at a later call.
  std::optional<TuningRefusal> follow(const StreamHealth& stream, const Deploy& deploy);

 private:
  std::optional<Config> config_;  // Only if a sender can ask.
  std::map<std::string, Instant> next_tries_;
};

}  // namespace spectrad
