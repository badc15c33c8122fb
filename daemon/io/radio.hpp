// A radio that the daemon tunes and reads: what the inputs `soapy` and `rtl_tcp` have in common
// when they stream or sweep. It is for one thread at a time.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <stdexcept>
#include <stop_token>

#include "pipeline/base/options.hpp"
#include "pipeline/graph/sample_format.hpp"

namespace spectrad {

// What is left out stays as the radio has it.
struct RadioSettings {
  std::optional<double> frequency;
  std::optional<double> gain;  // In dB.
  bool has_automatic_gain = false;

  // Takes `center_frequency` or `gain`. Throws Refusal.
  void read(const Setting& setting);

  bool operator==(const RadioSettings&) const = default;
};

// The radio is gone, or has stopped working. It has to be opened again.
class RadioError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// Is thrown on opening, if the user has left the format to the radio and it has another.
struct OtherNativeFormat : std::exception {
  explicit OtherNativeFormat(Scalar its_scalar) : scalar(its_scalar) {}
  Scalar scalar;
};

class Radio {
 public:
  struct Block {
    std::span<const std::byte> bytes;         // Whole samples. They last until the next call.
    std::optional<std::int64_t> nanoseconds;  // Of the first, on the radio's own clock.
    bool follows_overflow = false;
  };

  virtual ~Radio() = default;

  // It has no bytes if none have come within a moment.
  virtual Block read() = 0;

  // Returns when the next samples are of those settings, with the count of those that it has passed
  // over. Throws Refusal if the radio does not take them.
  virtual Count set(const RadioSettings& settings) = 0;
};

// Throws Refusal, RadioError or OtherNativeFormat. The radio throws RadioError once it is stopped.
using RadioOpener = std::function<std::unique_ptr<Radio>(const RadioSettings&, std::stop_token)>;

}  // namespace spectrad
