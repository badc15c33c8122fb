// A source of a stream's samples.
#pragma once

#include <memory>
#include <mutex>

#include "daemon/input/intake.hpp"
#include "daemon/net/io_threads.hpp"

namespace spectrad {

enum class InputState { unconnected, connecting, connected, ended, failed };

struct InputStatus {
  InputState state = InputState::unconnected;
  std::string detail;  // The sender, or what is wrong.
  Instant last_arrival;
  Instant last_drop;
};

class Input {
 public:
  Input(const std::string& stream, const InputConfig& config, Ring& ring)
      : intake_(stream, config, ring) {}
  virtual ~Input() = default;

  virtual std::string kind() const = 0;      // As the configuration names it.
  virtual std::string location() const = 0;  // Its address or path.

  virtual void start() = 0;

  // Takes in what has already arrived and ends the segment. Returns at once; the state follows.
  virtual void stop() = 0;

  InputStatus status() const;

 protected:
  Intake& intake() { return intake_; }
  void set_state(InputState state, std::string detail = {});

 private:
  Intake intake_;
  mutable std::mutex mutex_;
  InputStatus status_;
};

// Takes its port or opens its file now, and throws Refusal if it cannot.
std::unique_ptr<Input> make_input(const std::string& stream, const InputConfig& config, Ring& ring,
                                  IoThreads& threads);

}  // namespace spectrad
