// What an input does with a radio that is open: stream its samples, or sweep it.
#pragma once

#include "daemon/io/intake.hpp"
#include "daemon/io/radio.hpp"

namespace spectrad {

// Tells from a radio's blocks where samples are missing.
class Continuity {
 public:
  explicit Continuity(const InputSignal& signal)
      : layout_{signal.layout.format, signal.burst_rate ? 1 : signal.layout.channels},
        rate_(signal.burst_rate.value_or(signal.sample_rate)) {}

  // How many are missing before this block. None if there is a break of unknown length.
  std::optional<Count> missing_before(const Radio::Block& block);

  void pass_over(Count samples) { since_ += samples; }

 private:
  SampleLayout layout_;
  double rate_;
  std::optional<std::int64_t> nanoseconds_;  // Of the last block,
  Count since_ = 0;                          // and the samples since then.
};

// One is made each time that the radio is opened.
class RadioReader {
 public:
  virtual ~RadioReader() = default;

  // Does a little work, and returns soon. False if no samples came.
  virtual bool step(Radio& radio, const std::stop_token& stop) = 0;

  // The radio has new settings, and has passed over so many samples.
  virtual void note_change(Count stale_samples) = 0;

  virtual void break_off() = 0;
  virtual std::string problem() const { return {}; }
};

std::unique_ptr<RadioReader> stream_radio(const InputSignal& signal, Intake& intake);

}  // namespace spectrad
