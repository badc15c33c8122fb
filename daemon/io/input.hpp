// A source of a stream's samples.
#pragma once

#include <any>
#include <atomic>
#include <memory>
#include <mutex>

#include "config/config.hpp"
#include "daemon/engine/ring.hpp"
#include "daemon/net/io_threads.hpp"
#include "daemon/net/ports.hpp"
#include "pipeline/base/clock.hpp"

namespace spectrad {

// Dropping goes on until the ring is this empty, so that a stream that is too fast gives long
// segments between long gaps, and not scraps too short for a frame.
constexpr double low_water = 0.5;

// Samples are seen only when their read returns, so no read is long.
constexpr Count longest_read = 2 * MiB;

// The time of a segment that begins now, at sample `first`, where its source gives none.
inline Dating own_dating(const InputConfig& config, SampleIndex first) {
  if (!config.start_time) return {Timestamp::now(), TimeSource::arrival};
  return Dating{config.start_time, TimeSource::config}.after(first, config.signal.sample_rate);
}

struct InputActivity {
  std::atomic<Instant> last_arrival{};  // Of samples that are new to the stream.
  std::atomic<Duration> lag{};          // Of a recording that cannot be played at its rate.
};

enum class InputState { unconnected, connecting, connected, ended, failed };

struct QueueStatus {
  Count pieces = 0;
  std::optional<Count> redeliveries;
};

struct InputStatus {
  InputState state = InputState::unconnected;
  std::string detail;  // The sender, or what is wrong.
  Instant last_arrival;
  Duration lag{};
  std::string problem;               // It goes on, but cannot use what comes.
  std::optional<Tuning> tuning;      // Its samples wait for products that are planned for this.
  std::optional<QueueStatus> queue;  // Of a pool that it feeds, or takes from.

  bool is_over() const { return state == InputState::ended || state == InputState::failed; }
};

// Why a stream is not planned for the tuning that its sender has told.
struct TuningRefusal {
  Tuning tuning;
  std::string reason;
  bool is_final = false;  // The products do not fit it. Otherwise the daemon will try again.
};

// The daemon's answer when an input tells it of its sender's new tuning.
enum class Retuning {
  done,            // It holds from the ring's next sample on.
  not_yet,         // The daemon is busy. Ask again.
  needs_new_plan,  // Give it in the input's status, and wait for a successor or a refusal.
};
// It is called on the input's own thread, once that has ended its segment.
using Retune = std::function<Retuning(const Tuning&)>;

// What passes from an interrupted input to its successor.
struct Senders {
  std::vector<Descriptor> sockets;  // The one that is sending, and then those that wait.
  Count unwanted_bytes = 0;         // The rest of a sample that was being dropped.
  // What only an input of the same kind understands, such as an open file. It passes on at a
  // reload, but not to another process.
  std::any own_state;
  // Where a sender that numbers its samples stands, in a form that only its kind of input knows.
  // It is a map in CBOR, and a later release has to understand it.
  std::vector<std::uint8_t> position;
};

using RadioKeys = std::map<std::string, std::string>;  // With their values as they are written.

// Joins those that are not empty, so that one problem does not hide another.
std::string join_problems(const std::string& one, const std::string& other);

class Input {
 public:
  virtual ~Input() = default;

  virtual std::string kind() const = 0;      // As the configuration names it.
  virtual std::string location() const = 0;  // Its address or path.

  // From where its ring stands.
  virtual void start(Senders inherited) = 0;

  // Takes in what has already arrived and ends the segment. Returns at once; the state follows.
  // Called again, it no longer waits to tell its senders of their results.
  virtual void stop() = 0;

  // The same, but what has not been read, and what is not yet in a frame, is left to a successor.
  virtual void interrupt() { stop(); }
  virtual Senders release_senders() { return {}; }  // Once it has ended.

  // After either: it waits for no broker any longer.
  virtual void give_up() {}

  // Disconnects those that would no longer be let in.
  virtual void restrict_to(const Access& /*access*/) {}

  // Answers the tuning that its status asks for. None withdraws an earlier refusal.
  virtual void refuse_tuning(const std::optional<TuningRefusal>& /*refusal*/) {}

  // For `spectrad set`, with those of the source's `radio_keys` that it changes. `commit` is called
  // once the radio has taken them, and before any sample that comes after. Throws Refusal if the
  // radio or `commit` does, and the radio is then as it was.
  virtual void change_radio(const RadioKeys& /*keys*/, const std::function<void()>& commit) {
    commit();
  }

  virtual InputStatus status() const;

 protected:
  InputActivity& activity() { return activity_; }
  void set_state(InputState state, std::string detail = {});
  void set_problem(std::string problem);
  void ask_for_tuning(std::optional<Tuning> tuning);

 private:
  InputActivity activity_;
  mutable std::mutex mutex_;
  InputStatus status_;
};

// What `InputSource::open` makes an input from. The ring and the threads outlive the input.
struct InputContext {
  const std::string& stream;
  const InputConfig& config;
  Ring& ring;
  IoThreads& threads;
  Ports& ports;
  Retune retune;
  RadioKeys radio_keys;  // Those that `spectrad set` has changed.
};

}  // namespace spectrad
